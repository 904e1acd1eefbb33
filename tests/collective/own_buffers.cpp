// The collectives that end in _into, against those that give their results by value.
#include <doctest/doctest.h>

#include <array>
#include <numeric>
#include <span>

#include "support/job.hpp"

namespace {

// On each side of a window's slot, of a bundle's longest part, and of the longest that is posted.
constexpr std::array<std::size_t, 7> part_lengths{0, 1, 260, 261, 1025, 8191, 8192};

/// Associative, and does not commute.
std::uint32_t chain(std::uint32_t first, std::uint32_t second) {
  const std::uint32_t factor = (second >> 16) | 1;
  return ((first >> 16) | 1) * factor << 16 | ((first * factor + second) & 0xFFFF);
}

Words joined(const std::vector<Words>& parts) {
  Words whole;
  for (const Words& part : parts) {
    whole.insert(whole.end(), part.begin(), part.end());
  }
  return whole;
}

std::span<std::uint32_t> own_part(Words& whole, const Communicator& comm) {
  const std::size_t length = whole.size() / at(comm.size());
  return std::span(whole).subspan(at(comm.rank()) * length, length);
}

std::vector<Words> equal_parts(const Communicator& comm, std::size_t length, int from) {
  std::vector<Words> parts(at(comm.size()));
  for (int to = 0; to < comm.size(); ++to) {
    parts[at(to)] = sample_words(length, 20 * from + to);
  }
  return parts;
}

Steps check_gather_and_scatter(Communicator& comm, std::size_t length, int root) {
  const bool is_root = comm.rank() == root;
  const std::vector<Words> parts = equal_parts(comm, length, root);
  const Words whole = is_root ? joined(parts) : Words();
  Words mine(length);
  co_await rm::scatter_into(comm, whole, mine, root);
  expect_equal(mine, parts[at(comm.rank())]);
  Words gathered(whole.size());
  co_await rm::gather_into(comm, mine, gathered, root);
  expect_equal(gathered, whole);

  const std::span<std::uint32_t> in_place = is_root ? own_part(gathered, comm) : std::span(mine);
  co_await rm::scatter_into(comm, gathered, in_place, root);
  co_await rm::gather_into(comm, in_place, gathered, root);
  expect_equal(gathered, whole);
}

Steps check_reductions(Communicator& comm, std::size_t length, int root) {
  const auto op = rm::elementwise(chain);
  const Words mine = sample_words(length, comm.rank());
  const Words total = co_await rm::allreduce(comm, mine, op);
  const Words untouched(3, 7);
  Words out = comm.rank() == root ? Words(length) : untouched;
  co_await rm::reduce_into(comm, mine, out, op, root);
  expect_equal(out, comm.rank() == root ? total : untouched);
  out = mine;
  co_await rm::reduce_into(comm, out, out, op, root);
  expect_equal(out, comm.rank() == root ? total : mine);

  const Words prefix = co_await rm::scan(comm, Words(mine), op);
  co_await rm::scan_into(comm, mine, out, op);
  expect_equal(out, prefix);
  out = mine;
  co_await rm::scan_into(comm, out, out, op);
  expect_equal(out, prefix);

  const std::vector<Words> parts = equal_parts(comm, length, comm.rank());
  const Words share = co_await rm::reduce_scatter(comm, parts, op);
  Words whole = joined(parts);
  co_await rm::reduce_scatter_into(comm, whole, out, op);
  expect_equal(out, share);
  co_await rm::reduce_scatter_into(comm, whole, own_part(whole, comm), op);
  expect(std::ranges::equal(own_part(whole, comm), share), "the result has replaced this rank's own part");
}

std::size_t uneven_length(int from, int to) {
  return part_lengths[at(3 * from + to + 5) % part_lengths.size()];
}

}  // namespace

TEST_CASE("gather_into and scatter_into move equal parts, in place or not") {
  run_at_every_size([](Communicator& comm) -> Steps {
    for (int turn = 0; const std::size_t length : part_lengths) {
      co_await check_gather_and_scatter(comm, length, turn++ % comm.size());
    }
  });
}

