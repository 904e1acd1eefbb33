// The reductions that need all ranks' values at once: a mean, and a sum or product of 16-bit floats.
//
// No partial result of theirs fits in the values' own type, so they cannot be worked out pair by pair.
#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/arithmetic/mean.hpp>
#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/collective/detail/typed/combine.hpp>

namespace rankmesh::detail {

template <class T>
struct InnermostType : std::type_identity<T> {};
template <class T>
  requires(Sequence<T> && !Text<T> && !std::same_as<ElementOf<T>, T>)
struct InnermostType<T> : InnermostType<ElementOf<T>> {};
template <class Part>
struct InnermostType<std::complex<Part>> : std::type_identity<Part> {};

/// What a built-in operator finds at the bottom of a `T`.
template <class T>
using Innermost = typename InnermostType<T>::type;

template <class T, class Operator>
concept FoldedAtOnce =
    reduction_kind<Operator> == ReductionKind::mean ||
    ((reduction_kind<Operator> == ReductionKind::sum || reduction_kind<Operator> == ReductionKind::prod) &&
     ShortFloat<Innermost<T>>);

template <class Number>
concept Averageable = std::floating_point<Number> ||
                      (std::integral<Number> && !std::same_as<Number, bool> && sizeof(Number) <= sizeof(std::int64_t));

template <class Element, class Operator>
  requires(!FoldedAtOnce<Element, Operator>)
Kernel kernel_for(const Collectives& /*collectives*/, [[maybe_unused]] Operator& op) noexcept {
  if constexpr (Builtin<Operator> && ShortFloat<Element>) {
    // A loop over their bits is one that GCC vectorizes.
    static constexpr ShortFloatOperator<reduction_kind<Operator>, short_format_of<Element>> on_bits;
    Kernel kernel = make_kernel<std::uint16_t>(on_bits);
    kernel.commutes = true;
    return kernel;
  } else {
    return make_kernel<Element>(op);
  }
}

template <class Element, class Operator>
  requires FoldedAtOnce<Element, Operator>
Kernel kernel_for([[maybe_unused]] const Collectives& collectives, Operator& /*op*/) noexcept {
  using Number = Innermost<Element>;
  Kernel kernel{.element_size = sizeof(Number)};
  if constexpr (ShortFloat<Number>) {
    kernel.fold_at_once = collectives.arithmetic().short_float_fold(short_format_of<Number>, reduction_kind<Operator>);
  } else if constexpr (Averageable<Number>) {
    kernel.fold_at_once = mean_of_inputs<Number>;
  } else {
    static_assert(Averageable<Number>,
                  "rankmesh: mean needs floating-point numbers, complex numbers or integers of up to 64 bits, or "
                  "sequences of them. For any other type, take the sum and divide it.");
  }
  return kernel;
}

/// Whether the sequences that `Operator` reaches into are equally long in both.
template <class Operator, class T>
bool have_same_lengths(const T& left, const T& right) {
  if constexpr (WorksOnElementsOf<Operator, T>) {
    if (count_of(left) != count_of(right)) {
      return false;
    }
    if constexpr (Builtin<Operator> && WorksOnElementsOf<Operator, ElementOf<T>>) {
      auto other = std::ranges::begin(right);
      for (const auto& element : left) {
        if (!have_same_lengths<Operator>(element, *other++)) {
          return false;
        }
      }
    }
  }
  return true;
}

template <class Operator, class T>
void expect_same_lengths(const T& left, const T& right) {
  if (!have_same_lengths<Operator>(left, right)) {
    throw Error(Errc::mismatch, "nested sequences of different lengths cannot be combined element by element");
  }
}

/// Leaves the result in the first of `values`, which all have the same lengths.
template <class T, class Operator>
void fold_into_first(const Collectives& collectives, Operator& op, const std::vector<T*>& values) {
  const auto fold = [&](const Kernel& kernel, auto bytes_in) {
    kernel.fold(bytes_in(*values.front()), static_cast<int>(values.size()),
                [&](int index) { return bytes_in(*values[static_cast<std::size_t>(index)]).data(); });
  };
  if constexpr (ReducedAsArray<T, Operator>) {
    fold(kernel_for<ElementOf<T>>(collectives, op), [](T& value) { return std::as_writable_bytes(std::span(value)); });
  } else if constexpr (WorksOnElementsOf<Operator, T>) {
    std::vector<std::ranges::iterator_t<T>> positions;
    positions.reserve(values.size());
    for (T* value : values) {
      positions.push_back(std::ranges::begin(*value));
    }
    std::vector<ElementOf<T>*> elements(values.size());
    while (positions.front() != std::ranges::end(*values.front())) {
      for (std::size_t index = 0; index < values.size(); ++index) {
        elements[index] = std::addressof(*positions[index]++);
      }
      fold_into_first(collectives, op, elements);
    }
  } else {
    fold(kernel_for<T>(collectives, op), [](T& value) { return writable_bytes_of(value); });
  }
}

template <class T, class Operator>
T fold_values(const Collectives& collectives, Operator& op, std::vector<T> values) {
  std::vector<T*> pointers;
  pointers.reserve(values.size());
  for (T& value : values) {
    expect_same_lengths<Operator>(values.front(), value);
    pointers.push_back(std::addressof(value));
  }
  fold_into_first(collectives, op, pointers);
  return std::move(values.front());
}

}  // namespace rankmesh::detail
