// The loops over numbers that the engine compiles once, so that a program's own files need not.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <rankmesh/collective/detail/boundary/combining.hpp>
#include <rankmesh/wire/detail/short_float.hpp>
#include <rankmesh/wire/detail/signature.hpp>

namespace rankmesh::detail {

/// A sum of floating-point numbers, with nothing rounded off. Two are added by adding their integers pair by pair.
struct ExactTotal {
  static constexpr unsigned digit_bits = 32;
  /// Enough for a double's 2098 binary places, and for the carries of 2^64 terms.
  static constexpr std::size_t digit_count = 68;

  /// Lowest first, in units of the least subnormal double. The spare bits of each take carries and a sign.
  std::array<std::int64_t, digit_count> digits{};
  // Each of these is positive if there has been such a term.
  std::int64_t nan = 0;
  std::int64_t positive_infinity = 0;
  std::int64_t negative_infinity = 0;
  std::int64_t negative_zero = 0;
  std::int64_t other_than_negative_zero = 0;
};

class Arithmetic {
 public:
  /// For the sum, product or mean of 16-bit floats.
  virtual FoldFunction short_float_fold(ShortFormat format, ReductionKind kind) const noexcept = 0;

  virtual void add_exactly(ExactTotal& total, std::span<const float> terms) const noexcept = 0;
  virtual void add_exactly(ExactTotal& total, std::span<const double> terms) const noexcept = 0;
  /// These two round to nearest, ties to even.
  virtual void round(const ExactTotal& total, float& result) const noexcept = 0;
  virtual void round(const ExactTotal& total, double& result) const noexcept = 0;

 protected:
  ~Arithmetic() = default;
};

}  // namespace rankmesh::detail
