// What a rank that fails or finishes still owes the others: its completed sends, its reason, and any mismatch.
#include <doctest/doctest.h>

#include <atomic>
#include <cstdlib>
#include <future>
#include <stdexcept>
#include <thread>

#include <asio/use_future.hpp>

#include "support/job.hpp"
#include "support/shared_page.hpp"
#include "support/thread_ranks.hpp"

namespace {

/// Sends until the link has no more room, and counts the sends that have completed.
Steps fill_link(Communicator& comm, std::atomic<int>& completed) {
  while (true) {
    rm::Request<> send = comm.start(comm.send(1, sample_words(256, completed)));
    if (!send.done()) {
      co_return;
    }
    ++completed;
  }
}

/// Computes until the sender has failed, and a while longer.
Steps receive_late(Communicator& comm, const std::atomic<int>& completed, const std::atomic<bool>& has_thrown,
                   std::string reason) {
  co_await comm.send(0, 0);  // which stays unread, so that closing the socket resets it
  block_until([&] { return has_thrown.load(); });
  std::this_thread::sleep_for(100ms);
  expect(completed > 10, "many sends have completed");
  for (int index = 0; index < completed; ++index) {
    expect_equal(co_await comm.recv<Words>(0), sample_words(256, index));
  }
  co_await expect_error(comm.recv<int>(0, 1), Errc::peer_lost, reason, 0);
}

struct Progress {
  std::atomic<int> completed;
  std::atomic<bool> has_thrown;
  std::atomic<bool> all_came;
};

/// Ranks 0 and 1 each take themselves for the root.
Steps broadcast_from_two_roots(Communicator& comm) {
  int value = comm.rank();
  co_await rm::broadcast(comm, value, comm.rank() == 1 ? 1 : 0);
}

void check_mismatch_fails_job(int ranks, const CoroutineWorker& worker, std::string_view pattern) {
  for (const char* transport : transports_that_report_deaths()) {
    for (int repeat = 0; repeat < 5; ++repeat) {
      CHECK_NOTHROW(expect_error([&] { rm::run_on_local_network(ranks, worker, {.transport = transport}); },
                                 Errc::worker_failed, pattern));
    }
  }
}

}  // namespace

TEST_CASE("what a rank had sent before it threw arrives, and so does the text" * doctest::test_suite("deaths")) {
  for (const char* transport : transports_that_report_deaths()) {
    const SharedPage<Progress> progress;
    const auto worker = [&](Communicator& comm) -> Steps {
      if (comm.rank() == 1) {
        co_await receive_late(comm, progress->completed, progress->has_thrown, "rank 0 failed: out of cheese");
        progress->all_came = true;
        co_return;
      }
      co_await fill_link(comm, progress->completed);
      progress->has_thrown = true;
      throw std::runtime_error("out of cheese");
    };
    const rm::LocalOptions options{.transport = transport, .grace = 60s};
    CHECK_NOTHROW(
        expect_error([&] { rm::run_on_local_network(2, worker, options); }, Errc::worker_failed, "cheese", 0));
    CHECK(progress->all_came);
  }
}

TEST_CASE("the same holds for a program that has connected by itself") {
  Progress progress{};
  on_thread_ranks(2, [&](rm::Bootstrap& bootstrap) {
    asio::io_context io;
    const auto program = [&]() -> Steps {
      Communicator comm = co_await rm::connect(io.get_executor(), rm::TcpTransport(bootstrap));
      if (comm.rank() == 1) {
        co_await receive_late(comm, progress.completed, progress.has_thrown, "rank 0 failed: an exception");
        progress.all_came = true;
        co_return;
      }
      co_await fill_link(comm, progress.completed);
      progress.has_thrown = true;
      throw std::runtime_error("out of cheese");
    };
    std::future<void> outcome = asio::co_spawn(io, program(), asio::use_future);
    io.run();
    if (bootstrap.rank == 1) {
      outcome.get();
    }
  });
  CHECK(progress.all_came);
}

TEST_CASE("a rank that has failed leaves in the end, though its peer never reads") {
  ::setenv("RANKMESH_LINGER", "50ms", 1);  // NOLINT(concurrency-mt-unsafe): there is no other thread
  for (const char* transport : {"shm", "tcp"}) {
    std::atomic<int> completed = 0;
    std::atomic<bool> has_left = false;
    const auto worker = [&](Communicator& comm) -> Steps {
      if (comm.rank() == 0) {
        co_await fill_link(comm, completed);
        throw std::runtime_error("out of cheese");
      }
      block_until([&] { return has_left.load(); });
    };
    on_thread_ranks(2, [&](rm::Bootstrap& bootstrap) {
      try {
        rm::run(rm::TransportChoice(transport).factory()(bootstrap), worker);
      } catch (const std::runtime_error&) {
        has_left = true;
      }
    });
    CHECK(has_left);
  }
  ::unsetenv("RANKMESH_LINGER");  // NOLINT(concurrency-mt-unsafe)
}

TEST_CASE("a last broadcast with two roots fails the job" * doctest::test_suite("deaths")) {
  for (const int ranks : {2, 4}) {
    check_mismatch_fails_job(ranks, broadcast_from_two_roots, "broadcast #1...root...root");
  }
}

TEST_CASE("so does one in a subgroup that is long gone" * doctest::test_suite("deaths")) {
  const auto worker = [](Communicator& world) -> Steps {
    {
      Communicator group = co_await world.split(world.rank() % 2);
      if (world.rank() % 2 == 1) {
        co_await broadcast_from_two_roots(group);
      }
    }
    co_await rm::barrier(world);
  };
  check_mismatch_fails_job(4, worker, "broadcast #1...root...root");
}

TEST_CASE("so do other collectives in which no rank waits" * doctest::test_suite("deaths")) {
  const auto gather_to_each_other = [](Communicator& comm) {
    return without_result(rm::gather(comm, 1, 1 - comm.rank()));
  };
  check_mismatch_fails_job(2, gather_to_each_other, "gather #1...root...root");
}

TEST_CASE("a root may leave after a broadcast that nobody takes part in" * doctest::test_suite("deaths")) {
  const auto worker = [](Communicator& comm) -> Steps {
    int value = 0;
    co_await rm::broadcast(comm, value, 0);
    co_await meet_by_messages(comm);
    if (comm.rank() == 0) {
      co_await rm::broadcast(comm, value, 0);
    }
    co_await meet_by_messages(comm);
  };
  for (const char* transport : transports_that_report_deaths()) {
    CHECK_NOTHROW(rm::run_on_local_network(3, worker, {.transport = transport}));
  }
}
