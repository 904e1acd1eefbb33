// A rank that calls abort() ends a local job, whatever the others are doing.
#include <doctest/doctest.h>

#include <sys/wait.h>

#include <stdexcept>
#include <thread>

#include "support/job.hpp"
#include "util/captured_log.hpp"

namespace {

/// The grace is longer than a test case's deadline, so an abort must not wait for it.
void check_aborts(const PlainWorker& worker, rm::LocalOptions options, int rank, std::string_view pattern) {
  options.grace = 1h;
  const int descriptors = count_descriptors();
  CHECK_NOTHROW(
      expect_error([&] { rm::run_on_local_network(4, worker, options); }, Errc::worker_failed, pattern, rank));
  CHECK(::waitpid(-1, nullptr, WNOHANG) == -1);
  CHECK(count_descriptors() == descriptors);
}

}  // namespace

TEST_CASE("an abort ends the ranks that wait and those that do not, and is never tolerated") {
  for (const bool threads : {false, true}) {
    for (const bool tolerant : {false, true}) {
      for (const int status : {0, 7}) {
        const auto worker = [&](Communicator& comm) {
          comm.wait(rm::barrier(comm));
          if (comm.rank() == 2) {
            comm.abort(status, "the mesh is inside out");
          } else if (comm.rank() == 3) {
            threads ? comm.wait(pause_for(1h)) : std::this_thread::sleep_for(1h);
          } else {
            comm.wait(comm.recv<int>(3));
          }
        };
        const CapturedLog log;
        check_aborts(worker, {.threads = threads, .tolerate_failures = tolerant}, 2,
                     concat("rank 2 aborted the job with status ", status, ": the mesh is inside out"));
        CHECK(log.lines.empty());
      }
    }
  }
}

TEST_CASE("a thread that catches what its abort throws has still ended the job") {
  const auto worker = [](Communicator& comm) {
    if (comm.rank() == 1) {
      CHECK_THROWS_AS(comm.abort(3, ""), rm::Error);
    }
  };
  check_aborts(worker, {.threads = true}, 1, "rank 1 aborted the job with status 3");
}

TEST_CASE("an abort in answer to a failure is the job's verdict, and names the caller's world rank") {
  const auto worker = [](Communicator& world) {
    const Communicator reversed = world.wait(world.split(0, -world.rank()));
    if (world.rank() == 1) {
      world.wait(world.recv<int>(3));
      throw std::runtime_error("out of cheese");
    }
    if (world.rank() == 3) {
      world.wait(world.send(1, 0));
      world.wait(expect_error(world.recv<int>(1), Errc::peer_lost, "out of cheese", 1));
      reversed.abort(9, "no way on");
    }
    std::this_thread::sleep_for(1h);
  };
  check_aborts(worker, {}, 3, "rank 3 aborted the job with status 9: no way on");
}
