// Means, 16-bit floats, bitwise operators, exclusive scans and exact sums, through every algorithm.
#include <doctest/doctest.h>

#include <complex>
#include <limits>
#include <list>
#include <ranges>

#include "collective/exact_reference.hpp"
#include "support/job.hpp"

namespace {

using rm::BFloat16;
using rm::Half;

constexpr std::size_t sample_period = 251;

/// Their sums are exact in a float, and not in 16 bits.
float sample_number(int rank, std::size_t index) {
  return static_cast<float>((index * 37 + at(rank) * 101) % sample_period + 1) *
         (index % 3 == at(rank % 3) ? 8.0F : 1.0F);
}

template <class Number, class Function>
std::vector<Number> periodic(std::size_t count, Function number_at) {
  std::vector<Number> numbers;
  numbers.reserve(count + sample_period);
  for (std::size_t index = 0; index < sample_period; ++index) {
    numbers.push_back(Number(number_at(index)));
  }
  numbers.resize(count + sample_period);
  for (std::size_t start = sample_period; start < count; start += sample_period) {
    std::copy_n(numbers.data(), sample_period, numbers.data() + start);
  }
  numbers.resize(count);
  return numbers;
}

template <class Number>
std::vector<Number> numbers_of(int rank, std::size_t count) {
  return periodic<Number>(count, [=](std::size_t index) { return sample_number(rank, index); });
}

/// The sum of the first `ranks` ranks' numbers, over `divisor`, rounded once.
template <class Number>
std::vector<Number> quotients(int ranks, int divisor, std::size_t count) {
  return periodic<Number>(count, [=](std::size_t index) {
    double total = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      total += sample_number(rank, index);
    }
    return total / divisor;
  });
}

template <class Range>
void expect_same_bits(const Range& actual, const Range& expected, Where where = Where::current()) {
  const auto text = [](const Range& range) { return rm::detail::text_of(std::as_bytes(std::span(range))); };
  expect(text(actual) == text(expected), concat("all ", expected.size(), " results are right"), where);
}

template <class Number, class Operator>
void check_every_call(Communicator& comm, Operator op, std::size_t count) {
  const int rank = comm.rank();
  const int size = comm.size();
  const auto over = [&](int ranks, std::size_t length) {
    return quotients<Number>(ranks, rm::detail::reduction_kind<Operator> == rm::detail::ReductionKind::mean ? ranks : 1,
                             length);
  };
  const std::vector<Number> mine = numbers_of<Number>(rank, count);
  const std::vector<Number> all = over(size, count);
  std::vector<Number> out(count);
  for (const bool in_place : {false, true}) {
    const auto in = [&]() -> const std::vector<Number>& { return in_place ? out = mine : mine; };
    comm.wait(rm::allreduce_into(comm, in(), out, op));
    expect_same_bits(out, all);
    comm.wait(rm::scan_into(comm, in(), out, op));
    expect_same_bits(out, over(rank + 1, count));
    const int root = in_place ? size - 1 : 0;
    comm.wait(rm::reduce_into(comm, in(), out, op, root));
    if (rank == root) {
      expect_same_bits(out, all);
    }
    const std::size_t part = count / at(size);
    const std::span<Number> own = std::span(out).subspan(part * at(rank), part);
    comm.wait(rm::reduce_scatter_into(comm, std::span(in()).first(part * at(size)), own, op));
    expect_same_bits<std::span<const Number>>(own, std::span(all).subspan(part * at(rank), part));
  }
}

/// Long enough for the vector loops, with a tail.
template <class Number>
void expect_mean(Communicator& comm, Number mine, Number expected, Where where = Where::current()) {
  std::vector<Number> numbers(67, mine);
  comm.wait(rm::allreduce_into(comm, numbers, numbers, rm::mean));
  expect_same_bits(numbers, std::vector(numbers.size(), expected), where);
}

}  // namespace

