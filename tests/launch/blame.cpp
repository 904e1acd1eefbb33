// Errors and the launcher name the rank at the head of a chain of waits, and an uncertain deadlock is logged once.
#include <doctest/doctest.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "support/job.hpp"
#include "support/long_waits.hpp"
#include "support/shared_page.hpp"

namespace {

constexpr int chain_ranks = 6;
constexpr int chain_head = 4;

/// Each rank waits for the one before it, or in a collective, after the head has done `misbehave`.
void wait_in_chain(Communicator& comm, bool in_collective, const std::function<void()>& misbehave) {
  comm.wait(rm::barrier(comm));
  if (comm.rank() == chain_head) {
    misbehave();
  }
  comm.wait(in_collective ? rm::barrier(comm)
                          : without_result(comm.recv<int>((comm.rank() + chain_ranks - 1) % chain_ranks)));
}

/// Every other rank must get an error that names the head, whether it passes that on or swallows it.
void check_all_blame_head(int signal, const char* launchers_words, std::optional<std::chrono::milliseconds> timeout) {
  for (const char* transport : {"shm", "tcp"}) {
    for (const bool in_collective : {false, true}) {
      const SharedPage<std::atomic<int>> right;
      const auto worker = [&](Communicator& comm) {
        comm.wait(rm::barrier(comm));
        comm.set_timeout(timeout.value_or(std::chrono::milliseconds::max()));
        try {
          wait_in_chain(comm, in_collective, [&] { std::raise(signal); });
        } catch (const rm::Error& error) {
          *right += error.peer() == chain_head && mentions(error.what(), concat("rank ", chain_head)) ? 1 : 0;
          if (comm.rank() % 2 == 1) {
            throw;
          }
        }
      };
      const rm::LocalOptions options{.transport = transport, .grace = 500ms};
      expect_error([&] { rm::run_on_local_network(chain_ranks, worker, options); }, Errc::worker_failed,
                   launchers_words, chain_head);
      CHECK(*right == chain_ranks - 1);
    }
  }
}

}  // namespace

TEST_CASE("every survivor of a kill names the victim") {
  check_all_blame_head(SIGKILL, "rank 4 was killed", std::nullopt);
}

TEST_CASE("every timeout names the rank that is stopped, and so does the launcher") {
  check_all_blame_head(SIGSTOP, "rank 4", 600ms);
}

TEST_CASE("a timeout follows the chain of waits, though no other rank has one") {
  const SharedPage<std::atomic<bool>> timed_out;
  rm::run_on_local_network(4, [&](Communicator& comm) {
    comm.wait(rm::barrier(comm));
    if (comm.rank() == 0) {
      comm.set_timeout(1s);
      expect_error([&] { comm.wait(comm.recv<int>(1)); }, Errc::timeout,
                   "for rank 1, which waits through rank 2 for rank 3, which is stopped or still computing", 3);
      *timed_out = true;
    } else if (comm.rank() == 3) {
      block_until([&] { return timed_out->load(); });
    } else {
      expect_error([&] { comm.wait(comm.recv<int>(comm.rank() + 1)); }, Errc::peer_lost, "has finished");
    }
  });
}

TEST_CASE("a receive from any rank hears of a chain's victim first, and then of each rank that has failed by it") {
  const SharedPage<std::atomic<bool>> has_heard;
  const auto worker = [&](Communicator& comm) {
    comm.wait(rm::barrier(comm));
    if (comm.rank() == 2) {
      std::raise(SIGKILL);
    } else if (comm.rank() == 1) {
      comm.wait(comm.recv<int>(2));
    } else if (comm.rank() == 3) {
      block_until([&] { return has_heard->load(); });
    }
    for (int lost = 2; comm.rank() == 0 && lost > 0; --lost) {
      expect_error([&] { comm.wait(comm.recv_any<int>()); }, Errc::peer_lost, "rank 2 died", lost);
    }
    *has_heard = true;
  };
  CHECK_NOTHROW(rm::run_on_local_network(4, worker, {.tolerate_failures = true}));
}

