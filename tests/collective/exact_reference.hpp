// Exact sums by a method that shares nothing with the library's, and terms that are hard to add up.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <random>
#include <string>
#include <vector>

/// Adds finite terms by hand, in hexadecimal, and has the C library read the result, which it rounds correctly.
template <std::floating_point Float>
Float reference_sum(const std::vector<Float>& terms) {
  constexpr int places_below_one = 1140;
  std::vector<long> hexits(560);
  for (const Float term : terms) {
    int exponent = 0;
    const double fraction = std::frexp(std::abs(static_cast<double>(term)), &exponent);
    const int lowest_bit = exponent - 53 + places_below_one;
    const auto place = static_cast<std::size_t>(lowest_bit);
    long* hexit = &hexits[place / 4];
    for (long rest = static_cast<long>(std::ldexp(fraction, 53)) << (place % 4); rest != 0; rest /= 16) {
      *hexit++ += term < 0 ? -(rest % 16) : rest % 16;
    }
  }
  for (const long sign : {1, -1}) {
    std::string text;
    long carried = 0;
    for (const long hexit : hexits) {
      carried += sign * hexit;
      text += "0123456789abcdef"[carried & 15];
      carried >>= 4;
    }
    if (carried == 0) {
      std::ranges::reverse(text);
      text.insert(0, sign < 0 ? "-0x" : "0x").append("p-").append(std::to_string(places_below_one));
      return static_cast<Float>(std::same_as<Float, float> ? std::strtof(text.c_str(), nullptr)
                                                           : std::strtod(text.c_str(), nullptr));
    }
  }
  std::abort();
}

/// Terms of both signs, whose exponents lie from `lowest` to `highest`. With `cancelling`, the larger ones come in
/// opposite pairs, so that the sum depends on the smallest bits of the others.
template <std::floating_point Float>
std::vector<Float> random_terms(std::size_t count, int lowest, int highest, bool cancelling, std::mt19937_64& random) {
  constexpr int digits = std::numeric_limits<Float>::digits;
  std::vector<Float> terms;
  while (terms.size() < count) {
    const int exponent = std::uniform_int_distribution(lowest, highest)(random);
    const auto significand = static_cast<Float>((random() | std::uint64_t{1} << 63) >> (64 - digits));
    const Float term = random() % 50 == 0 ? 0 : std::ldexp(significand, exponent - digits + 1);
    terms.push_back(random() % 2 == 0 ? term : -term);
    if (cancelling && exponent > lowest) {
      terms.push_back(-terms.back());
    }
  }
  if (cancelling) {
    terms.push_back(std::nextafter(std::ldexp(Float{1}, lowest), Float{0}));
  }
  std::ranges::shuffle(terms, random);
  return terms;
}
