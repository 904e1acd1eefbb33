// The two 16-bit floating-point formats: which types have them, and how their bits convert to and from float.
//
// The conversions round in integers, so neither the rounding mode nor a compiler's options affect them.
#pragma once

#include <bit>
#include <cstdint>

namespace rankmesh::detail {

/// The value is the number of bits in the significand, counting the implicit one.
enum class ShortFormat { none = 0, bfloat16 = 8, half = 11 };

template <class T>
inline constexpr ShortFormat short_format_of = ShortFormat::none;

#if defined(__FLT16_MANT_DIG__) && (defined(__clang__) || __GNUC__ >= 13 || defined(__SSE2__))
template <>
inline constexpr ShortFormat short_format_of<_Float16> = ShortFormat::half;
#endif

// This is the type that C++23 calls std::bfloat16_t.
#if defined(__BFLT16_MANT_DIG__) || (defined(__clang__) && __clang_major__ >= 17 && defined(__SSE2__))
template <>
inline constexpr ShortFormat short_format_of<__bf16> = ShortFormat::bfloat16;
#endif

template <class T>
concept ShortFloat = short_format_of<T> != ShortFormat::none;

inline constexpr std::uint16_t short_sign = 0x8000;
inline constexpr std::uint16_t short_magnitude = 0x7FFF;
template <ShortFormat Format>
inline constexpr std::uint16_t short_infinity = Format == ShortFormat::half ? 0x7C00 : 0x7F80;

template <ShortFormat Format>
constexpr bool is_short_nan(std::uint16_t bits) noexcept {
  return (bits & short_magnitude) > short_infinity<Format>;
}

/// Orders all but NaNs as their values are ordered, with both zeros equal.
constexpr std::int16_t short_order(std::uint16_t bits) noexcept {
  const auto magnitude = static_cast<std::int16_t>(bits & short_magnitude);
  return (bits & short_sign) != 0 ? static_cast<std::int16_t>(-magnitude) : magnitude;
}

/// How a float's bits relate to a half's.
struct HalfInFloat {
  static constexpr unsigned extra_digits = 13;
  static constexpr std::uint32_t extra_bias = (127 - 15) << 23;
  static constexpr std::uint32_t least_normal = std::bit_cast<std::uint32_t>(0x1p-14F);
  static constexpr std::uint32_t tie_with_zero = std::bit_cast<std::uint32_t>(0x1p-25F);
  static constexpr std::uint32_t tie_with_infinity = std::bit_cast<std::uint32_t>(65520.0F);
  static constexpr std::uint32_t infinity = 0x7F80'0000;
};

/// Shifts right, and rounds to the nearest result, or on a tie to the even one.
constexpr std::uint32_t shift_rounding(std::uint32_t bits, unsigned count) noexcept {
  return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

constexpr std::uint32_t half_magnitude_of(std::uint32_t magnitude) noexcept {
  if (magnitude >= HalfInFloat::tie_with_infinity) {
    return short_infinity<ShortFormat::half>;
  }
  if (magnitude >= HalfInFloat::least_normal) {
    return shift_rounding(magnitude - HalfInFloat::extra_bias, HalfInFloat::extra_digits);
  }
  if (magnitude <= HalfInFloat::tie_with_zero) {
    return 0;
  }
  constexpr std::uint32_t implicit_bit = 1 << 23;
  const unsigned missing_digits = (HalfInFloat::least_normal >> 23) - (magnitude >> 23);
  return shift_rounding(magnitude % implicit_bit + implicit_bit, HalfInFloat::extra_digits + missing_digits);
}

/// Rounds to nearest, ties to even. A NaN becomes quiet, and keeps its sign and the start of its payload.
template <ShortFormat Format>
constexpr std::uint16_t narrow_float(float value) noexcept {
  constexpr unsigned digits = static_cast<unsigned>(Format);
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t sign = (bits >> 16) & short_sign;
  const std::uint32_t magnitude = bits & 0x7FFF'FFFF;
  if (magnitude > HalfInFloat::infinity) {
    constexpr std::uint32_t quiet = 1 << (digits - 2);
    return static_cast<std::uint16_t>(sign | short_infinity<Format> | quiet | ((bits >> (24 - digits)) % quiet));
  }
  return static_cast<std::uint16_t>(
      sign | (Format == ShortFormat::half ? half_magnitude_of(magnitude) : shift_rounding(magnitude, 16)));
}

/// Exact.
template <ShortFormat Format>
constexpr float widen_to_float(std::uint16_t bits) noexcept {
  if constexpr (Format == ShortFormat::bfloat16) {
    return std::bit_cast<float>(std::uint32_t{bits} << 16);
  } else {
    const std::uint32_t magnitude = bits & short_magnitude;
    std::uint32_t wide = (magnitude << HalfInFloat::extra_digits) + HalfInFloat::extra_bias;
    if (magnitude >= short_infinity<Format>) {
      wide |= HalfInFloat::infinity;
    } else if (wide < HalfInFloat::least_normal) {
      wide = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    }
    return std::bit_cast<float>(((bits ^ magnitude) << 16) | wide);
  }
}

}  // namespace rankmesh::detail
