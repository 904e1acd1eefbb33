// A local job with `min_ranks` goes on while that many ranks have not failed, whichever they are.
#include <doctest/doctest.h>

#include <atomic>
#include <csignal>
#include <stdexcept>
#include <vector>

#include "support/job.hpp"
#include "support/shared_page.hpp"

namespace {

/// Of four ranks, the `victims` fail one after the other, and the rest give their numbers plus one.
std::vector<int> lose_in_turn(const std::vector<int>& victims, const rm::LocalOptions& options) {
  constexpr int ranks = 4;
  const SharedPage<std::atomic<int>> started;
  const auto worker = [&](Communicator& comm) {
    ++*started;
    block_until([&] { return *started == ranks; });
    for (const int victim : victims) {
      if (victim != comm.rank()) {
        expect_error([&] { comm.wait(comm.recv<int>(victim)); }, Errc::peer_lost, "rank");
      } else if (options.threads) {
        throw std::runtime_error("out of luck");
      } else {
        std::raise(SIGKILL);
      }
    }
    return comm.rank() + 1;
  };
  return rm::run_on_local_network(ranks, worker, options);
}

}  // namespace

TEST_CASE("min_ranks lets a job outlive any ranks, and gives a default value for each") {
  CHECK(lose_in_turn({0, 2}, {.transport = "shm", .min_ranks = 2}) == std::vector{0, 2, 0, 4});
  CHECK(lose_in_turn({1, 0, 3}, {.transport = "tcp", .min_ranks = 1}) == std::vector{0, 0, 3, 0});
  CHECK(lose_in_turn({0}, {.threads = true, .min_ranks = 3}) == std::vector{0, 2, 3, 4});
}

TEST_CASE("one loss more than min_ranks allows ends the job") {
  // The launcher may hear of two failures in either order.
  CHECK_NOTHROW(expect_error([] { lose_in_turn({2, 0}, {.threads = true, .min_ranks = 3}); }, Errc::worker_failed,
                             "threw: out of luck; the job needs 3 ranks, and had already lost rank "));
  CHECK_NOTHROW(expect_error([] { lose_in_turn({0, 1, 2, 3}, {.min_ranks = 1}); }, Errc::worker_failed,
                             "was killed by signal 9...the job needs 1 rank, and had already lost ranks"));
  CHECK_NOTHROW(expect_error([] { lose_in_turn({1}, {.min_ranks = 4}); }, Errc::worker_failed, "rank 1 was killed", 1));
}

TEST_CASE("with tolerate_failures too, a job needs both rank 0 and min_ranks") {
  const rm::LocalOptions both{.tolerate_failures = true, .min_ranks = 3};
  CHECK(lose_in_turn({2}, both) == std::vector{1, 2, 0, 4});
  CHECK_NOTHROW(expect_error([&] { lose_in_turn({0}, both); }, Errc::worker_failed, "rank 0 was killed", 0));
  CHECK_NOTHROW(expect_error([&] { lose_in_turn({1, 2}, both); }, Errc::worker_failed, "the job needs 3 ranks"));
}

TEST_CASE("min_ranks covers neither start-up nor an abort") {
  const auto without_rank_0 = [](rm::Bootstrap& bootstrap) {
    expect(bootstrap.rank != 0, "rank 0 starts");
    return rm::ShmTransport(bootstrap);
  };
  CHECK_NOTHROW(expect_error([&] { lose_in_turn({}, {.transport = without_rank_0, .min_ranks = 1}); },
                             Errc::worker_failed, "rank 0 threw...rank 0 starts", 0));
  const PlainWorker give_up = [](Communicator& comm) {
    if (comm.rank() == 1) {
      comm.abort(5, "enough");
    }
  };
  CHECK_NOTHROW(expect_error([&] { rm::run_on_local_network(2, give_up, {.min_ranks = 1}); }, Errc::worker_failed,
                             "rank 1 aborted the job with status 5", 1));
}

TEST_CASE("a bad min_ranks is refused") {
  for (const int count : {-1, 0, 5}) {
    CHECK_NOTHROW(expect_error([&] { lose_in_turn({}, {.min_ranks = count}); }, Errc::invalid_argument,
                               concat("min_ranks is ", count, "; it must be from 1 to the number of ranks...4")));
  }
}
