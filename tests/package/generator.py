"""Tests the single header's generator on a small tree. CXX names the compiler."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

GENERATOR = Path(__file__).resolve().parents[2] / "single_include" / "generate.py"
TREE = {
    "LICENSE": "The licence.\n",
    ".cmake/table.cmake": (
        "# rankmesh_component(remark HEADERS absent.hpp)\n"
        "rankmesh_component(red HEADERS extra/red.hpp NEEDS paint)\n"
        "rankmesh_component(blue\n  HEADERS extra/blue.hpp extra/navy.hpp)\n"
    ),
    "include/rankmesh/rankmesh.hpp": "#pragma once\n#include <rankmesh/top.hpp>\n#include <rankmesh/base.hpp>\n",
    "include/rankmesh/base.hpp": "#pragma once\n#define BEFORE\n#include <cstddef>\n#undef BEFORE\nconst int base = 1;\n",
    "include/rankmesh/top.hpp": "#pragma once\n#include <rankmesh/base.hpp>\nconst int top = base + 1;\n",
    "include/rankmesh/src.hpp": "#pragma once\n",
    "include/rankmesh/extra/common.hpp": "#pragma once\n#include <rankmesh/top.hpp>\nconst int common = top + 1;\n",
    "include/rankmesh/extra/red.hpp": "#pragma once\n#include <rankmesh/extra/common.hpp>\nconst int red = common;\n",
    "include/rankmesh/extra/blue.hpp": "#pragma once\n#include <rankmesh/extra/common.hpp>\nconst int blue = common;\n",
    "include/rankmesh/extra/navy.hpp": "#pragma once\nconst int navy = 4;\n",
}


class Generator(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        self.output = self.root / "single_include/rankmesh/rankmesh.hpp"
        for name, text in TREE.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def generate(self, *options):
        command = [sys.executable, GENERATOR, "--root", self.root, *options]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def append(self, header, text):
        with open(self.root / "include/rankmesh" / header, "a") as file:
            file.write(text)

    def assert_fails(self, message, *options):
        result = self.generate(*options)
        self.assertEqual(result.returncode, 1)
        self.assertIn(message, result.stderr)

    def assert_declares(self, switches, present, absent, macros=()):
        # Declaring a name again is an error, which shows that it is absent.
        program = "#include <rankmesh/rankmesh.hpp>\n" * 2
        program += "".join(f"static_assert({name} > 0);\n" for name in present)
        program += "".join(f"double {name};\n" for name in absent)
        command = [os.environ.get("CXX", "c++"), "-std=c++20", "-fsyntax-only", f"-I{self.root}/single_include"]
        command += [f"-DRANKMESH_WITH_{switch}" for switch in switches]
        command += [f"-DRANKMESH_{macro}" for macro in macros] + ["-x", "c++", "-"]
        result = subprocess.run(command, input=program, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_each_switch_adds_only_its_own_part(self):
        self.generate()
        self.assert_declares([], ["base", "top"], ["common", "red", "blue", "navy"])
        self.assert_declares(["RED"], ["common", "red"], ["blue", "navy"])
        self.assert_declares(["BLUE"], ["common", "blue", "navy"], ["red"])
        self.assert_declares(["RED", "BLUE"], ["red", "blue", "navy"], [])

    def add_bodies(self):
        self.append("top.hpp", "#if !defined(RANKMESH_SEPARATE_COMPILATION)\n#include <rankmesh/top.ipp>\n#endif\n")
        self.append("top.ipp", "#pragma once\n#include <rankmesh/extra/common.hpp>\nconst int body = common;\n")

    def test_bodies_are_in_every_file_or_in_one(self):
        self.add_bodies()
        self.append("src.hpp", "#include <rankmesh/top.ipp>\nconst int source = body;\n")
        self.generate()
        self.assert_declares([], ["top", "common", "body"], ["source"])
        self.assert_declares([], ["top"], ["common", "body", "source"], ["SEPARATE_COMPILATION"])
        self.assert_declares(["RED"], ["common", "red"], ["body"], ["SEPARATE_COMPILATION"])
        self.assert_declares([], ["common", "body", "source"], ["red"], ["SEPARATE_COMPILATION", "IMPLEMENTATION"])

    def test_rejects_bodies_that_would_never_be_compiled(self):
        self.add_bodies()
        self.assert_fails("src.hpp does not include top.ipp")

    def test_keeps_the_licence_and_leaves_other_includes_in_place(self):
        self.generate()
        self.assertIn("// The licence.\n", self.output.read_text())
        self.assertIn("#define BEFORE\n#include <cstddef>\n#undef BEFORE\n", self.output.read_text())

    def test_check_finds_a_missing_or_stale_file_and_writes_nothing(self):
        self.assert_fails("is stale", "--check")
        self.generate()
        self.assertEqual(self.generate("--check").returncode, 0)
        self.append("extra/red.hpp", "// A change.\n")
        self.assert_fails("is stale", "--check")
        self.assertNotIn("A change", self.output.read_text())

    def test_rejects_a_header_that_nothing_includes(self):
        self.append("stray.hpp", "#pragma once\n")
        self.assert_fails("includes stray.hpp")

    def test_rejects_a_missing_header(self):
        self.append("top.hpp", "#include <rankmesh/gone.hpp>\n")
        self.assert_fails("top.hpp -> gone.hpp: there is no such header")

    def test_rejects_a_cycle(self):
        self.append("base.hpp", "#include <rankmesh/top.hpp>\n")
        self.assert_fails("top.hpp -> base.hpp -> top.hpp")

    def test_rejects_a_conditional_include(self):
        self.append("top.hpp", "#ifdef X\n#include <rankmesh/extra/navy.hpp>\n#endif\n")
        self.assert_fails("top.hpp:5: a rankmesh header cannot be included under a condition")

    def test_rejects_a_quoted_include(self):
        self.append("top.hpp", '#include "base.hpp"\n')
        self.assert_fails("top.hpp:4: write this include as")


if __name__ == "__main__":
    unittest.main()
