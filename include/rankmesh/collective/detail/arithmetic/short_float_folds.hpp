// The sum, product and mean of arrays of 16-bit floats: all inputs are combined in float, and the result rounded once.
//
// The portable loop and the one for AVX2 make the same operations in the same order, and so give the same bits.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include <rankmesh/collective/detail/arithmetic/mean.hpp>
#include <rankmesh/wire/detail/signature.hpp>
#include <rankmesh/wire/half.hpp>

namespace rankmesh::detail {

/// The elements from `start` up to `end`.
template <ShortFormat Format>
[[gnu::noinline]] void fold_short_floats_portably(ReductionKind kind, std::byte* out, FoldInputs inputs,
                                                  std::size_t start, std::size_t end) noexcept {
  for (std::size_t index = start; index < end; ++index) {
    const auto term = [index](const std::byte* input) {
      return widen_to_float<Format>(element_of<std::uint16_t>(input, index));
    };
    float total = term(inputs.front());
    for (const std::byte* input : inputs.subspan(1)) {
      total = kind == ReductionKind::prod ? total * term(input) : total + term(input);
    }
    if (kind == ReductionKind::mean) {
      const bool is_finite = (~std::bit_cast<std::uint32_t>(total) & HalfInFloat::infinity) != 0;
      total = is_finite ? total / static_cast<float>(inputs.size()) : round_to_odd(mean_of_scaled(inputs, term));
    }
    set_element(out, index, narrow_float<Format>(total));
  }
}

#if defined(__x86_64__)

/// Sixteen 16-bit floats, widened, in whichever order is quickest to undo.
///
/// They are loaded and stored in one piece, so that more of the lines that another core holds are on their way at once.
/// It is written with vector types and two instructions by name, since <immintrin.h> takes a second to compile.
template <ShortFormat Format>
struct WidenedLanes {
  using Floats [[gnu::vector_size(32)]] = float;
  using Words [[gnu::vector_size(32)]] = std::uint32_t;
  using Halves [[gnu::vector_size(16)]] = std::uint32_t;
  using Pairs [[gnu::vector_size(32), gnu::aligned(2), gnu::may_alias]] = std::uint32_t;

  static constexpr std::size_t bytes = 32;
  static constexpr std::uint32_t upper_half = 0xFFFF'0000;

  [[gnu::target("avx2"), gnu::always_inline]] static Floats from_halves(Halves halves) noexcept {
    Floats floats;
    asm("vcvtph2ps {%1, %0|%0, %1}" : "=x"(floats) : "x"(halves));
    return floats;
  }

  /// Rounds to nearest even, whatever the rounding mode.
  [[gnu::target("avx2"), gnu::always_inline]] static Halves to_halves(Floats floats) noexcept {
    Halves halves;
    asm("vcvtps2ph {$0, %1, %0|%0, %1, 0}" : "=x"(halves) : "x"(floats));
    return halves;
  }

  [[gnu::target("avx2"), gnu::always_inline]] explicit WidenedLanes(const std::byte* from) noexcept {
    const Words pairs = *reinterpret_cast<const Pairs*>(from);
    if constexpr (Format == ShortFormat::half) {
      first = from_halves(__builtin_shufflevector(pairs, pairs, 0, 1, 2, 3));
      second = from_halves(__builtin_shufflevector(pairs, pairs, 4, 5, 6, 7));
    } else {
      first = reinterpret_cast<Floats>(pairs << 16);
      second = reinterpret_cast<Floats>(pairs & upper_half);
    }
  }

  template <ReductionKind Kind>
  [[gnu::target("avx2"), gnu::always_inline]] void absorb(const std::byte* from) noexcept {
    const WidenedLanes other(from);
    first = Kind == ReductionKind::prod ? first * other.first : first + other.first;
    second = Kind == ReductionKind::prod ? second * other.second : second + other.second;
  }

  [[gnu::target("avx2"), gnu::always_inline]] void divide_by(std::size_t count, float reciprocal) noexcept {
    const bool is_exact = (count & (count - 1)) == 0;
    first = is_exact ? first * reciprocal : first / static_cast<float>(static_cast<int>(count));
    second = is_exact ? second * reciprocal : second / static_cast<float>(static_cast<int>(count));
  }

  /// Whether neither these nor `other` hold an infinity or a NaN. It may also say no for numbers near the largest.
  [[gnu::target("avx2"), gnu::always_inline]] bool are_finite_with(const WidenedLanes& other) const noexcept {
    const auto total = reinterpret_cast<Words>((first + second) + (other.first + other.second));
    const auto is_not_finite = (total & HalfInFloat::infinity) == HalfInFloat::infinity;
    return __builtin_ia32_movmskps256(reinterpret_cast<Floats>(is_not_finite)) == 0;
  }

  [[gnu::target("avx2"), gnu::always_inline]] void narrow(std::byte* to) const noexcept {
    if constexpr (Format == ShortFormat::half) {
      *reinterpret_cast<Pairs*>(to) =
          __builtin_shufflevector(to_halves(first), to_halves(second), 0, 1, 2, 3, 4, 5, 6, 7);
    } else {
      // A NaN that comes of such inputs has nothing in its lower half, so rounding leaves it as it is.
      auto even = reinterpret_cast<Words>(first);
      auto odd = reinterpret_cast<Words>(second);
      even += 0x7FFF + ((even >> 16) & 1);
      odd += 0x7FFF + ((odd >> 16) & 1);
      *reinterpret_cast<Pairs*>(to) = (even >> 16) | (odd & upper_half);
    }
  }

  Floats first;
  Floats second;
};

/// A cache line of every input at a time, in registers.
template <ShortFormat Format, ReductionKind Kind>
[[gnu::target("avx2")]] void fold_short_floats_avx2(std::byte* out, FoldInputs inputs, std::size_t length) noexcept {
  using Lanes = WidenedLanes<Format>;
  constexpr std::size_t line = 2 * Lanes::bytes / sizeof(std::uint16_t);
  const float reciprocal = 1 / static_cast<float>(inputs.size());
  std::size_t start = 0;
  for (; start + line <= length; start += line) {
    const std::size_t offset = start * sizeof(std::uint16_t);
    Lanes low(inputs[0] + offset);
    Lanes high(inputs[0] + offset + Lanes::bytes);
    for (std::size_t input = 1; input < inputs.size(); ++input) {
      low.template absorb<Kind>(inputs[input] + offset);
      high.template absorb<Kind>(inputs[input] + offset + Lanes::bytes);
    }
    if constexpr (Kind == ReductionKind::mean) {
      // Halves cannot add up to more than a float holds.
      if (Format == ShortFormat::bfloat16 && !low.are_finite_with(high)) [[unlikely]] {
        fold_short_floats_portably<Format>(Kind, out, inputs, start, start + line);
        continue;
      }
      low.divide_by(inputs.size(), reciprocal);
      high.divide_by(inputs.size(), reciprocal);
    }
    low.narrow(out + offset);
    high.narrow(out + offset + Lanes::bytes);
  }
  fold_short_floats_portably<Format>(Kind, out, inputs, start, length);
}

#endif

/// A `FoldFunction`.
template <ShortFormat Format, ReductionKind Kind>
void fold_short_floats(std::byte* out, FoldInputs inputs, std::size_t length) noexcept {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("f16c")) {
    return fold_short_floats_avx2<Format, Kind>(out, inputs, length);
  }
#endif
  fold_short_floats_portably<Format>(Kind, out, inputs, 0, length);
}

}  // namespace rankmesh::detail
