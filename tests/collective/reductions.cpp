// allreduce, reduce, scan and reduce_scatter, against the same operator applied serially.
#include <doctest/doctest.h>

#include <cmath>
#include <complex>
#include <limits>
#include <span>
#include <string>

#include "support/crowding.hpp"
#include "support/job.hpp"

namespace {

// Composes maps x -> a * x + b, each packed in one word. That is associative, and does not commute.
std::uint32_t compose(std::uint32_t first, std::uint32_t second) {
  const std::uint32_t factor = (second >> 16) | 1;
  return ((first >> 16) | 1) * factor << 16 | ((first * factor + second) & 0xFFFF);
}

std::string join(const std::string& left, const std::string& right) {
  return left + "," + right;
}

/// A map x -> factor * x + offset, whose product is composition.
struct Affine {
  Affine operator*(const Affine& next) const { return {factor * next.factor, offset * next.factor + next.offset}; }
  bool operator==(const Affine&) const = default;

  std::uint32_t factor = 1;
  std::uint32_t offset = 0;
};

/// Only its score is compared, so the lowest rank wins a tie.
struct Candidate {
  bool operator<(const Candidate& other) const { return score < other.score; }

  int score;
  int rank;
};

/// The composition of the samples of ranks 0 to `last`.
Words composed(std::size_t count, int last, int seed = 0) {
  Words result = sample_words(count, seed);
  for (int rank = 1; rank <= last; ++rank) {
    const Words next = sample_words(count, seed + rank);
    std::transform(result.data(), result.data() + count, next.data(), result.data(), compose);
  }
  return result;
}

Steps check_array_reductions(Communicator& comm, std::size_t bytes, int root) {
  const auto op = rm::elementwise(compose);
  const Words mine = sample_words(words_in(bytes), comm.rank());
  const Words expected = composed(mine.size(), comm.size() - 1);

  const Words everywhere = co_await rm::allreduce(comm, mine, op);
  expect_equal(everywhere, expected);

  Words out(mine.size());
  co_await rm::allreduce_into(comm, mine, out, op);
  expect_equal(out, expected);

  const std::optional<Words> rooted = co_await rm::reduce(comm, mine, op, root);
  expect_equal(rooted, comm.rank() == root ? std::optional(expected) : std::nullopt);

  const Words prefix = co_await rm::scan(comm, mine, op);
  expect_equal(prefix, composed(mine.size(), comm.rank()));
}

}  // namespace

TEST_CASE("short arrays are reduced in rank order, to every root") {
  run_at_every_size([](Communicator& comm) -> Steps {
    const std::size_t one_step = 16 * kibibyte / at(comm.size());
    const std::array<std::size_t, 6> sizes{0, 4, 1040, 1044, one_step, one_step + 4};
    for (std::size_t turn = 0; turn < std::max(sizes.size(), at(comm.size())); ++turn) {
      co_await check_array_reductions(comm, sizes[turn % sizes.size()], static_cast<int>(turn) % comm.size());
    }
  });
}

TEST_CASE("long arrays are reduced in pieces") {
  run_at_every_size([](Communicator& comm) -> Steps {
    co_await check_array_reductions(comm, 64 * kibibyte + 4, comm.size() / 2);
    if (comm.size() == 2 || comm.size() == 3) {
      co_await check_array_reductions(comm, 64 * kibibyte, 0);
      co_await check_array_reductions(comm, 1100 * kibibyte + 4, comm.size() - 1);
    }
  });
}

