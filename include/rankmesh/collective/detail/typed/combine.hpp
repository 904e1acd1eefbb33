// Applies an operator to values: as a typed function, or as a kernel over raw memory that the algorithms can share.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <ranges>
#include <type_traits>
#include <utility>

#include <rankmesh/collective/detail/boundary/combining.hpp>
#include <rankmesh/collective/operators.hpp>
#include <rankmesh/wire/detail/payload.hpp>
#include <rankmesh/wire/detail/shape.hpp>

namespace rankmesh::detail {

template <class Operator>
concept Builtin =
    reduction_kind<Operator> != ReductionKind::elementwise && reduction_kind<Operator> != ReductionKind::whole_value;

/// Whether `Operator` works on the elements of a `T`. A string is one value, so `sum` joins and `min` compares.
template <class Operator, class T>
concept WorksOnElementsOf = Sequence<T> && !Text<T> && reduction_kind<Operator> != ReductionKind::whole_value;

/// An operator that can combine values of type `T`.
template <class Operator, class T>
concept OperatorFor =
    reduction_kind<Operator> != ReductionKind::whole_value || std::is_invocable_r_v<T, Operator&, const T&, const T&>;

/// A type of which a vector register holds several.
template <class T>
concept PlainNumber = std::is_arithmetic_v<T> || std::same_as<T, std::byte>;

/// Whether the order of the values affects nothing but rounding. Anything but a number may have operators of its own.
template <class T, class Operator>
consteval bool is_commutative() {
  if constexpr (Builtin<Operator> && WorksOnElementsOf<Operator, T>) {
    return is_commutative<ElementOf<T>, Operator>();
  } else {
    return Builtin<Operator> && (PlainNumber<T> || is_instance_of<T, std::complex>);
  }
}

template <class T, class Operator>
T combine(Operator& op, const T& left, const T& right);

/// The built-in operators reach into nested sequences; a user's function gets each element whole.
template <class Element, class Operator>
Element combine_elements(Operator& op, const Element& left, const Element& right) {
  if constexpr (Builtin<Operator>) {
    return combine(op, left, right);
  } else {
    return op(left, right);
  }
}

template <class T, class Operator>
T combine(Operator& op, const T& left, const T& right) {
  if constexpr (WorksOnElementsOf<Operator, T>) {
    if (count_of(left) != count_of(right)) {
      throw Error(Errc::mismatch, concat("sequences of ", count_of(left), " and ", count_of(right),
                                         " elements cannot be combined element by element"));
    }
    T result = left;
    auto other = std::ranges::begin(right);
    for (auto&& element : result) {
      element = combine_elements<ElementOf<T>>(op, element, *other++);
    }
    return result;
  } else {
    return op(left, right);
  }
}

/// A type that a kernel can work on where it lies, in a message buffer or the window.
template <class T>
concept KernelElement = is_block<T, false>() && alignof(T) <= alignof(std::max_align_t);

template <class T, class Operator>
concept ReducedAsArray =
    WorksOnElementsOf<Operator, T> && std::ranges::contiguous_range<T> && KernelElement<ElementOf<T>>;

// Loops of a fixed length over restricted pointers are what both compilers vectorize at -O2. GCC forgets the
// restriction for what the operator reads through references, so the loops read the elements themselves.
template <class Element>
inline constexpr std::size_t kernel_block = PlainNumber<Element> ? 256 / sizeof(Element) : 1;

template <class Element, class Operator>
[[gnu::always_inline]] inline void combine_block(Operator& op, Element* __restrict out, const Element* __restrict left,
                                                 const Element* __restrict right) {
  for (std::size_t index = 0; index < kernel_block<Element>; ++index) {
    const Element from_left = left[index];
    const Element from_right = right[index];
    out[index] = combine_elements(op, from_left, from_right);
  }
}

template <bool OutIsLeft, class Element, class Operator>
[[gnu::always_inline]] inline void combine_block_in_place(Operator& op, Element* __restrict out,
                                                          const Element* __restrict other) {
  for (std::size_t index = 0; index < kernel_block<Element>; ++index) {
    const Element own = out[index];
    const Element theirs = other[index];
    out[index] = OutIsLeft ? combine_elements(op, own, theirs) : combine_elements(op, theirs, own);
  }
}

template <class Element, class Operator>
[[gnu::always_inline]] inline void combine_arrays(Operator& op, Element* out, const Element* left, const Element* right,
                                                  std::size_t count) {
  std::size_t index = 0;
  if constexpr (kernel_block<Element> > 1) {
    for (; index + kernel_block<Element> <= count; index += kernel_block<Element>) {
      if (out == left) {
        combine_block_in_place<true>(op, out + index, right + index);
      } else if (out == right) {
        combine_block_in_place<false>(op, out + index, left + index);
      } else {
        combine_block(op, out + index, left + index, right + index);
      }
    }
  }
  for (; index < count; ++index) {
    out[index] = combine_elements(op, left[index], right[index]);
  }
}

#if defined(__x86_64__)
// AVX2 without FMA, so that the bits do not depend on the processor.
template <class Element, class Operator>
[[gnu::target("avx2")]] void combine_arrays_avx2(Operator& op, Element* out, const Element* left, const Element* right,
                                                 std::size_t count) {
  combine_arrays(op, out, left, right, count);
}
#endif

/// A kernel refers to its operator as an object, so a plain function becomes a pointer.
template <class Operator>
decltype(auto) as_object(Operator& op) noexcept {
  if constexpr (std::is_function_v<Operator>) {
    return &op;
  } else {
    return (op);
  }
}

template <KernelElement Element, class Operator>
Kernel make_kernel(Operator& op) noexcept {
  const auto function = [](void* erased, void* out, const void* left, const void* right, std::size_t count) {
    Operator& typed = *static_cast<Operator*>(erased);
    auto* typed_out = static_cast<Element*>(out);
    const auto* typed_left = static_cast<const Element*>(left);
    const auto* typed_right = static_cast<const Element*>(right);
#if defined(__x86_64__)
    if constexpr (kernel_block<Element> > 1) {
      if (count >= kernel_block<Element> && __builtin_cpu_supports("avx2")) {
        return combine_arrays_avx2(typed, typed_out, typed_left, typed_right, count);
      }
    }
#endif
    combine_arrays(typed, typed_out, typed_left, typed_right, count);
  };
  return {sizeof(Element), const_cast<std::remove_const_t<Operator>*>(std::addressof(op)), function,
          is_commutative<Element, Operator>()};
}

template <class T, class Operator>
class ValueAccumulator final : public Accumulator {
 public:
  ValueAccumulator(T& value, Operator& op) noexcept : value_(value), op_(op) {}

  ConstBytes bytes() override {
    payload_.assign(value_);
    return payload_.bytes();
  }

  void absorb(ConstBytes other, bool other_is_left) override {
    const T theirs = decode_payload<T>(other);
    value_ = other_is_left ? combine(op_, theirs, value_) : combine(op_, value_, theirs);
  }

  void replace(ConstBytes other) override { value_ = decode_payload<T>(other); }
  bool commutes() const noexcept override { return is_commutative<T, Operator>(); }

 private:
  T& value_;
  Operator& op_;
  Payload payload_;
};

}  // namespace rankmesh::detail