TEST_CASE("reduce_into, scan_into and reduce_scatter_into keep rank order, in place or not") {
  run_at_every_size([](Communicator& comm) -> Steps {
    for (int turn = 0; const std::size_t length : std::array<std::size_t, 4>{0, 1, 261, 2100}) {
      co_await check_reductions(comm, length, turn++ % comm.size());
    }
    if (comm.size() <= 4) {
      co_await check_reductions(comm, 66'000, comm.size() - 1);
    }
  });
}

TEST_CASE("alltoall_into and allgather_into take a count for each rank") {
  run_at_every_size([](Communicator& comm) -> Steps {
    std::vector<int> in_counts;
    std::vector<std::size_t> out_counts;
    std::vector<Words> sent;
    std::vector<Words> received;
    for (int peer = 0; peer < comm.size(); ++peer) {
      sent.push_back(sample_words(uneven_length(comm.rank(), peer), 20 * comm.rank() + peer));
      received.push_back(sample_words(uneven_length(peer, comm.rank()), 20 * peer + comm.rank()));
      in_counts.push_back(static_cast<int>(sent.back().size()));
      out_counts.push_back(received.back().size());
    }
    const Words in = joined(sent);
    Words out(joined(received).size());
    co_await rm::alltoall_into(comm, in, in_counts, out, out_counts);
    expect_equal(out, joined(received));

    for (const std::size_t divisor : {1U, 100U}) {
      for (int peer = 0; peer < comm.size(); ++peer) {
        received[at(peer)] = sample_words(uneven_length(peer, 0) / divisor, peer);
        out_counts[at(peer)] = received[at(peer)].size();
      }
      out.assign(joined(received).size(), 0);
      co_await rm::allgather_into(comm, received[at(comm.rank())], out, out_counts);
      expect_equal(out, joined(received));
      const std::size_t before = std::reduce(out_counts.begin(), out_counts.begin() + comm.rank());
      co_await rm::allgather_into(comm, std::span(out).subspan(before, out_counts[at(comm.rank())]), out, out_counts);
      expect_equal(out, joined(received));
    }
  });
}

TEST_CASE("buffers and counts that do not suit are refused, and harm nothing") {
  run_job(2, [](Communicator& comm) -> Steps {
    Words two(2);
    Words three(3);
    Words four(4);
    const int own = comm.rank();
    co_await expect_error(rm::gather_into(comm, two, three, own), Errc::truncated,
                          "gather_into: ...3 elements...needs 4");
    co_await expect_error(rm::gather_into(comm, two, four, 2), Errc::invalid_argument, "root 2 is out of range");
    co_await expect_error(rm::scatter_into(comm, three, two, own), Errc::invalid_argument, "3 elements do not divide");
    co_await expect_error(rm::reduce_into(comm, three, two, rm::sum, own), Errc::truncated, "reduce_into: the output");
    co_await expect_error(rm::scan_into(comm, two, three, rm::sum), Errc::invalid_argument, "scan_into: the output");
    co_await expect_error(rm::reduce_scatter_into(comm, four, three, rm::sum), Errc::invalid_argument, "needs 2");
    co_await expect_error(rm::reduce_scatter_into(comm, four, std::span(four).subspan(1, 2), rm::sum),
                          Errc::invalid_argument, "overlap");
    const std::array even{2, 2};
    const std::array negative{5, -1};
    const std::array lone{4};
    co_await expect_error(rm::allgather_into(comm, two, three, even), Errc::truncated, "has 3...counts adds up to 4");
    co_await expect_error(rm::allgather_into(comm, three, four, even), Errc::invalid_argument, "has 3...] is 2");
    co_await expect_error(rm::allgather_into(comm, two, four, negative), Errc::invalid_argument, "counts[1] is -1");
    co_await expect_error(rm::alltoall_into(comm, four, lone, four, even), Errc::invalid_argument,
                          "in_counts has 1 values for 2 ranks");
    co_await expect_error(rm::alltoall_into(comm, four, even, four, even), Errc::invalid_argument, "overlap");
    co_await rm::barrier(comm);
  });
}

TEST_CASE("a part that is not as long as its count names its sender") {
  for (const std::size_t length : {5U, 50'000U}) {
    run_on_world_and_group(2, [length](Communicator& comm) -> Steps {
      const std::array in_counts{length, length};
      std::array out_counts = in_counts;
      --out_counts[at(1 - comm.rank())];
      const Words in(2 * length);
      Words out(2 * length - 1);
      co_await expect_error(rm::alltoall_into(comm, in, in_counts, out, out_counts), Errc::mismatch,
                            concat("sent ", length, " x uint32, but the count for it is ", length - 1));
    });
  }
}
