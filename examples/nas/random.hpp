// The random numbers from which the NAS kernels make their input.
#pragma once

#include <cstdint>

namespace nas {

/// Multiplies its state by 5^13, modulo 2^46, for each draw.
class Random {
 public:
  /// Starts as if `skipped` numbers had been drawn, in a time that grows with their logarithm.
  explicit Random(std::uint64_t skipped) {
    for (std::uint64_t power = multiplier; skipped > 0; skipped /= 2) {
      if (skipped % 2 == 1) {
        state_ = product(state_, power);
      }
      power = product(power, power);
    }
  }

  /// A number between 0 and 1.
  double draw() {
    state_ = product(state_, multiplier);
    return static_cast<double>(state_) / static_cast<double>(modulus);
  }

 private:
  static constexpr std::uint64_t seed = 314'159'265;
  static constexpr std::uint64_t multiplier = 1'220'703'125;
  static constexpr std::uint64_t modulus = std::uint64_t{1} << 46;

  // Overflow does no harm, since the modulus divides 2^64.
  static std::uint64_t product(std::uint64_t left, std::uint64_t right) { return left * right % modulus; }

  std::uint64_t state_ = seed;
};

}  // namespace nas
