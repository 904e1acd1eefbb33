"""Compiles each header alone, and the single header with every part on, with the project's warnings as errors.

Each is compiled with RANKMESH_SEPARATE_COMPILATION, under which no .ipp file supplies what it forgot to include. That
the bodies then come in an order that works is checked by layers.py.

Most of the time would go to parsing the same few headers, so those are precompiled. A header is only given one that it
includes anyway, and everything that it includes is checked by itself too, so no missing include is hidden.
"""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compile_commands import ROOT, all_headers_source, as_arguments, read_flags

sys.path.append(str(ROOT / "single_include"))
from generate import reached_from, read_headers

# The largest first.
PRECOMPILED = ["profile/detail/json.hpp", "collective/detail/runtime/call.hpp", "mesh/detail/runtime/engine.hpp",
               "mesh/detail/runtime/engine_operation.hpp", "mesh/communicator.hpp", "mesh/detail/asio.hpp",
               "mesh/detail/protocol/links.hpp", "profile/detail/model.hpp", "wire/detail/payload.hpp",
               "wire/detail/codec.hpp", "util/detail/posix/descriptor.hpp", "util/error.hpp"]
SEPARATE = "-DRANKMESH_SEPARATE_COMPILATION"


def compiles(command, header, label):
    result = subprocess.run([*command, "-fsyntax-only", "-x", "c++", "-"], input=f"#include <{header}>\n", text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    if result.returncode != 0:
        print(f"{label} does not compile alone with {command[0]}:\n{result.stdout}", flush=True)
    return result.returncode == 0


def precompile(command, name, folder):
    """Gives the options that use the result. Both compilers look for it beside the file that -include names."""
    source = folder / name.replace("/", "_")
    source.write_text(f"#include <rankmesh/{name}>\n")
    clang = "clang" in command[0]
    options = ["-fpch-instantiate-templates"] if clang else []
    output = f"{source}.pch" if clang else f"{source}.gch"
    subprocess.run([*command, *options, "-x", "c++-header", source, "-o", output], check=True)
    return ["-Winvalid-pch", "-include", source]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--build", type=Path, required=True, help="a folder with compile_commands.json")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--compiler", required=True)
    parser.add_argument("--only", default="", help="check only the headers whose path contains this")
    parser.add_argument("--public", action="store_true", help="leave out the headers under detail/")
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    flags = as_arguments(read_flags(build)[all_headers_source(build)])
    command = [arguments.compiler, *flags, SEPARATE]
    single = [arguments.compiler, *(flag for flag in flags if flag != f"-I{ROOT}/include"), f"-I{ROOT}/single_include"]
    headers = read_headers(ROOT)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(arguments.jobs) as pool:
        precompiled = list(pool.map(lambda name: precompile(command, name, Path(folder)), PRECOMPILED))
        checks = [(single, "rankmesh/rankmesh.hpp", "single_include/rankmesh/rankmesh.hpp"),
                  ([*single, SEPARATE], "rankmesh/rankmesh.hpp", "single_include/rankmesh/rankmesh.hpp, without bodies,")]
        if not arguments.public:
            # No other stage builds the benchmark that replaces some of the engine's headers.
            unhooked = [arguments.compiler, f"-I{ROOT}/tests/bench/unhooked", *flags, SEPARATE]
            checks.append((unhooked, "rankmesh/src.hpp", "include/rankmesh/src.hpp, with tests/bench/unhooked,"))
        for name in (name for name in headers if not (arguments.public and "/detail/" in name)):
            included = reached_from(headers[name].includes, headers)
            options = next((options for first, options in zip(PRECOMPILED, precompiled) if first in included), [])
            checks.append(([*command, *options], f"rankmesh/{name}", f"include/rankmesh/{name}"))
        results = list(pool.map(lambda check: compiles(*check), [c for c in checks if arguments.only in c[2]]))
    print(f"{arguments.compiler}: {sum(results)} of {len(results)} headers compile alone")
    sys.exit(0 if results and all(results) else 1)


if __name__ == "__main__":
    main()