TEST_CASE("a receive from any rank does not take a slow rank for lost because another has timed out on it") {
  const SharedPage<std::atomic<bool>> has_heard;
  const auto worker = [&](Communicator& comm) {
    comm.wait(rm::barrier(comm));
    if (comm.rank() == 1) {
      comm.set_timeout(50ms);
      comm.wait(comm.recv<int>(2));
    } else if (comm.rank() == 2) {
      block_until([&] { return has_heard->load(); });
      comm.wait(comm.send(0, 7));
    } else {
      expect_error([&] { comm.wait(comm.recv_any<int>()); }, Errc::peer_lost, "rank 1 failed", 1);
      *has_heard = true;
      expect_equal(comm.wait(comm.recv_any<int>()).value, 7);
    }
  };
  CHECK_NOTHROW(rm::run_on_local_network(3, worker, {.tolerate_failures = true}));
}

TEST_CASE("blame passes through an exchange of long messages, and past a listener in the background") {
  const auto worker = [](Communicator& comm) {
    comm.wait(rm::barrier(comm));
    const rm::Request<> listener = comm.start(without_result(comm.recv_any<int>(9)));
    comm.set_timeout(comm.rank() == 1 ? 600ms : 1h);
    const std::vector<char> face(8 * mebibyte);
    if (comm.rank() == 1) {
      comm.wait(comm.recv<int>(2));
    } else if (comm.rank() == 2) {
      comm.wait(rm::wait_all(comm.send(3, face), comm.recv<int>(3)));
    }
    std::this_thread::sleep_for(1h);
  };
  expect_error([&] { rm::run_on_local_network(4, worker, {.grace = 100ms}); }, Errc::worker_failed,
               "rank 3 was stopped", 3);
}

TEST_CASE("a rank that cannot close is part of a deadlock, though it has left some ranks already") {
  for (const int closer : {0, 1, 2}) {
    const auto worker = [closer](Communicator& comm) {
      shorten_long_waits(comm, 20ms);
      const int place = (comm.rank() + 3 - closer) % 3;
      if (place == 0) {
        const rm::Request<> dropped = comm.start(comm.send((closer + 1) % 3, std::vector<char>(mebibyte), 9));
      } else {
        comm.wait(comm.recv<int>((comm.rank() + 2) % 3));
      }
    };
    const rm::LocalOptions options{.mesh = {.buffer_bytes = 0}};
    expect_error([&] { rm::run_on_local_network(3, worker, options); }, Errc::worker_failed, "deadlock...in close");
  }
}

TEST_CASE("a deadlock that is not certain is logged once, with the reason") {
  const SharedPage<std::atomic<int>> warnings;
  rm::run_on_local_network(3, [&](Communicator& comm) {
    shorten_long_waits(comm, 20ms);
    std::string logged;
    rm::set_log_sink([&](rm::LogLevel /*level*/, std::string_view line) {
      logged += line;
      *warnings += mentions(line, "possible deadlock: rank 0 waits for rank 1") ? 1 : 0;
    });
    const auto send_after_warning = [&]() -> Steps {
      while (*warnings == 0) {
        co_await pause_for(10ms);
      }
      co_await pause_for(200ms);
      co_await comm.send(0, 1);
    };
    const rm::Request<> rescue = comm.rank() == 1 ? comm.start(send_after_warning()) : rm::Request<>();
    comm.wait(comm.recv<int>((comm.rank() + 1) % 3));
    if (comm.rank() != 1) {
      comm.wait(comm.send((comm.rank() + 2) % 3, 1));
    }
    rm::set_log_sink({});
    expect(comm.rank() == 0 ? mentions(logged, "rank 2 waits in recv from rank 0...since rank 1 has other Asio work")
                            : logged.empty(),
           logged);
  });
  CHECK(*warnings == 1);
}
