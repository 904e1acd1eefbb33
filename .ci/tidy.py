"""Runs clang-tidy on every header and source.

clang-tidy takes half a minute over the headers in each translation unit, so the sources are joined into a few, each
source in a namespace of its own. They are copied rather than included, since some checks look only at the main file.
Sources that still clash are linted apart, which is slower and no less strict.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compile_commands import ROOT, all_headers_source, as_arguments, read_flags

PLACE = re.compile(r"[^\s:]*/joined\.cpp:(\d+):")
COMPILE_ERROR = re.compile(r"^([^\s:]+):.*\[clang-diagnostic-error", re.MULTILINE)
# The flags are GCC's. rankmesh::rankmesh adds these for Clang.
CLANG_FLAGS = ["-DASIO_HAS_CO_AWAIT=1", "-DASIO_HAS_STD_COROUTINE=1"]
NEEDS_GLOBAL_SCOPE = re.compile(r'^(namespace rankmesh|template <>|extern "C"|#if|void run_job)|operator new',
                                re.MULTILINE)
# The folders of each translation unit but the last, which takes all other sources.
UNITS = [("tests/bench/",), ("tests/util/", "tests/fuzz/", "tests/wire/"), ("tests/release/",),
         ("examples/", "tests/adapters/", "tests/data/", "tests/profile/", "tests/trace/")]


def lines_to_join(source, index):
    """Keeps the line numbers: the namespace opens on the empty line after the last include."""
    text = re.sub(r"^int main\(", f"int main_{index}(", source.read_text(), flags=re.MULTILINE)
    includes = list(re.finditer(r"^#include .*\n(?=\n)", text, re.MULTILINE))
    if not includes or NEEDS_GLOBAL_SCOPE.search(text):
        return [*text.splitlines(), ""]
    start = includes[-1].end()
    return f"{text[:start]}namespace source_{index} {{{text[start:]}}}".splitlines()


def run_joined(sources, flags):
    """Gives whether clang-tidy passed, and its report, in which places are those of the original files."""
    lines = []
    origins = []
    # Those that stay global come last, where their names cannot meet the others'.
    for index, source in enumerate(sorted(sources, key=lambda file: bool(NEEDS_GLOBAL_SCOPE.search(file.read_text())))):
        text = lines_to_join(source, index)
        lines += text
        origins += [f"{source}:{number}:" for number in range(1, len(text) + 1)]
    options = [option for source in sources for option in [*flags[source], ("-iquote", str(source.parent))]]
    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder) / "joined.cpp"
        joined.write_text("\n".join(lines) + "\n")
        # The compiler's own warnings are left to the builds: joining would add false ones, such as shadowing.
        command = ["clang-tidy-22", "--quiet", f"--config-file={ROOT}/.clang-tidy", joined, "--", *CLANG_FLAGS]
        result = subprocess.run([*command, *as_arguments(options), "-w", "-ferror-limit=0"], text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    return result.returncode == 0, PLACE.sub(lambda place: origins[int(place[1]) - 1], result.stdout)


def lint(sources, flags):
    start = time.monotonic()
    passed, report = run_joined(sources, flags)
    folders = " ".join(dict.fromkeys(source.parent.name for source in sources))
    summary = f"{len(sources)} sources in {folders}, {time.monotonic() - start:.0f} s"
    broken = {Path(file) for file in COMPILE_ERROR.findall(report)}
    if broken and len(sources) > 1:
        print(f"cannot be joined: {summary}\n  {COMPILE_ERROR.search(report)[0]}]", flush=True)
        apart = [source for source in sources[1:] if source in broken] or sources[len(sources) // 2 :]
        together = [source for source in sources if source not in apart]
        return all([lint(together, flags), lint(apart, flags)])
    print(f"clean: {summary}" if passed else f"{report}FAILED: {summary}", flush=True)
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--build", type=Path, required=True, help="a folder with compile_commands.json")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", default="", help="lint only the sources whose path contains this")
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    flags = read_flags(build)
    all_headers = all_headers_source(build)
    groups = {None: [all_headers]} if arguments.only in "include/" else {}
    for source in sorted([*ROOT.glob("tests/**/*.cpp"), *ROOT.glob("examples/**/*.cpp")]):
        path = source.relative_to(ROOT)
        if arguments.only in path.as_posix():
            # Some sources are compiled by a test rather than by CMake.
            flags.setdefault(source, flags[all_headers])
            unit = next((folders for folders in UNITS if path.as_posix().startswith(folders)), None)
            groups.setdefault(unit, []).append(source)

    largest_first = sorted(groups.values(), key=lambda sources: -sum(source.stat().st_size for source in sources))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(lambda sources: lint(sources, flags), largest_first))
    sys.exit(0 if results and all(results) else 1)


if __name__ == "__main__":
    main()
