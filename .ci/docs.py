"""Checks the manual: each link leads somewhere, each page is in the index, and each whole program compiles.

A program that is followed by a block marked `output` is also run, and must print exactly that. Blocks marked `sh`,
which tell the reader how to build it, may stand between the two.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compile_commands import ROOT, all_headers_source, as_arguments, read_flags

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SEPARATE = ("-DRANKMESH_SEPARATE_COMPILATION",)
CORE = "#include <rankmesh/rankmesh.hpp>"
INDEX = ROOT / "docs" / "README.md"


def anchors_of(page):
    """Gives the anchors that GitHub makes of the headings. It numbers those that repeat."""
    anchors = set()
    seen = Counter()
    for heading in re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE):
        anchor = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
        seen[anchor] += 1
    return anchors


def links_of(page):
    """Gives each relative link's text, the path that it leads to, and its anchor."""
    prose = re.sub(r"`[^`\n]*`", "code", BLOCK.sub("", page.read_text()))
    for link in re.findall(r"\]\((?!https?:)([^)]*)\)", prose):
        name, _, anchor = link.partition("#")
        yield link, (page.parent / name).resolve() if name else page, anchor


def broken_links(page):
    for link, target, anchor in links_of(page):
        if not target.exists() or not target.is_relative_to(ROOT):
            yield f"{page.relative_to(ROOT)}: the link {link} leads nowhere"
        elif anchor and (target.suffix != ".md" or anchor not in anchors_of(target)):
            yield f"{page.relative_to(ROOT)}: the link {link} names no heading of that page"


def unlisted(pages):
    listed = {INDEX, *(target for _, target, _ in links_of(INDEX))}
    return [f"{page.relative_to(ROOT)} is not in {INDEX.relative_to(ROOT)}" for page in pages if page not in listed]


def programs_of(page):
    """Gives each program's name, its text, and what it must print or None."""
    stem = "-".join(page.relative_to(ROOT).with_suffix("").parts)
    blocks = [*(block for block in BLOCK.findall(page.read_text()) if block[0] != "sh"), ("", "")]
    for number, ((language, text), (next_language, next_text)) in enumerate(zip(blocks, blocks[1:])):
        if language == "cpp" and re.search(r"^int main\(", text, re.MULTILINE):
            yield f"{stem}-{number + 1}", text, next_text if next_language == "output" else None


def check_program(name, text, expected, compiler, folder):
    """Gives a complaint, or None."""
    source = folder / f"{name}.cpp"
    source.write_text(text)
    precompiled = ["-include", folder / "core.hpp"] if CORE in text else []
    goal = ["-fsyntax-only"] if expected is None else [folder / "engine.o", "-o", folder / name]
    if subprocess.run([*compiler, *precompiled, source, *goal], check=False).returncode != 0:
        return f"the program {name} does not compile"
    if expected is not None:
        printed = subprocess.run([folder / name], cwd=folder, stdout=subprocess.PIPE, text=True, timeout=60,
                                 check=False)
        if printed.returncode != 0 or printed.stdout != expected:
            return f"the program {name} exits with {printed.returncode}, and prints:\n{printed.stdout}"
    print(f"{'compiles' if expected is None else 'runs'}: {name}", flush=True)
    return None


def faulty_programs(pages, build, jobs):
    all_flags = read_flags(build)[all_headers_source(build)]
    flags = [option for option in all_flags if not option[0].startswith("-DRANKMESH")]
    compiler = ["g++", *as_arguments([*flags, SEPARATE, ("-pthread",)])]
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(jobs) as pool:
        folder = Path(name)
        (folder / "core.hpp").write_text(CORE + "\n")
        subprocess.run([*compiler, "-x", "c++-header", folder / "core.hpp"], check=True)
        subprocess.run([*compiler, "-x", "c++", "-", "-c", "-o", folder / "engine.o"],
                       input=b"#include <rankmesh/src.hpp>\n", check=True)
        programs = [program for page in pages for program in programs_of(page)]
        return list(filter(None, pool.map(lambda program: check_program(*program, compiler, folder), programs)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--build", type=Path, help="a folder with compile_commands.json; else only links are checked")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()

    manual = sorted(ROOT.glob("docs/**/*.md"))
    pages = [ROOT / "README.md", *manual]
    complaints = [complaint for page in pages for complaint in broken_links(page)] + unlisted(manual)
    if arguments.build:
        complaints += faulty_programs(pages, arguments.build.resolve(), arguments.jobs)
    sys.exit("\n".join(complaints) or None)


if __name__ == "__main__":
    main()
