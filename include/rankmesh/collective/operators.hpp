// The operations that reductions combine values with.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <rankmesh/util/detail/stored_argument.hpp>
#include <rankmesh/wire/detail/signature.hpp>

namespace rankmesh {
namespace detail {

template <ReductionKind Kind>
struct BuiltinOperator {
  template <class T>
  constexpr T operator()(const T& left, const T& right) const {
    if constexpr (Kind == ReductionKind::min || Kind == ReductionKind::max) {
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

/// Applies `function(left, right)` to each element of a sequence. It must be associative; it need not commute.
template <class Function>
detail::ElementwiseOperator<std::decay_t<Function>> elementwise(Function&& function) {
  static_assert(alignof(detail::ArgumentStorage<Function>) > 0);  // instantiates its guard
  return detail::ElementwiseOperator<std::decay_t<Function>>(std::forward<Function>(function));
}

}  // namespace rankmesh