TEST_CASE("means and 16-bit sums are rounded once, in every call and at every length") {
  for (const int ranks : {1, 2, 3, 7, 8}) {
    run_plain_job(ranks, [](Communicator& world) {
      Communicator reversed = world.wait(world.split(0, -world.rank()));
      for (const std::size_t count : {0U, 1U, 100U, 9000U}) {
        check_every_call<Half>(world, rm::sum, count);
        check_every_call<BFloat16>(reversed, rm::mean, count);
        check_every_call<float>(world, rm::mean, count);
      }
      if (world.size() == 7) {
        check_every_call<Half>(world, rm::sum, 270'001);
      }
    });
  }
}

TEST_CASE("a mean does not overflow on the way, and that of integers is rounded towards zero") {
  for (const int ranks : {3, 8}) {
    run_plain_job(ranks, [](Communicator& comm) {
      constexpr double largest = std::numeric_limits<double>::max();
      constexpr float largest_float = std::numeric_limits<float>::max();
      constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
      const bool is_first = comm.rank() == 0;
      expect_mean(comm, Half(60'000), Half(60'000));
      expect_mean(comm, BFloat16(0x1.FEp127F), BFloat16(0x1.FEp127F));
      expect_mean(comm, largest_float, largest_float);
      expect_mean(comm, -largest, -largest);
      expect_mean(comm, 0x1p-1074, 0x1p-1074);
      expect_mean(comm, comm.rank() < 2 ? largest : -largest * 2, -largest * 2);
      expect_mean(comm, is_first ? lowest + 1 : lowest, lowest + 1);
      expect_mean<std::uint8_t>(comm, is_first ? 254 : 255, 254);
    });
  }
}

TEST_CASE("means and 16-bit floats work on single values, as requests, and inside other sequences") {
  run_plain_job(3, [](Communicator& comm) {
    const int rank = comm.rank();
    const Half mine(rank == 0 ? 2048 : 1);  // 2048 + 1 is 2048 in 16 bits
    rm::Request<Half> total = comm.start(rm::allreduce(comm, mine, rm::sum));
    expect_equal(comm.wait(rm::allreduce(comm, Half(rank - 1), rm::min)), Half(-1));
    expect_equal(comm.wait(total.wait()), Half(2050));
    const Half highest = comm.wait(rm::allreduce(comm, Half(rank == 1 ? -NAN : 1.0F), rm::max));
    expect(std::isnan(static_cast<float>(highest)), "a NaN wins");
    expect_equal(comm.wait(rm::allreduce(comm, Half(rank < 2 ? 1024 : 0x1p-10), rm::prod)), Half(1024));
    expect_equal(comm.wait(rm::exclusive_scan(comm, mine, rm::sum, Half(1))), Half(rank == 0 ? 1 : 2046 + 2 * rank));
    expect_equal(comm.wait(rm::allreduce(comm, std::complex<float>(3, static_cast<float>(rank)), rm::mean)), {3, 1});
#if defined(__x86_64__)
    // The compiler's own type is the same on the wire.
    expect_equal(rank == 1 ? static_cast<float>(comm.wait(rm::allreduce(comm, _Float16{1}, rm::sum)))
                           : static_cast<float>(comm.wait(rm::allreduce(comm, mine, rm::sum))),
                 2050.0F);
#endif

    using Nested = std::list<std::vector<float>>;
    const auto nested = [](float number) { return Nested{{number}, {}, {1, 2 * number}}; };
    const Nested layers = nested(static_cast<float>(rank));
    expect_equal(comm.wait(rm::scan(comm, layers, rm::mean)), nested(static_cast<float>(rank) / 2));
    expect_equal(comm.wait(rm::reduce_scatter(comm, std::vector(3, layers), rm::mean)), nested(1));
    const Nested misshapen = rank == 0 ? Nested{{}, {0}, {1, 0}} : layers;
    expect_error([&] { comm.wait(rm::allreduce(comm, misshapen, rm::mean)); }, Errc::mismatch, "different lengths");
  });
}

TEST_CASE("bitwise operators, and exclusive scans") {
  for (const int ranks : {1, 2, 7}) {
    run_on_world_and_group(ranks, [](Communicator& comm) -> Steps {
      const int rank = comm.rank();
      const unsigned bit = 1U << rank;
      const unsigned all_bits = (1U << comm.size()) - 1;
      expect_equal(co_await rm::allreduce(comm, ~bit, rm::bit_and), ~all_bits);
      expect_equal(co_await rm::scan(comm, std::byte(bit | 1), rm::bit_or), std::byte(2 * bit - 1));
      const std::vector<bool> flags(at(comm.size()), true);
      expect_equal(co_await rm::reduce_scatter(comm, flags, rm::bit_xor), comm.size() % 2 == 1);
      expect_equal(co_await rm::exclusive_scan(comm, at(rank), rm::sum, 100 * rank),
                   at(100 * rank + rank * (rank - 1) / 2));
      const std::string letter(1, static_cast<char>('a' + rank));
      expect_equal(co_await rm::exclusive_scan(comm, letter, rm::sum, ">"), std::string(">abcdefg", at(rank) + 1));

      for (const std::size_t count : {0U, 70U, 20'000U}) {
        const Words first = sample_words(count, -1);
        const Words mine = sample_words(count, rank);
        Words expected = first;
        for (int before = 0; before < rank; ++before) {
          std::ranges::transform(expected, sample_words(count, before), expected.begin(), std::bit_xor());
        }
        expect_equal(co_await rm::exclusive_scan(comm, mine, rm::bit_xor, first), expected);
      }
      const Words one(1);
      const Words two(2);
      co_await expect_error(rm::exclusive_scan(comm, one, rm::bit_xor, two), Errc::invalid_argument,
                            "exclusive_scan: `first`...differ in length");
    });
  }
}

TEST_CASE("an exact sum has the same bits however its terms are spread") {
  std::mt19937_64 random(3);
  const std::vector<double> terms = random_terms<double>(4000, -60, 60, true, random);
  const double expected = reference_sum(terms);
  for (const int ranks : {1, 2, 7}) {
    run_plain_job(ranks, [&](Communicator& comm) {
      const auto edge = [&](int rank) { return terms.size() * at(rank * rank) / at(comm.size() * comm.size()); };
      const std::span<const double> all(terms);
      const std::span<const double> part = all.first(edge(comm.rank() + 1)).subspan(edge(comm.rank()));
      rm::Request<double> started = comm.start(rm::exact_sum(comm, part));
      const bool is_last = comm.rank() + 1 == comm.size();
      expect_equal(comm.wait(rm::exact_sum(comm, all.first(is_last ? all.size() : 0) | std::views::reverse)), expected);
      expect_equal(comm.wait(started.wait()), expected);

      const std::vector<float> infinite{comm.rank() == 0 ? -INFINITY : INFINITY};
      const float total = comm.wait(rm::exact_sum(comm, infinite));
      expect(comm.size() == 1 ? total == -INFINITY : std::isnan(total), "opposite infinities make a NaN");
    });
  }
}

TEST_CASE("ranks that disagree on a mean, a 16-bit type, a scan or an exact sum are told so") {
  run_plain_job(2, [](Communicator& world) {
    const auto disagree = [&](auto first, auto second, std::string_view zero, std::string_view one) {
      const Communicator comm = world.wait(world.split(0));
      const bool is_first = comm.rank() == 0;
      try {
        is_first ? (void)comm.wait(first(comm)) : (void)comm.wait(second(comm));
        comm.wait(rm::barrier(comm));
        fail_check("nothing was thrown");
      } catch (const rm::Error& error) {
        check_error(error, Errc::mismatch, zero, whichever_peer);
        check_error(error, Errc::mismatch, one, whichever_peer);
      }
    };
    std::vector<Half> halves(3);
    std::vector<BFloat16> others(3);
    const std::vector<float> floats(3);
    const std::span<const double> doubles;
    using Comm = const Communicator&;
    const auto sum_halves = [&](Comm comm) { return rm::allreduce_into(comm, halves, halves, rm::sum); };
    const auto mean_halves = [&](Comm comm) { return rm::allreduce_into(comm, halves, halves, rm::mean); };
    disagree(sum_halves, mean_halves, "sum", "mean");
    disagree(
        mean_halves, [&](Comm comm) { return rm::allreduce_into(comm, others, others, rm::mean); }, "11-bit", "8-bit");
    disagree([&](Comm comm) { return rm::exact_sum(comm, floats); },
             [&](Comm comm) { return rm::exact_sum(comm, doubles); }, "float", "double");
    disagree([](Comm comm) { return rm::exclusive_scan(comm, std::size_t{1}, rm::sum, 0); },
             [](Comm comm) { return rm::scan(comm, std::size_t{1}, rm::sum); }, "exclusive_scan", " scan");
  });
}
