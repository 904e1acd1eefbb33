// Adds up a block of numbers of similar size exactly, with vector instructions.
//
// To add a much larger constant to a number rounds it to a multiple of the constant's last bit. The sum's bits then
// count those multiples, as an integer, and what was rounded off can be recovered exactly, and split again with a
// smaller constant. Each such level takes 52 binary places, so a few use up a block whose exponents lie close together.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

#include <rankmesh/collective/detail/arithmetic/long_accumulator.hpp>

namespace rankmesh::detail {

/// A block stays in the first-level cache, and the integers that its terms give cannot add up to 2^63.
inline constexpr std::size_t longest_exact_block = 1024;
/// A block's length is a multiple of this.
inline constexpr std::size_t exact_block_unit = 4;

#if defined(__x86_64__)

class Splitter {
 public:
  /// While it lives, the processor rounds to nearest and keeps subnormal numbers, whatever the program has asked for.
  Splitter() noexcept { __builtin_ia32_ldmxcsr(default_control); }
  Splitter(const Splitter&) = delete;
  ~Splitter() { __builtin_ia32_ldmxcsr(program_control_); }

  /// False, with nothing added, unless the block and the processor suit the method.
  template <std::floating_point Float>
  bool try_add(ExactTotal& total, std::span<const Float> block) const noexcept {
    if (!__builtin_cpu_supports("avx2")) {
      return false;
    }
    const Exponents exponents = exponents_of(block.data(), block.size());
    // The first constant must be four times as large as any term, and stay finite when one is added to it.
    const int first = exponents.highest + 2;
    if (first + 1 >= static_cast<int>(Fields::special_exponent) || first - 3 * level_bits > exponents.lowest) {
      return false;
    }
    if (first - level_bits <= exponents.lowest) {
      split<2>(total, block.data(), block.size(), first);
    } else {
      split<4>(total, block.data(), block.size(), first);
    }
    return true;
  }

 private:
  using Fields = FloatFields<double>;
  using Doubles [[gnu::vector_size(32)]] = double;
  using Longs [[gnu::vector_size(32)]] = std::uint64_t;
  using Words [[gnu::vector_size(32)]] = std::uint32_t;

  static constexpr std::size_t lanes = exact_block_unit;
  static constexpr int level_bits = Fields::fraction_bits;
  static constexpr unsigned default_control = 0x1F80;

  /// Biased, as those of doubles. `lowest` leaves zeros out, and may be one too low.
  struct Exponents {
    int lowest;
    int highest;
  };

  template <std::floating_point Float>
  [[gnu::target("avx2"), gnu::always_inline]] static Doubles load(const Float* from) noexcept {
    return Doubles{from[0], from[1], from[2], from[3]};
  }

  /// Hides where a value came from, so that -ffast-math cannot simplify the splitting away.
  [[gnu::target("avx2"), gnu::always_inline]] static Doubles as_written(Doubles value) noexcept {
    asm("" : "+x"(value));
    return value;
  }

  /// AVX2 has a minimum and a maximum only of 32-bit words, but the upper word of a double holds all its exponent.
  template <std::floating_point Float>
  [[gnu::target("avx2"), gnu::noinline]] static Exponents exponents_of(const Float* terms, std::size_t count) noexcept {
    Words highest{};
    Words lowest = ~highest;
#pragma GCC unroll 2
    for (std::size_t index = 0; index < count; index += lanes) {
      const Longs magnitudes = reinterpret_cast<Longs>(load(terms + index)) & ~Fields::sign_bit;
      const auto words = reinterpret_cast<Words>(magnitudes);
      const auto zeros_last = reinterpret_cast<Words>(magnitudes - 1);
      highest = words > highest ? words : highest;
      lowest = zeros_last < lowest ? zeros_last : lowest;
    }
    constexpr unsigned shift = Fields::fraction_bits - 32;
    return {
        static_cast<int>(std::min(std::min(+lowest[1], +lowest[3]), std::min(+lowest[5], +lowest[7])) >> shift),
        static_cast<int>(std::max(std::max(+highest[1], +highest[3]), std::max(+highest[5], +highest[7])) >> shift)};
  }

  /// `first` is the biased exponent of the largest constant.
  template <std::size_t Levels, std::floating_point Float>
  [[gnu::target("avx2"), gnu::noinline]] static void split(ExactTotal& total, const Float* terms, std::size_t count,
                                                           int first) noexcept {
    std::array<std::uint64_t, Levels> constants;
    for (int exponent = first; std::uint64_t& constant : constants) {
      constant = static_cast<unsigned>(std::max(exponent, 1)) * Fields::implicit_bit + Fields::implicit_bit / 2;
      exponent -= level_bits;
    }
    Longs sums[Levels]{};
#pragma GCC unroll 2
    for (std::size_t index = 0; index < count; index += lanes) {
      Doubles rest = load(terms + index);
#pragma GCC unroll 4
      for (std::size_t level = 0; level < Levels; ++level) {
        const auto constant = std::bit_cast<double>(constants[level]);
        const Doubles rounded = as_written(rest + constant);
        sums[level] += reinterpret_cast<Longs>(rounded);
        rest = as_written(rest - as_written(rounded - constant));
      }
    }
#pragma GCC unroll 4
    for (std::size_t level = 0; level < Levels; ++level) {
      const Longs bits = sums[level];
      const std::uint64_t units = bits[0] + bits[1] + bits[2] + bits[3] - count * constants[level];
      const bool is_negative = units >= Fields::sign_bit;
      const auto exponent = static_cast<unsigned>(constants[level] >> Fields::fraction_bits);
      add_at(total, Fields::place_for(exponent), is_negative ? -units : units, is_negative);
    }
  }

  unsigned program_control_ = __builtin_ia32_stmxcsr();
};

#else

class Splitter {
 public:
  template <std::floating_point Float>
  bool try_add(ExactTotal& /*total*/, std::span<const Float> /*block*/) const noexcept {
    return false;
  }
};

#endif

}  // namespace rankmesh::detail
