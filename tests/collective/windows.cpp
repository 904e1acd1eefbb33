// Communicators take turns with a rank's window. None may notice, whether it gets an area or not.
#include <doctest/doctest.h>

#include <cmath>

#include <rankmesh/collective/detail/engine_collectives.hpp>

#include "support/job.hpp"

namespace {

constexpr int more_than_have_windows = 40;

bool has_window(const Communicator& comm) {
  return rm::detail::EngineCollectives::of(*rm::detail::Access::group(comm)).has_window();
}

std::vector<float> awkward_floats(std::size_t count, int rank) {
  std::vector<float> floats;
  for (const std::uint32_t word : sample_words(count, rank * 7919)) {
    floats.push_back(std::ldexp(static_cast<float>(word % 1001) - 500.3F, static_cast<int>(word % 23)));
  }
  return floats;
}

asio::awaitable<std::uint64_t> hash_of_results(Communicator& comm) {
  std::vector<std::vector<float>> results;
  for (const std::size_t count : {40U, 5000U}) {
    const std::vector<float> mine = awkward_floats(count, comm.rank());
    results.push_back(co_await rm::allreduce(comm, mine, rm::sum));
    results.push_back(co_await rm::scan(comm, mine, rm::sum));
    const std::optional<std::vector<float>> rooted = co_await rm::reduce(comm, mine, rm::sum, 1);
    results.push_back(rooted.value_or(mine));
    const std::vector<std::vector<float>> parts(at(comm.size()), mine);
    for (std::vector<float>& part : co_await rm::alltoall(comm, parts)) {
      results.push_back(std::move(part));
    }
  }
  co_return rm::hash64bits(results);
}

}  // namespace

TEST_CASE("communicators beyond those that have windows give the same bits, and windows are used again") {
  run_job(5, [](Communicator& world) -> Steps {
    std::vector<Communicator> groups;
    groups.reserve(more_than_have_windows);
    for (int count = 0; count < more_than_have_windows; ++count) {
      groups.push_back(co_await world.split(0));
    }
    expect(has_window(groups.front()) == has_window(world) && !has_window(groups.back()), "the first have the windows");
    const std::uint64_t expected = co_await hash_of_results(world);
    const std::uint64_t first = co_await hash_of_results(groups.front());
    const std::uint64_t last = co_await hash_of_results(groups.back());
    expect(first == expected && last == expected, "all have the same results");
    groups.clear();
    co_await rm::barrier(world);
    const Communicator later = co_await world.split(0);
    expect_equal(has_window(later), has_window(world));
  });
}

TEST_CASE("what a rank has posted stays for a late reader, however many communicators come after") {
  run_job(3, [](Communicator& world) -> Steps {
    const Communicator pair = co_await world.split(world.rank() / 2);
    std::optional<Communicator> first = co_await world.split(0);
    Words value = sample_words(100, world.rank());
    if (world.rank() == 2) {
      co_await world.recv<bool>(0);
    }
    rm::Request<> broadcast = first->start(rm::broadcast(*first, value, 0));
    co_await broadcast.wait();
    first.reset();
    for (int round = 0; round < more_than_have_windows && world.rank() < 2; ++round) {
      const Communicator next = co_await pair.split(0);
      Words other = sample_words(100, 100 + round);
      co_await rm::broadcast(next, other, 0);
      expect_equal(other, sample_words(100, 100 + round));
    }
    if (world.rank() == 0) {
      co_await world.send(2, true);
    }
    expect_equal(value, sample_words(100, 0));
  });
}

TEST_CASE("a rank never takes a later communicator's post for that of one that its peer has destroyed") {
  run_job(2, [](Communicator& world) -> Steps {
    std::optional<Communicator> abandoned = co_await world.split(0);
    abandoned->set_timeout(200ms);
    if (world.rank() == 0) {
      abandoned.reset();
    }
    const Communicator later = co_await world.split(0);
    int value = world.rank() + 7;
    co_await rm::broadcast(later, value, 0);
    if (world.rank() == 1) {
      const bool is_found_at_once = has_window(*abandoned);
      co_await expect_error(rm::broadcast(*abandoned, value, 0), is_found_at_once ? Errc::cancelled : Errc::timeout,
                            is_found_at_once ? "rank 0 has destroyed the communicator" : "rank 0", 0);
    }
    co_await rm::barrier(world);
  });
}
