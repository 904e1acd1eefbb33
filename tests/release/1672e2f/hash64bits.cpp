// The values of hash64bits, which no release may change.
#include <complex>
#include <optional>
#include <tuple>
#include <unordered_set>

#include <rankmesh/util/hash64bits.hpp>

#include "checks.hpp"

namespace {

using rankmesh::hash64bits;

struct Job {
  std::string name;
  std::vector<double> rates;
};

struct Printed {
  friend std::ostream& operator<<(std::ostream& out, Printed /*value*/) { return out << "ab"; }
};

CASE(the_test_vectors_hold) {
  require(hash64bits(Job{"fit", {0.5, 2.0}}) == 0x9f4e212bc8928ea8);
  require(hash64bits() == 0x2d06800538d394c2);
  require(hash64bits("") == 0xc896526e3ef939e3);
  require(hash64bits("ab", "c") == 0x51a5ea0357465200);
  require(hash64bits("a", "bc") == 0x371bb997952e61e0);
  require(hash64bits("1") == 0xa50197941114c75a);
  require(hash64bits(true) == 0xfb54cb6322be3888);
  require(hash64bits(1) == 0x1cd31c76e8aaa56f);
  require(hash64bits(-1) == 0x63fd20a8c7648168);
  require(hash64bits(__uint128_t{1} << 64) == 0xdb26377aef146f8c);
  require(hash64bits(0.1) == 0xf64186e715ba2175);
  require(hash64bits(1 + 0x1p-60L) == 0xd23c90ad5d3b7265);
  require(hash64bits(std::complex{1.5, -2.0}) == 0x6e0fac2c93d12402);
  require(hash64bits(std::vector{1, 2, 3}) == 0x87f347757da18ab6);
  require(hash64bits(std::unordered_set{1, 2, 3}) == 0x984cb06f94a81771);
  require(hash64bits(std::optional{1}) == 0xe4c0fa110e29a8aa);
  require(hash64bits("epoch", 3, 0.25, std::tuple{true, -7}) == 0x6b5522c8fbdcd8fc);
}

CASE(equal_values_agree_whatever_their_type) {
  require(hash64bits(std::filesystem::path("ab")) == hash64bits("ab") && hash64bits(Printed{}) == hash64bits("ab"));
  require(hash64bits(1UL) == hash64bits(1) && hash64bits(0.5F) == hash64bits(0.5));
  require(hash64bits(-0.0) == hash64bits(0.0) && hash64bits(std::tuple{1, 2}) == hash64bits(std::vector{1, 2}));
}

}  // namespace
