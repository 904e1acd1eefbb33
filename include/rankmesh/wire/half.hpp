// Half and BFloat16: floating-point numbers of 16 bits, to store, send and reduce.
#pragma once

#include <bit>
#include <compare>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include <rankmesh/wire/detail/short_float.hpp>

namespace rankmesh {
namespace detail {

/// Of the two floats around `value`, the one whose last bit is set. To round that further is to round `value` once.
template <std::floating_point Wide>
constexpr float round_to_odd(Wide value) noexcept {
  const auto nearest = static_cast<float>(value);
  const auto bits = std::bit_cast<std::uint32_t>(nearest);
  const bool is_below = nearest < value;
  if (bits % 2 == 1 || !(is_below || nearest > value)) {
    return nearest;
  }
  return std::bit_cast<float>(is_below == (value > 0) ? bits + 1 : bits - 1);
}

// The namespace keeps argument-dependent lookup from offering the library's internals to a program's own calls.
namespace isolated {

template <ShortFormat Format>
class Float16 {
 public:
  /// Like a float, it is zero if written with braces, and otherwise uninitialized.
  Float16() = default;

  /// Rounds to nearest, ties to even.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  constexpr explicit Float16(Number value) noexcept : bits_(narrow_float<Format>(as_float(value))) {}

  template <std::floating_point Wide>
  constexpr explicit operator Wide() const noexcept {
    return static_cast<Wide>(widen_to_float<Format>(bits_));
  }

  /// As for floats, the two zeros are equal, and a NaN equals nothing.
  friend constexpr bool operator==(Float16 left, Float16 right) noexcept { return std::is_eq(left <=> right); }

  friend constexpr std::partial_ordering operator<=>(Float16 left, Float16 right) noexcept {
    if (is_short_nan<Format>(left.bits_) || is_short_nan<Format>(right.bits_)) {
      return std::partial_ordering::unordered;
    }
    return short_order(left.bits_) <=> short_order(right.bits_);
  }

 private:
  template <class Number>
  static constexpr float as_float(Number value) noexcept {
    if constexpr (std::same_as<Number, float>) {
      return value;
    } else if constexpr (std::integral<Number>) {
      return round_to_odd(static_cast<std::conditional_t<sizeof(Number) < sizeof(double), double, long double>>(value));
    } else {
      return round_to_odd(value);
    }
  }

  std::uint16_t bits_;
};

}  // namespace isolated

template <ShortFormat Format>
inline constexpr ShortFormat short_format_of<isolated::Float16<Format>> = Format;

}  // namespace detail

/// IEEE 754's binary16: 11 significant bits, up to 65504. It matches `_Float16` on the wire.
using Half = detail::isolated::Float16<detail::ShortFormat::half>;

/// The upper half of a float: 8 significant bits, and a float's range. It matches `std::bfloat16_t` on the wire.
using BFloat16 = detail::isolated::Float16<detail::ShortFormat::bfloat16>;

}  // namespace rankmesh
