"""Checks that each folder of include/rankmesh includes only itself and the folders below it."""

import sys

from compile_commands import ROOT

sys.path.append(str(ROOT / "single_include"))
from generate import read_headers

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


def main():
    headers = read_headers(ROOT)
    complaints = []
    for name, header in headers.items():
        level = level_of(name, headers)
        complaints += [f"include/rankmesh/{name} includes {included}, which is above {FOLDERS[level]}"
                       for included in [*header.includes, *header.bodies] if level_of(included, headers) > level]
    sys.exit("\n".join(complaints) or None)


if __name__ == "__main__":
    main()
