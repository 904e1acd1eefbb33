// The arithmetic behind reductions, without a job: 16-bit floats, and exact sums.
#include <doctest/doctest.h>

#include <bit>
#include <cfenv>
#include <cmath>
#include <numeric>

#include <rankmesh/collective/detail/arithmetic/engine_arithmetic.hpp>

#include "collective/exact_reference.hpp"
#include "support/expect.hpp"

namespace {

using rm::BFloat16;
using rm::Half;
using rm::detail::fingerprint;
using rm::detail::ReductionKind;
using rm::detail::short_format_of;

constexpr double infinity = std::numeric_limits<double>::infinity();

static_assert(sizeof(Half) == 2 && std::is_trivial_v<Half> && rm::detail::Flat<BFloat16>);
static_assert(!std::convertible_to<float, Half> && !std::convertible_to<BFloat16, float>);
static_assert(static_cast<float>(Half(0.1F)) == 0x1.998p-4F && static_cast<double>(BFloat16(257)) == 256);
static_assert(fingerprint<Half> != fingerprint<BFloat16> && fingerprint<Half> != fingerprint<std::uint16_t>);
#if defined(__x86_64__)
static_assert(fingerprint<std::vector<Half>> == fingerprint<std::vector<_Float16>>);
#endif
#if defined(__BFLT16_MANT_DIG__)
static_assert(fingerprint<BFloat16> == fingerprint<__bf16>);
#endif

template <class Short>
unsigned bits_of(Short number) {
  return std::bit_cast<std::uint16_t>(number);
}

/// What the definition of the format says, with the first infinity read as if it were finite.
template <class Short>
double value_of(unsigned bits) {
  constexpr int fraction_bits = static_cast<int>(short_format_of<Short>) - 1;
  constexpr int bias = (1 << (14 - fraction_bits)) - 1;
  const int exponent = static_cast<int>(bits >> fraction_bits);
  const unsigned significand = bits % (1U << fraction_bits) + (exponent > 0 ? 1U << fraction_bits : 0);
  return std::ldexp(significand, std::max(exponent, 1) - bias - fraction_bits);
}

template <class Short, class Wide>
void expect_rounding_between(unsigned below) {
  const auto tie = static_cast<Wide>((value_of<Short>(below) + value_of<Short>(below + 1)) / 2);
  expect_equal(bits_of(Short(std::nextafter(tie, Wide{0}))), below);
  expect_equal(bits_of(Short(tie)), below + below % 2);
  expect_equal(bits_of(Short(-tie)), 0x8000 + below + below % 2);
  expect_equal(bits_of(Short(std::nextafter(tie, std::numeric_limits<Wide>::infinity()))), below + 1);
}

template <class Float>
Float summed(const std::vector<Float>& terms) {
  rm::detail::ExactTotal total;
  rm::detail::engine_arithmetic.add_exactly(total, terms);
  Float result = 0;
  rm::detail::engine_arithmetic.round(total, result);
  return result;
}

}  // namespace

