// The mean of one number from each rank, element by element, without overflow on the way.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <rankmesh/collective/detail/boundary/combining.hpp>

namespace rankmesh::detail {

__extension__ using Int128 = __int128;

/// The type in which numbers are added up for a mean. Only a sum of doubles or long doubles can overflow it.
template <class Number>
using MeanTotal = std::conditional_t<std::floating_point<Number>, std::common_type_t<Number, double>,
                                     std::conditional_t<sizeof(Number) < sizeof(std::int64_t), std::int64_t, Int128>>;

template <class Number>
[[gnu::always_inline]] inline Number element_of(const std::byte* array, std::size_t index) noexcept {
  Number number;
  std::memcpy(&number, array + index * sizeof(Number), sizeof(Number));
  return number;
}

template <class Number>
[[gnu::always_inline]] inline void set_element(std::byte* array, std::size_t index, Number number) noexcept {
  std::memcpy(array + index * sizeof(Number), &number, sizeof(Number));
}

/// The slow way, for terms whose sum is not finite. `term(input)` gives the one in that input.
template <std::invocable<const std::byte*> Term>
[[gnu::cold, gnu::noinline]] long double mean_of_scaled(FoldInputs inputs, Term term) noexcept {
  constexpr long double scale = 0x1p32L;  // more than there can be ranks
  long double total = 0;
  for (const std::byte* input : inputs) {
    total += static_cast<long double>(term(input)) / scale;
  }
  return total / static_cast<long double>(inputs.size()) * scale;
}

/// Has its top bit set for an infinity or a NaN. It looks at the bits where it can, which -ffast-math leaves alone.
template <std::floating_point Number>
[[gnu::always_inline]] inline std::uint64_t overflow_mark(Number number) noexcept {
  if constexpr (sizeof(Number) == sizeof(std::uint64_t)) {
    constexpr std::uint64_t exponent_unit = std::uint64_t{1} << 52;
    return (std::bit_cast<std::uint64_t>(number) & (0x7FF * exponent_unit)) + exponent_unit;
  } else {
    return __builtin_isfinite(number) ? 0 : ~std::uint64_t{0};
  }
}

/// The elements from `start` on. If their totals are not all finite, it writes nothing and gives false.
///
/// Short loops of a fixed length are what both compilers vectorize at -O2, and keep in registers.
template <class Number, std::size_t Length>
[[gnu::always_inline]] inline bool average_block(std::byte* out, FoldInputs inputs, std::size_t start) noexcept {
  using Total = MeanTotal<Number>;
  std::array<Total, Length> totals;
#pragma GCC unroll 16
  for (std::size_t index = 0; index < Length; ++index) {
    totals[index] = +element_of<Number>(inputs.front(), start + index);
  }
  for (const std::byte* input : inputs.subspan(1)) {
#pragma GCC unroll 16
    for (std::size_t index = 0; index < Length; ++index) {
      totals[index] += element_of<Number>(input, start + index);
    }
  }
  if constexpr (std::floating_point<Number> && std::same_as<Number, Total>) {
    std::uint64_t marks = 0;
    for (std::size_t index = 0; index < Length; ++index) {
      marks |= overflow_mark(totals[index]);
    }
    if (marks >> 63 != 0) {
      return false;
    }
  }
  const auto count = static_cast<Total>(static_cast<int>(inputs.size()));
  if (std::floating_point<Number> && std::has_single_bit(inputs.size())) {
    const Total reciprocal = 1 / count;  // exact, and faster than a division
#pragma GCC unroll 16
    for (std::size_t index = 0; index < Length; ++index) {
      set_element(out, start + index, static_cast<Number>(totals[index] * reciprocal));
    }
  } else {
#pragma GCC unroll 16
    for (std::size_t index = 0; index < Length; ++index) {
      set_element(out, start + index, static_cast<Number>(totals[index] / count));
    }
  }
  return true;
}

template <class Number>
[[gnu::always_inline]] inline void average_blocks(std::byte* out, FoldInputs inputs, std::size_t length) noexcept {
  constexpr std::size_t block = 16;
  for (std::size_t start = 0; start < length; start += block) {
    if (start + block <= length && average_block<Number, block>(out, inputs, start)) {
      continue;
    }
    for (std::size_t index = start; index < std::min(start + block, length); ++index) {
      if (!average_block<Number, 1>(out, inputs, index)) {
        const auto term = [index](const std::byte* input) { return element_of<Number>(input, index); };
        set_element(out, index, static_cast<Number>(mean_of_scaled(inputs, term)));
      }
    }
  }
}

#if defined(__x86_64__)
template <class Number>
[[gnu::target("avx2")]] void average_blocks_avx2(std::byte* out, FoldInputs inputs, std::size_t length) noexcept {
  average_blocks<Number>(out, inputs, length);
}
#endif

/// A `FoldFunction`. A mean of integers is rounded towards zero.
template <class Number>
void mean_of_inputs(std::byte* out, FoldInputs inputs, std::size_t length) noexcept {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) {
    return average_blocks_avx2<Number>(out, inputs, length);
  }
#endif
  average_blocks<Number>(out, inputs, length);
}

}  // namespace rankmesh::detail
