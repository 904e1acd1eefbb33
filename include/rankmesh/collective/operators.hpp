// The operations that reductions combine values with.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <rankmesh/util/detail/stored_argument.hpp>
#include <rankmesh/wire/detail/short_float.hpp>
#include <rankmesh/wire/detail/signature.hpp>

namespace rankmesh {
namespace detail {

/// Works on the bits of two 16-bit floats.
template <ReductionKind Kind, ShortFormat Format>
struct ShortFloatOperator {
  constexpr std::uint16_t operator()(std::uint16_t left, std::uint16_t right) const noexcept {
    if constexpr (Kind == ReductionKind::sum) {
      return narrow_float<Format>(widen_to_float<Format>(left) + widen_to_float<Format>(right));
    } else if constexpr (Kind == ReductionKind::prod) {
      return narrow_float<Format>(widen_to_float<Format>(left) * widen_to_float<Format>(right));
    } else {
      static_assert(Kind == ReductionKind::min || Kind == ReductionKind::max,
                    "rankmesh: bit_and, bit_or and bit_xor need integers, not 16-bit floats.");
      return strength(right) > strength(left) ? right : left;
    }
  }

 private:
  /// Greater for the number that is to win, and greatest for a NaN.
  static constexpr std::int16_t strength(std::uint16_t bits) noexcept {
    const auto order = static_cast<std::int16_t>(Kind == ReductionKind::max ? short_order(bits) : -short_order(bits));
    return is_short_nan<Format>(bits) ? std::int16_t{short_magnitude} : order;
  }
};

template <ReductionKind Kind>
struct BuiltinOperator {
  template <class T>
  constexpr T operator()(const T& left, const T& right) const {
    if constexpr (ShortFloat<T>) {
      const ShortFloatOperator<Kind, short_format_of<T>> on_bits;
      return std::bit_cast<T>(on_bits(std::bit_cast<std::uint16_t>(left), std::bit_cast<std::uint16_t>(right)));
    } else if constexpr (Kind == ReductionKind::min || Kind == ReductionKind::max) {
      // Both tests are always made, so that a loop of these has no branch and can use vector instructions.
      const bool right_is_nan = is_nan(right);
      const auto right_wins = static_cast<bool>(Kind == ReductionKind::min ? right < left : left < right);
      return (right_is_nan | right_wins) ? right : left;
    } else if constexpr (std::same_as<T, bool>) {
      return Kind == ReductionKind::sum ? left || right : left && right;
    } else if constexpr (std::integral<T>) {
      // In unsigned arithmetic, overflow wraps around instead of being undefined.
      using Wide = std::common_type_t<std::make_unsigned_t<T>, unsigned>;
      return static_cast<T>(arithmetic(static_cast<Wide>(left), static_cast<Wide>(right)));
    } else {
      return arithmetic(left, right);
    }
  }

 private:
  template <class T>
  static constexpr T arithmetic(const T& left, const T& right) {
    if constexpr (Kind == ReductionKind::sum) {
      return left + right;
    } else {
      return left * right;
    }
  }

  template <class T>
  static constexpr bool is_nan(const T& value) noexcept {
    if constexpr (std::floating_point<T>) {
      return __builtin_isnan(value);
    } else {
      return false;
    }
  }
};

template <class T>
concept HasBitOperators = requires(const T& value) { static_cast<T>((value & value) | (value ^ value)); };

template <ReductionKind Kind>
  requires(Kind == ReductionKind::bit_and || Kind == ReductionKind::bit_or || Kind == ReductionKind::bit_xor)
struct BuiltinOperator<Kind> {
  template <class T>
  constexpr T operator()(const T& left, const T& right) const {
    static_assert(
        HasBitOperators<T>,
        "rankmesh: bit_and, bit_or and bit_xor need integers, bool, std::byte or a type that has &, | and ^, or "
        "sequences of them.");
    if constexpr (Kind == ReductionKind::bit_and) {
      return static_cast<T>(left & right);
    } else if constexpr (Kind == ReductionKind::bit_or) {
      return static_cast<T>(left | right);
    } else {
      return static_cast<T>(left ^ right);
    }
  }
};

/// A mean is not made of means of pairs, so this one cannot be called.
template <>
struct BuiltinOperator<ReductionKind::mean> {};

template <class Function>
class ElementwiseOperator {
 public:
  explicit ElementwiseOperator(Function function) : function_(std::move(function)) {}

  template <class T>
  T operator()(const T& left, const T& right) const {
    return static_cast<T>(function_(left, right));
  }

 private:
  mutable Function function_;
};

template <class Operator>
inline constexpr ReductionKind kind_of_operator = ReductionKind::whole_value;
template <ReductionKind Kind>
inline constexpr ReductionKind kind_of_operator<BuiltinOperator<Kind>> = Kind;
template <class Function>
inline constexpr ReductionKind kind_of_operator<ElementwiseOperator<Function>> = ReductionKind::elementwise;

template <class Operator>
inline constexpr ReductionKind reduction_kind = kind_of_operator<std::remove_cvref_t<Operator>>;

}  // namespace detail

/// These work element by element. Integers wrap around; `min` and `max` give NaN if any input is NaN.
inline constexpr detail::BuiltinOperator<detail::ReductionKind::sum> sum{};
inline constexpr detail::BuiltinOperator<detail::ReductionKind::prod> prod{};
inline constexpr detail::BuiltinOperator<detail::ReductionKind::min> min{};
inline constexpr detail::BuiltinOperator<detail::ReductionKind::max> max{};
inline constexpr detail::BuiltinOperator<detail::ReductionKind::bit_and> bit_and{};
inline constexpr detail::BuiltinOperator<detail::ReductionKind::bit_or> bit_or{};
inline constexpr detail::BuiltinOperator<detail::ReductionKind::bit_xor> bit_xor{};

/// The sum divided by the number of ranks that went into it, element by element. Nothing overflows on the way, and a
/// mean of integers is rounded towards zero.
inline constexpr detail::BuiltinOperator<detail::ReductionKind::mean> mean{};

/// Applies `function(left, right)` to each element of a sequence. It must be associative; it need not commute.
template <class Function>
detail::ElementwiseOperator<std::decay_t<Function>> elementwise(Function&& function) {
  static_assert(alignof(detail::ArgumentStorage<Function>) > 0);  // instantiates its guard
  return detail::ElementwiseOperator<std::decay_t<Function>>(std::forward<Function>(function));
}

}  // namespace rankmesh