TEST_CASE_TEMPLATE("every 16-bit float converts exactly, and all between round to nearest even", Short, Half,
                   BFloat16) {
  const unsigned infinite = bits_of(Short(infinity));
  for (unsigned bits = 0; bits < 0x8000; ++bits) {
    const auto number = std::bit_cast<Short>(static_cast<std::uint16_t>(bits));
    const auto negated = std::bit_cast<Short>(static_cast<std::uint16_t>(bits | 0x8000));
    const auto wide = static_cast<float>(number);
    if (bits > infinite) {
      expect(std::isnan(wide) && bits_of(Short(wide)) > infinite && number != Short(wide), "a NaN stays one");
      continue;
    }
    expect_equal(static_cast<double>(wide), bits < infinite ? value_of<Short>(bits) : infinity);
    expect(static_cast<float>(negated) == -wide && (bits == 0 ? negated == number : negated < number), "signs count");
    expect_equal(bits_of(Short(wide)), bits);
    if (bits < infinite) {
      expect_rounding_between<Short, float>(bits);
      expect_rounding_between<Short, double>(bits);
    }
  }
  CHECK(bits_of(Short(std::bit_cast<float>(0x7F80'0001))) > infinite);
  CHECK(bits_of(Short(1e300)) == infinite);
  CHECK(bits_of(Short(-1e-300)) == 0x8000);
}

TEST_CASE_TEMPLATE("vector instructions fold 16-bit floats to the same bits as the portable loop", Short, Half,
                   BFloat16) {
  constexpr rm::detail::ShortFormat format = short_format_of<Short>;
  constexpr std::size_t count = 0x1'0000 + 7;
  std::vector<std::uint16_t> numbers(2 * count);
  std::iota(numbers.begin(), numbers.end(), std::uint16_t{0});
  const auto from = [&](std::size_t start) { return reinterpret_cast<const std::byte*>(&numbers[start]); };
  const std::array inputs{from(0), from(1), from(0x8321)};
  std::vector<std::uint16_t> fast(count);
  std::vector<std::uint16_t> portable(count);
  for (const ReductionKind kind : {ReductionKind::sum, ReductionKind::prod, ReductionKind::mean}) {
    for (const std::size_t ranks : {2U, 3U}) {
      const rm::detail::FoldInputs used(inputs.data(), ranks);
      rm::detail::engine_arithmetic.short_float_fold(format, kind)(reinterpret_cast<std::byte*>(fast.data()), used,
                                                                   count);
      rm::detail::fold_short_floats_portably<format>(kind, reinterpret_cast<std::byte*>(portable.data()), used, 0,
                                                     count);
      CHECK(std::ranges::equal(fast, portable, [](std::uint16_t left, std::uint16_t right) {
        return left == right || (rm::detail::is_short_nan<format>(left) && rm::detail::is_short_nan<format>(right));
      }));
    }
  }
}

TEST_CASE_TEMPLATE("an exact sum is that of exact arithmetic, whatever the range of its terms", Float, float, double) {
  constexpr int least = std::numeric_limits<Float>::min_exponent - std::numeric_limits<Float>::digits;
  constexpr int most = std::numeric_limits<Float>::max_exponent - 1;
  std::mt19937_64 random(1);
  // The widths lie on both sides of each change of method.
  for (const int width : {0, 49, 50, 51, 52, 153, 154, 155, 156, most - least}) {
    for (const int lowest : {least, (least + most - width) / 2, most - width - 3, most - width}) {
      for (const std::size_t count : {3U, 100U, 2500U}) {
        for (const bool cancelling : {false, true}) {
          const int first = std::max(lowest, least);
          const std::vector<Float> terms = random_terms<Float>(count, first, first + width, cancelling, random);
          REQUIRE_MESSAGE(summed(terms) == reference_sum(terms), count, " terms from 2^", first, ", width ", width);
        }
      }
    }
  }
}

TEST_CASE_TEMPLATE("an exact sum rounds ties to even, and treats zeros, infinities and NaN as IEEE 754 does", Float,
                   float, double) {
  using Limits = std::numeric_limits<Float>;
  constexpr Float half_step = Limits::epsilon() / 2;
  constexpr Float tiny = Limits::denorm_min();
  constexpr Float huge = Limits::max();
  const Float huge_half_step = (huge - std::nextafter(huge, Float{0})) / 2;
  for (const std::size_t length : {4U, 64U, 5000U}) {
    const auto total = [&](std::vector<Float> terms) {
      terms.resize(length, -Float{0});
      return summed(terms);
    };
    CHECK(total({1, half_step}) == 1);
    CHECK(total({1, half_step, tiny}) == 1 + 2 * half_step);
    CHECK(total({-1, -2 * half_step, -half_step}) == -1 - 4 * half_step);
    CHECK(total({huge, huge, -huge}) == huge);
    CHECK(total({huge, tiny, -huge}) == tiny);
    CHECK(total({huge, huge_half_step, -tiny}) == huge);
    CHECK(total({-huge, -huge_half_step}) == -Limits::infinity());
    CHECK(total({Limits::infinity(), -huge, -huge}) == Limits::infinity());
    CHECK(std::isnan(total({Limits::infinity(), -Limits::infinity()})));
    CHECK(std::isnan(total({1, Limits::quiet_NaN()})));
    CHECK(std::signbit(total({})));
    CHECK(!std::signbit(total({-1, 1})));
  }
  CHECK(!std::signbit(summed<Float>({})));

  std::vector<Float> full_bins(10'000, -std::nextafter(Float{2}, Float{0}));
  for (std::size_t index = 0; index < full_bins.size(); index += 500) {
    full_bins[index] = tiny;
  }
  CHECK(summed(full_bins) == reference_sum(full_bins));
}

TEST_CASE("an exact sum ignores the rounding mode, and leaves it as it was") {
  std::mt19937_64 random(2);
  const std::vector<double> terms = random_terms<double>(3000, -20, 20, false, random);
  const double expected = reference_sum(terms);
  std::fesetround(FE_UPWARD);
  const double total = summed(terms);
  const volatile double tiny = 0x1p-80;
  const volatile double above_one = 1 + tiny;
  std::fesetround(FE_TONEAREST);
  CHECK(total == expected);
  CHECK(above_one > 1);
}