TEST_CASE("allreduce_into works in place, and refuses ranges that do not suit") {
  run_on_world_and_group(3, [](Communicator& comm) -> Steps {
    const auto op = rm::elementwise(compose);
    Words words(4);
    const std::span<std::uint32_t> all(words);
    co_await expect_error(rm::allreduce_into(comm, all.first(2), all.last(1), op), Errc::truncated,
                          "output has 1 elements, and the input 2");
    co_await expect_error(rm::allreduce_into(comm, all.first(1), all.last(2), op), Errc::invalid_argument,
                          "output has 2 elements");
    co_await expect_error(rm::allreduce_into(comm, all.first(3), all.last(3), op), Errc::invalid_argument, "overlap");
    co_await expect_error(rm::reduce(comm, words, op, 3), Errc::invalid_argument, "reduce: root 3 is out of range");
    for (const std::size_t count : {5U, 70'001U}) {
      words = sample_words(count, comm.rank());
      co_await rm::allreduce_into(comm, words, words, op);
      expect_equal(words, composed(count, comm.size() - 1));
    }
  });
}

TEST_CASE("whole values of any length are combined in rank order") {
  run_at_every_size([](Communicator& comm) -> Steps {
    const auto word = [](int rank) { return std::string(at(rank % 3), static_cast<char>('a' + rank)); };
    std::vector<std::string> prefixes{word(0)};
    for (int rank = 1; rank < comm.size(); ++rank) {
      prefixes.push_back(join(prefixes.back(), word(rank)));
    }
    const std::string mine = word(comm.rank());
    const std::string all = co_await rm::allreduce(comm, mine, join);
    expect_equal(all, prefixes.back());
    const std::string prefix = co_await rm::scan(comm, mine, join);
    expect_equal(prefix, prefixes[at(comm.rank())]);
    for (int root = 0; root < comm.size(); ++root) {
      const std::optional<std::string> rooted = co_await rm::reduce(comm, mine, join, root);
      expect_equal(rooted, comm.rank() == root ? std::optional(all) : std::nullopt);
    }
  });
}

TEST_CASE("reduce_scatter gives each rank its own part, of its own length") {
  run_at_every_size([](Communicator& comm) -> Steps {
    const auto length = [](int rank) { return at(rank % 4 * rank * 30); };
    std::vector<Words> parts(at(comm.size()));
    for (int to = 0; to < comm.size(); ++to) {
      parts[at(to)] = sample_words(length(to), 100 * to + comm.rank());
    }
    const auto op = rm::elementwise(compose);
    const Words mine = co_await rm::reduce_scatter(comm, parts, op);
    expect_equal(mine, composed(length(comm.rank()), comm.size() - 1, 100 * comm.rank()));
  });
}

TEST_CASE("the built-in operators") {
  run_on_world_and_group(4, [](Communicator& comm) -> Steps {
    const double own = comm.rank() + 1;
    const double nan = std::numeric_limits<double>::quiet_NaN();
    expect_equal(co_await rm::allreduce(comm, own, rm::sum), 1 + 2 + 3 + 4);
    expect_equal(co_await rm::allreduce(comm, own, rm::prod), 1 * 2 * 3 * 4);
    expect_equal(co_await rm::allreduce(comm, own, rm::min), 1);
    expect_equal(co_await rm::allreduce(comm, own, rm::max), 4);
    for (int odd = 0; odd < comm.size(); ++odd) {
      const double value = comm.rank() == odd ? nan : own;
      expect(std::isnan(co_await rm::allreduce(comm, value, rm::min)), "min keeps a NaN");
      expect(std::isnan(co_await rm::allreduce(comm, value, rm::max)), "max keeps a NaN");
    }
    expect_equal(co_await rm::allreduce(comm, std::numeric_limits<int>::max(), rm::sum), -4);

    const std::complex<double> unit(0, 1);
    expect_equal(co_await rm::allreduce(comm, unit, rm::prod), 1);

    const std::vector<bool> votes{comm.rank() == 2, false};
    const std::vector<bool> any = co_await rm::allreduce(comm, votes, rm::sum);
    expect_equal(any, {true, false});

    const std::vector<std::vector<int>> nested{{comm.rank(), -comm.rank()}, {}};
    const std::vector<std::vector<int>> largest = co_await rm::allreduce(comm, nested, rm::max);
    expect_equal(largest, {{3, 0}, {}});
  });
}

TEST_CASE("the built-in operators keep rank order for all but numbers") {
  run_at_every_size([](Communicator& comm) -> Steps {
    const auto map_of = [](int rank) { return Affine{3, static_cast<std::uint32_t>(rank * rank)}; };
    const std::string letters = std::string("abcdefghijk").substr(0, at(comm.size()));
    Affine product;
    for (int rank = 0; rank < comm.size(); ++rank) {
      product = product * map_of(rank);
    }
    const std::string letter = letters.substr(at(comm.rank()), 1);
    expect_equal(co_await rm::allreduce(comm, letter, rm::sum), letters);
    expect_equal((co_await rm::reduce(comm, letter, rm::sum, comm.size() - 1)).value_or(letters), letters);
    expect_equal(co_await rm::allreduce(comm, map_of(comm.rank()), rm::prod), product);
    std::vector<Affine> maps(10'000, map_of(comm.rank()));
    co_await rm::allreduce_into(comm, maps, maps, rm::prod);
    expect_equal(maps.back(), product);
    const Candidate own{comm.rank() == 0 ? 1 : 0, comm.rank()};
    expect_equal((co_await rm::allreduce(comm, own, rm::min)).rank, std::min(1, comm.size() - 1));
  });
}

TEST_CASE("hundreds of collectives may be open at once") {
  run_on_world_and_group(3, [](Communicator& comm) -> Steps {
    constexpr int count = 300;
    std::vector<rm::Request<int>> sums;
    sums.reserve(count);
    for (int number = 0; number < count; ++number) {
      sums.push_back(comm.start(rm::allreduce(comm, +number, rm::sum)));
      if (comm.rank() == 0 ? number == 0 : number == count - 1) {
        co_await meet_by_messages(comm);
      }
    }
    for (int number = count - 1; number >= 0; --number) {
      expect_equal(co_await sums[at(number)].wait(), 3 * number);
    }
  });
}

TEST_CASE("elements whose size is not a power of two stay whole") {
  run_on_world_and_group(3, [](Communicator& comm) -> Steps {
    using Point = std::array<int, 3>;
    std::vector<Point> points(30'001, Point{1, comm.rank(), -2});
    co_await rm::allreduce_into(comm, points, points, rm::sum);
    expect_equal(points, std::vector<Point>(points.size(), Point{3, 0 + 1 + 2, -6}));
  });
}

TEST_CASE("the algorithms for ranks that share cores, and for those that do not, give the same bits") {
  for (const int ranks : rank_counts) {
    run_job(ranks, [](Communicator& world) -> Steps {
      const auto bracket = [](const std::string& left, const std::string& right) {
        return concat("(", left, right, ")");
      };
      std::vector<std::string> expressions;
      for (const bool crowded : {false, true}) {
        const Communicator comm = co_await with_crowding(world, crowded);
        expressions.push_back(co_await rm::allreduce(comm, concat(comm.rank(), " "), bracket));

        co_await pause_for(comm.rank() + 1 == comm.size() ? 20ms : 0ms);
        const auto entered = std::chrono::steady_clock::now().time_since_epoch().count();
        co_await rm::barrier(comm);
        const auto left = std::chrono::steady_clock::now().time_since_epoch().count();
        const auto last_entry = co_await rm::allreduce(comm, entered, rm::max);
        expect(left >= last_entry, "no rank left before the last had entered");
      }
      expect_equal(expressions[0], expressions[1]);
    });
  }
}

TEST_CASE("a sum that depends on its order has the same bits on every rank, every time") {
  run_at_every_size([](Communicator& comm) -> Steps {
    for (const std::size_t count : {50U, 16'500U}) {
      std::vector<float> mine;
      mine.reserve(count);
      for (const std::uint32_t word : sample_words(count, comm.rank() * 7919)) {
        mine.push_back(std::ldexp(static_cast<float>(word % 1001) - 500.3F, static_cast<int>(word % 23)));
      }
      const std::vector<float> first = co_await rm::allreduce(comm, mine, rm::sum);
      if (comm.rank() == 0) {
        co_await pause_for(1ms);
      }
      std::vector<float> roots = co_await rm::allreduce(comm, mine, rm::sum);
      co_await rm::broadcast(comm, roots, 0);
      expect_equal(rm::hash64bits(first), rm::hash64bits(roots));
    }
  });
}
