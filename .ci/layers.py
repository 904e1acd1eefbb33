"""Checks that each folder of include/rankmesh includes only itself and the folders below it, and that no .ipp file
comes before a header that it needs."""

import sys

from compile_commands import ROOT

sys.path.append(str(ROOT / "single_include"))
from generate import SOURCE, read_headers

# The lowest first.
FOLDERS = ["util", "wire", "transport", "mesh", "collective", "pattern", "trace", "launch", "farm", "data", "testing",
           "profile"]


def level_of(name, headers):
    """A header outside the folders is as high as the highest that it includes."""
    folder, slash, _ = name.partition("/")
    if not slash:
        return max((level_of(included, headers) for included in headers[name].includes), default=0)
    if folder not in FOLDERS:
        sys.exit(f"include/rankmesh/{name}: give the folder {folder} its place in .ci/layers.py")
    return FOLDERS.index(folder)


def early_bodies(first, headers):
    """Follows the includes of a header-only program that includes `first`. An .ipp file is read at the end of its
    header, and so may be reached while a header that it needs is still at its own includes."""
    unread = []
    read = set()

    def visit(name, includer):
        if name in unread:
            yield f"a program that includes only {first} reads {includer} before {name}, which it needs"
        elif name not in read:
            unread.append(name)
            for included in headers[name].includes:
                yield from visit(included, name)
            read.add(unread.pop())
            for body in headers[name].bodies:
                yield from visit(body, name)

    return visit(first, None)


def main():
    headers = read_headers(ROOT)
    complaints = []
    for name, header in headers.items():
        level = level_of(name, headers)
        complaints += [f"include/rankmesh/{name} includes {included}, which is above {FOLDERS[level]}"
                       for included in [*header.includes, *header.bodies] if level_of(included, headers) > level]
        if name.endswith(".hpp") and name != SOURCE:
            complaints += early_bodies(name, headers)
    sys.exit("\n".join(complaints) or None)


if __name__ == "__main__":
    main()
