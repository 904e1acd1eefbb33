// What the benchmarks of special sums share: their cases, their data, and the plain sums that they are compared with.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <random>
#include <span>
#include <string>
#include <vector>

namespace bench {

inline constexpr std::array<std::size_t, 3> gradient_counts{16 << 10, 1 << 20, 8 << 20};

inline std::string gradient_case(const char* what, std::size_t count) {
  return std::string(what) + ", " + std::to_string(count >> 10) + " Ki elements";
}

/// Terms of both signs, whose exponents are spread evenly over `orders` binary orders of magnitude.
struct Spread {
  std::string name() const { return "exact_sum, a million doubles over " + std::to_string(orders) + " binary orders"; }

  std::vector<double> terms(int rank) const {
    std::mt19937_64 random(static_cast<unsigned>(rank));
    std::vector<double> result(1'000'000);
    for (double& term : result) {
      const double significand = std::uniform_real_distribution(1.0, 2.0)(random);
      const int exponent = std::uniform_int_distribution(-orders / 2, orders / 2)(random);
      term = std::ldexp(random() % 2 == 0 ? significand : -significand, exponent);
    }
    return result;
  }

  int orders;
};

inline constexpr std::array<Spread, 3> spreads{{{30}, {120}, {1800}}};

[[gnu::noinline]] inline double plain_sum(std::span<const double> terms) {
  return std::accumulate(terms.begin(), terms.end(), 0.0);
}

/// In sixteen running sums, as -ffast-math would have it. The number of terms is a multiple of that.
[[gnu::noinline]] inline double vectorized_sum(std::span<const double> terms) {
  std::array<double, 16> sums{};
  for (std::size_t start = 0; start < terms.size(); start += sums.size()) {
#pragma GCC unroll 16
    for (std::size_t lane = 0; lane < sums.size(); ++lane) {
      sums[lane] += terms[start + lane];
    }
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

}  // namespace bench
