// The engine's side of `Arithmetic`.
#pragma once

#include <bit>
#include <span>

#include <rankmesh/collective/detail/arithmetic/exact_addition.hpp>
#include <rankmesh/collective/detail/arithmetic/short_float_folds.hpp>
#include <rankmesh/collective/detail/boundary/arithmetic.hpp>

namespace rankmesh::detail {

class EngineArithmetic final : public Arithmetic {
 public:
  FoldFunction short_float_fold(ShortFormat format, ReductionKind kind) const noexcept override {
    return format == ShortFormat::half ? fold_for<ShortFormat::half>(kind) : fold_for<ShortFormat::bfloat16>(kind);
  }

  void add_exactly(ExactTotal& total, std::span<const float> terms) const noexcept override { add_terms(total, terms); }

  void add_exactly(ExactTotal& total, std::span<const double> terms) const noexcept override {
    add_terms(total, terms);
  }

  void round(const ExactTotal& total, float& result) const noexcept override {
    result = std::bit_cast<float>(round_to_bits<float>(total));
  }

  void round(const ExactTotal& total, double& result) const noexcept override {
    result = std::bit_cast<double>(round_to_bits<double>(total));
  }

 private:
  template <ShortFormat Format>
  static FoldFunction fold_for(ReductionKind kind) noexcept {
    switch (kind) {
      case ReductionKind::sum:
        return fold_short_floats<Format, ReductionKind::sum>;
      case ReductionKind::prod:
        return fold_short_floats<Format, ReductionKind::prod>;
      default:
        return fold_short_floats<Format, ReductionKind::mean>;
    }
  }
};

inline constexpr EngineArithmetic engine_arithmetic{};

}  // namespace rankmesh::detail
