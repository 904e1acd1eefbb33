// Adds floating-point numbers to an `ExactTotal` one by one, and rounds it. All of this is done in integers.
//
// A *place* is the index of a bit in the total, so place 0 is worth 2^-1074.
#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <rankmesh/collective/detail/boundary/arithmetic.hpp>

namespace rankmesh::detail {

/// The fields of a float or a double.
template <std::floating_point Float>
struct FloatFields {
  using Bits = std::conditional_t<sizeof(Float) == sizeof(std::uint32_t), std::uint32_t, std::uint64_t>;

  static constexpr unsigned fraction_bits = std::numeric_limits<Float>::digits - 1;
  static constexpr unsigned special_exponent = 2 * std::numeric_limits<Float>::max_exponent - 1;
  static constexpr Bits implicit_bit = Bits{1} << fraction_bits;
  static constexpr Bits infinity = special_exponent * implicit_bit;
  static constexpr Bits sign_bit = infinity + implicit_bit;
  /// That of the least subnormal number.
  static constexpr unsigned lowest_place = 1074 + std::numeric_limits<Float>::min_exponent - 1 - fraction_bits;

  /// That of the last bit of a number with this biased exponent.
  static constexpr unsigned place_for(unsigned biased) noexcept { return lowest_place + std::max(biased, 1U) - 1; }

  explicit FloatFields(const Float& number) noexcept : bits(std::bit_cast<Bits>(number)) {}

  bool is_negative() const noexcept { return bits >= sign_bit; }
  unsigned sign_and_exponent() const noexcept { return static_cast<unsigned>(bits >> fraction_bits); }
  unsigned exponent() const noexcept { return sign_and_exponent() & special_exponent; }
  Bits fraction() const noexcept { return bits % implicit_bit; }
  Bits significand() const noexcept { return fraction() | std::min(bits & infinity, implicit_bit); }

  Bits bits;
};

inline constexpr std::uint64_t digit_mask = (std::uint64_t{1} << ExactTotal::digit_bits) - 1;

/// The digits have room for 2^31 of these between two calls of `carry`.
[[gnu::noinline]] inline void add_at(ExactTotal& total, unsigned place, std::uint64_t magnitude,
                                     bool is_negative) noexcept {
  const unsigned shift = place % ExactTotal::digit_bits;
  const std::uint64_t rest = magnitude >> (ExactTotal::digit_bits - shift);
  const std::int64_t sign = is_negative ? -1 : 1;
  std::int64_t* digit = &total.digits[place / ExactTotal::digit_bits];
  digit[0] += sign * static_cast<std::int64_t>((magnitude << shift) & digit_mask);
  digit[1] += sign * static_cast<std::int64_t>(rest & digit_mask);
  digit[2] += sign * static_cast<std::int64_t>(rest >> ExactTotal::digit_bits);
}

template <std::floating_point Float>
void add_term(ExactTotal& total, FloatFields<Float> term) noexcept {
  if (term.exponent() != term.special_exponent) {
    add_at(total, term.place_for(term.exponent()), term.significand(), term.is_negative());
  } else if (term.fraction() != 0) {
    total.nan = 1;
  } else {
    (term.is_negative() ? total.negative_infinity : total.positive_infinity) = 1;
  }
}

/// Brings every digit but the last within `digit_mask`. The last then has the total's sign.
[[gnu::noinline]] inline void carry(ExactTotal& total) noexcept {
  std::int64_t carried = 0;
  for (std::int64_t& digit : std::span(total.digits).first<ExactTotal::digit_count - 1>()) {
    carried += digit;
    digit = carried & static_cast<std::int64_t>(digit_mask);
    carried >>= ExactTotal::digit_bits;
  }
  total.digits.back() += carried;
}

/// The bits of the `Float` that is nearest to a total which has been carried, and is not negative.
template <std::floating_point Float>
std::uint64_t round_magnitude(const ExactTotal& total) noexcept {
  using Fields = FloatFields<Float>;
  const auto digit = [&](unsigned index) { return static_cast<std::uint64_t>(total.digits[index]); };
  const auto bit = [&](unsigned place) {
    return (digit(place / ExactTotal::digit_bits) >> (place % ExactTotal::digit_bits)) & 1;
  };
  unsigned highest = ExactTotal::digit_count - 1;
  while (highest > 0 && digit(highest) == 0) {
    --highest;
  }
  unsigned lowest = 0;
  while (lowest < highest && digit(lowest) == 0) {
    ++lowest;
  }
  const unsigned end = highest * ExactTotal::digit_bits + static_cast<unsigned>(std::bit_width(digit(highest)));
  const unsigned last_set = lowest * ExactTotal::digit_bits + static_cast<unsigned>(std::countr_zero(digit(lowest)));
  const unsigned last_kept =
      std::max(end, Fields::lowest_place + Fields::fraction_bits + 1) - Fields::fraction_bits - 1;

  std::uint64_t significand = 0;
  for (unsigned place = end; place > last_kept; --place) {
    significand = 2 * significand + bit(place - 1);
  }
  if (last_kept > 0 && bit(last_kept - 1) == 1 && (last_set < last_kept - 1 || significand % 2 == 1)) {
    ++significand;
  }
  // The significand's leading bit, and any carry out of it, add to the exponent just what they should.
  const std::uint64_t exponent = last_kept - Fields::lowest_place;
  return std::min<std::uint64_t>((exponent << Fields::fraction_bits) + significand, Fields::infinity);
}

template <std::floating_point Float>
typename FloatFields<Float>::Bits round_to_bits(ExactTotal total) noexcept {
  using Fields = FloatFields<Float>;
  if (total.nan > 0 || (total.positive_infinity > 0 && total.negative_infinity > 0)) {
    return Fields::infinity | Fields::implicit_bit / 2;
  }
  if (total.positive_infinity > 0 || total.negative_infinity > 0) {
    return Fields::infinity | (total.negative_infinity > 0 ? Fields::sign_bit : 0);
  }
  if (total.negative_zero > 0 && total.other_than_negative_zero == 0) {
    return Fields::sign_bit;
  }
  carry(total);
  const bool is_negative = total.digits.back() < 0;
  if (is_negative) {
    for (std::int64_t& digit : total.digits) {
      digit = -digit;
    }
    carry(total);
  }
  return static_cast<typename Fields::Bits>(round_magnitude<Float>(total)) | (is_negative ? Fields::sign_bit : 0);
}

}  // namespace rankmesh::detail
