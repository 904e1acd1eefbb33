// Adds an array to an `ExactTotal`, each block in the fastest way that suits it.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <rankmesh/collective/detail/arithmetic/splitting.hpp>
#include <rankmesh/util/bytes.hpp>

namespace rankmesh::detail {

template <std::floating_point Float>
[[gnu::noinline]] void add_one_by_one(ExactTotal& total, std::span<const Float> terms) noexcept {
  for (const Float& term : terms) {
    add_term(total, FloatFields(term));
  }
}

/// Adds up the significands for each sign and exponent apart, which needs no shifting, however widely the terms range.
template <std::floating_point Float>
class ExponentBins {
 public:
  /// With fewer terms, it costs more to clear and empty the bins than they save.
  static constexpr std::size_t fewest_terms = FloatFields<Float>::special_exponent;

  explicit ExponentBins(ExactTotal& total) noexcept : total_(total) {}

  [[gnu::noinline]] void add(std::span<const Float> block) noexcept {
#pragma GCC unroll 2
    for (const Float& number : block) {
      const Fields term(number);
      std::uint64_t& bin = bins_[term.sign_and_exponent()];
      const std::uint64_t significand = term.significand();
      bin += significand;
      if (bin < significand) [[unlikely]] {
        add_bin(term.sign_and_exponent(), bin_bits, 1);
      }
    }
    // One block is too short to fill a bin, so these two are empty unless it has an infinity or a NaN.
    if ((bins_[Fields::special_exponent] | bins_.back()) != 0) {
      bins_[Fields::special_exponent] = bins_.back() = 0;
      for (const Float& number : block) {
        if (const Fields term(number); term.exponent() == Fields::special_exponent) {
          add_term(total_, term);
        }
      }
    }
  }

  void add_to_total() const noexcept {
    for (unsigned index = 0; index < bins_.size(); ++index) {
      if (bins_[index] != 0) {
        add_bin(index, 0, bins_[index]);
      }
    }
  }

 private:
  using Fields = FloatFields<Float>;
  static constexpr unsigned bin_bits = 64;

  void add_bin(unsigned index, unsigned shift, std::uint64_t magnitude) const noexcept {
    add_at(total_, Fields::place_for(index & Fields::special_exponent) + shift, magnitude,
           index > Fields::special_exponent);
  }

  ExactTotal& total_;
  std::array<std::uint64_t, 2 * (std::size_t{Fields::special_exponent} + 1)> bins_{};
};

template <std::floating_point Float>
void add_terms(ExactTotal& total, std::span<const Float> terms) noexcept {
  // A sum is a negative zero only if every term is.
  for (const Float& term : terms) {
    if (FloatFields(term).bits != FloatFields<Float>::sign_bit) {
      total.other_than_negative_zero = 1;
      break;
    }
    total.negative_zero = 1;
  }
  const std::size_t in_blocks = terms.size() - terms.size() % exact_block_unit;
  const Splitter splitter;
  std::optional<ExponentBins<Float>> bins;
  std::size_t next_try = 0;  // where one block ranges too widely for the splitter, the next few probably do
  for (std::size_t start = 0; start < in_blocks; start += longest_exact_block) {
    const std::span<const Float> block = slice(terms.first(in_blocks), start, longest_exact_block);
    if (start >= next_try) {
      if (splitter.try_add(total, block)) {
        continue;
      }
      next_try = start + 8 * longest_exact_block;
    }
    if (terms.size() < ExponentBins<Float>::fewest_terms) {
      add_one_by_one(total, block);
    } else {
      (bins ? *bins : bins.emplace(total)).add(block);
    }
  }
  if (bins) {
    bins->add_to_total();
  }
  add_one_by_one(total, terms.subspan(in_blocks));
  carry(total);
}

}  // namespace rankmesh::detail
