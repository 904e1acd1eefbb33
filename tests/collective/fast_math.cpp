// Built with -O2 -ffast-math, which also has the processor flush subnormal numbers to zero. Exact sums must stay exact.
#include <bit>
#include <cstdio>
#include <vector>

#include <rankmesh/collective/detail/arithmetic/exact_addition.hpp>

int main() {
  // Terms are made of bits. Each but the last has its opposite, in two parts, in other blocks.
  constexpr std::uint64_t sign = std::uint64_t{1} << 63;
  constexpr std::size_t count = 3000;
  for (const std::uint64_t lowest : {0U, 1000U}) {
    for (const std::uint64_t width : {1U, 40U, 140U, 900U}) {
      std::vector<double> terms(3 * count + 8);
      std::uint64_t state = width;
      for (std::size_t index = 0; index < count; ++index) {
        state = rankmesh::detail::mix_bits(state, index);
        const std::uint64_t exponent = lowest + state % width;
        const std::uint64_t bits = exponent << 52 | (state >> 13) << 1;
        terms[index] = std::bit_cast<double>(bits);
        const std::uint64_t halved = exponent > 1 ? bits - (std::uint64_t{1} << 52) : bits / 2;
        terms[count + index] = terms[3 * count - 1 - index] = std::bit_cast<double>(halved | sign);
      }
      const std::uint64_t expected = lowest << 52 | 12'345;
      terms.back() = std::bit_cast<double>(expected);
      rankmesh::detail::ExactTotal total;
      rankmesh::detail::add_terms<double>(total, terms);
      if (rankmesh::detail::round_to_bits<double>(total) != expected) {
        std::printf("wrong for %d exponents from %d\n", static_cast<int>(width), static_cast<int>(lowest));
        return 1;
      }
    }
  }
}
