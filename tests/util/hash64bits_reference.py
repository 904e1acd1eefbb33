#!/usr/bin/env python3
"""A second implementation of the encoding in docs/reference/hash64bits.md, sharing no code with the headers.

Prints hash64bits_vectors.cpp. With --check, verifies that file and the vectors in the manual instead.
Hashes are promised never to change: add vectors freely, but never alter one.
"""

import ctypes
import math
import struct
import sys
from collections import namedtuple
from fractions import Fraction
from pathlib import Path

SKIPPED = 77

try:
    library = ctypes.CDLL("libxxhash.so.0")
except OSError as error:
    print(f"SKIPPED: {error}", file=sys.stderr)
    sys.exit(SKIPPED)
library.XXH3_64bits.argtypes = [ctypes.c_char_p, ctypes.c_size_t]
library.XXH3_64bits.restype = ctypes.c_uint64

Unordered = namedtuple("Unordered", "elements")
Optional = namedtuple("Optional", "elements")


def xxh3(data):
    return library.XXH3_64bits(data, len(data))


def words(*numbers):
    return b"".join((number % 2**64).to_bytes(8, "little") for number in numbers)


def hash64bits(*values):
    return xxh3(b"".join(map(record, values)))


def record(value):
    if isinstance(value, (str, bytes)):
        return words(1, xxh3(value.encode() if isinstance(value, str) else value))
    if isinstance(value, bool):
        return words(2, value)
    if isinstance(value, int):
        if -(2**64) <= value < 2**64:
            return words(4 if value < 0 else 3, value)
        return words(5, xxh3(words(value < 0, value, value >> 64)))
    if isinstance(value, float):
        if math.isnan(value):
            return words(6, 0x7FF8000000000000)
        return words(6) + struct.pack("<d", value or 0.0)
    if isinstance(value, Fraction):  # A long double that no double equals.
        exponent = value.numerator.bit_length() - value.denominator.bit_length() + 1
        mantissa = int(abs(value) / Fraction(2) ** exponent * 2**128)
        assert 2**127 <= mantissa < 2**128
        return words(7, xxh3(words(value < 0, exponent, mantissa, mantissa >> 64)))
    if isinstance(value, complex):
        return words(8, hash64bits(value.real, value.imag))
    if isinstance(value, Unordered):
        return words(10, xxh3(words(len(value.elements), sum(map(hash64bits, value.elements)))))
    if isinstance(value, Optional):
        return words(11, hash64bits(*value.elements))
    return words(9, hash64bits(*value))


# The arguments in C++, then the same arguments in Python.
VECTORS = [
    ("",),
    ('""', ""),
    ('"rankmesh"', "rankmesh"),
    ('"ab", "c"', "ab", "c"),
    ('"a", "bc"', "a", "bc"),
    ('"1"', "1"),
    (r"'\xe9'", b"\xe9"),
    (r'u8"\u00e9"', "\u00e9"),
    (r'u"\U0001F600"', [0xD83D, 0xDE00]),
    (r'L"\U0001F600"', [0x1F600]),
    ("std::string(1024, 'x')", "x" * 1024),
    ("std::list<char>(5000, 'x')", "x" * 5000),
    ('std::filesystem::path{"/data/a b"}', "/data/a b"),
    ("true", True),
    ("false", False),
    ("0", 0),
    ("1", 1),
    ("-1", -1),
    ("INT64_MIN", -(2**63)),
    ("UINT64_MAX", 2**64 - 1),
    ("-(__int128_t{1} << 64)", -(2**64)),
    ("-(__int128_t{1} << 64) - 1", -(2**64) - 1),
    ("__uint128_t{1} << 64", 2**64),
    ("1.0", 1.0),
    ("-0.0", -0.0),
    ("0.1", 0.1),
    ("0.1F", struct.unpack("f", struct.pack("f", 0.1))[0]),
    ("-HUGE_VAL", -math.inf),
    ("NAN", math.nan),
    ("1 + 0x1p-60L", 1 + Fraction(1, 2**60)),
    ("-0x3p-2000L", Fraction(-3, 2**2000)),
    ("std::complex{1.5, -2.0}", complex(1.5, -2.0)),
    ("Colour::blue", 7),
    ("Metres{0.1}", "0.10000000000000001 m"),
    ("std::vector<int>{}", []),
    ("std::vector{1, 2, 3}", [1, 2, 3]),
    ("std::views::iota(0, 64)", range(64)),
    ("std::views::iota(0, 65)", range(65)),
    ("std::views::iota(0, 1000)", range(1000)),
    ("std::unordered_set{1, 2, 3}", Unordered([1, 2, 3])),
    ('std::unordered_map<int, std::string>{{1, "a"}, {2, "b"}}', Unordered([[1, "a"], [2, "b"]])),
    ("std::nullopt", Optional([])),
    ("std::optional{1}", Optional([1])),
    ('Job{"fit", {0.5, 2.0}}', ["fit", [0.5, 2.0]]),
    ('"epoch", 3, 0.25, std::tuple{true, -7}', "epoch", 3, 0.25, [True, -7]),
]

PREAMBLE = """\
// Written by hash64bits_reference.py. These values are promised never to change.
#include <rankmesh/util/hash64bits.hpp>

#include <doctest/doctest.h>

#include <filesystem>
#include <list>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace {

enum class Colour { blue = 7 };

struct Metres {
  double length;
  friend std::ostream& operator<<(std::ostream& stream, Metres metres) { return stream << metres.length << " m"; }
};

struct Job {
  std::string name;
  std::vector<double> rates;
};

}  // namespace

TEST_CASE("hash64bits: gives the pinned values") {
  using rankmesh::hash64bits;
"""


def main():
    hashes = {f"hash64bits({arguments})": f"0x{hash64bits(*values):016x}" for arguments, *values in VECTORS}
    source = PREAMBLE + "".join(f"  CHECK({call} == {value}U);\n" for call, value in hashes.items()) + "}\n"
    if "--check" not in sys.argv:
        print(source, end="")
        return
    here = Path(__file__).resolve().parent
    if (here / "hash64bits_vectors.cpp").read_text() != source:
        sys.exit("hash64bits_vectors.cpp differs from what the reference implementation gives")
    manual = (here.parent.parent / "docs" / "reference" / "hash64bits.md").read_text().splitlines()
    rows = {line for line in manual if line.startswith("| `hash64bits(")}
    wrong = rows - {f"| `{call}` | `{value}` |" for call, value in hashes.items()}
    if wrong or not rows:
        sys.exit(f"the vectors in docs/reference/hash64bits.md are missing or wrong: {sorted(wrong)}")


if __name__ == "__main__":
    main()
