// Ranks that wait for each other: when they throw, when they only warn, and what they say.
#include <doctest/doctest.h>

#include <sys/timerfd.h>

#include <asio/experimental/awaitable_operators.hpp>
#include <thread>

#include "support/job.hpp"
#include "support/long_waits.hpp"

namespace {

constexpr auto wait_period = 30ms;
constexpr auto many_periods = 10 * wait_period;
/// A rank outside the cycle is only told if it answers within a quarter of the period, which takes a turn on a core.
constexpr auto period_with_bystanders = 500ms;

void run_watched(int ranks, const CoroutineWorker& worker, const rm::MeshOptions& options = {},
                 std::chrono::milliseconds period = wait_period) {
  run_job(
      ranks,
      [&](Communicator& comm) {
        shorten_long_waits(comm, period);
        return worker(comm);
      },
      options);
}

/// Rank 0 waits for rank 1, which waits for it in turn, until `rescue` on rank 0 has sent what rank 1 wants.
void check_rescued(const std::function<void(Communicator&)>& rescue) {
  run_plain_job(2, [&](Communicator& comm) {
    shorten_long_waits(comm, wait_period);
    if (comm.rank() == 0) {
      rescue(comm);
    } else {
      comm.wait(comm.send(0, comm.wait(comm.recv<int>(0))));
    }
  });
}

Steps send_later(Communicator& comm) {
  co_await pause_for(many_periods);
  co_await comm.send(1, 5);
}

}  // namespace

TEST_CASE("ranks that each receive from the other are told so, and can go on") {
  run_watched(2, [](Communicator& comm) -> Steps {
    const int other = 1 - comm.rank();
    asio::awaitable<int> receive = comm.recv<int>(other);
    const std::string site = concat(" at deadlocks.cpp:", __LINE__ - 1);
    const std::string text =
        concat("deadlock: rank 0 waits for rank 1, which waits for rank 0...", "\n  rank 0 waits in recv from rank 1",
               site, "\n  rank 1 waits in recv from rank 0", site);
    co_await expect_error(std::move(receive), Errc::deadlock, text, other);
    expect_equal(co_await comm.sendrecv<int>(other, comm.rank(), other), other);
  });
}

TEST_CASE("a deadlock shows the messages that nearly match") {
  run_watched(2, [](Communicator& comm) -> Steps {
    const Communicator copy = co_await comm.split(0);
    if (comm.rank() == 1) {
      co_await comm.send(0, 1.5, 6);
      co_await copy.send(0, 1.5, 5);
      co_await copy.send(0, 1.5, 7);
    }
    for (const char* miss : {"with tag 6: double", "with tag 5 on another communicator: double"}) {
      co_await expect_error(
          comm.recv<double>(1 - comm.rank(), 5), Errc::deadlock,
          concat("rank 0 waits in recv from rank 1, tag 5...but has a message queued from rank 1 ", miss));
    }
  });
}

TEST_CASE("every kind of wait can be part of a deadlock") {
  using namespace asio::experimental::awaitable_operators;
  const auto worker = [](Communicator& world) -> Steps {
    const Communicator pair = co_await world.split(world.rank() == 0 || world.rank() == 6 ? 0 : 1, -world.rank());
    std::vector<rm::Request<int>> requests;
    Steps waiting;
    if (world.rank() == 0) {
      waiting = rm::barrier(pair);
    } else if (world.rank() == 1) {
      waiting = without_result(world.recv_any<int>());
    } else if (world.rank() <= 3) {
      requests.push_back(world.start(world.recv<int>(0)));
      requests.push_back(world.start(world.recv<int>(1)));
      waiting = world.rank() == 2 ? without_result(rm::wait_any(requests)) : without_result(rm::wait_all(requests));
    } else if (world.rank() == 4) {
      waiting = without_result(world.probe({.source = 2, .tag = 1}));
    } else if (world.rank() == 5) {
      waiting = without_result(world.recv<int>(4) && world.send(3, 1, 9));
    } else {
      waiting = without_result(world.recv<int>(5));
    }
    co_await expect_error(std::move(waiting), Errc::deadlock, "rank 0 waits for rank 6 in barrier #1");
  };
  run_watched(7, worker, {}, period_with_bystanders);
}

TEST_CASE("ranks that each send more than the other will buffer are deadlocked") {
  const auto worker = [](Communicator& comm) -> Steps {
    const std::vector<char> bulk(mebibyte);
    co_await expect_error(comm.send(1 - comm.rank(), bulk), Errc::deadlock, "rank 1 waits in send to rank 0");
  };
  run_watched(2, worker, {.buffer_bytes = 0});
}

TEST_CASE("a wait for an operation and a coroutine at once throws too") {
  run_watched(2, [](Communicator& comm) -> Steps {
    const int other = 1 - comm.rank();
    co_await expect_error(rm::wait_all(comm.recv<int>(other), without_result(comm.recv<int>(other, 1))), Errc::deadlock,
                          "wait_all: deadlock", other);
  });
}

TEST_CASE("a rank can be deadlocked by itself, in a plain worker too") {
  run_plain_job(1, [](Communicator& comm) {
    shorten_long_waits(comm, wait_period);
    expect_error([&] { comm.wait(comm.recv<int>(0)); }, Errc::deadlock, "rank 0 waits for itself", 0);
  });
}

TEST_CASE("ranks that wait alike are put together") {
  const auto worker = [](Communicator& comm) -> Steps {
    Steps waiting =
        comm.rank() == 4 ? without_result(comm.recv<int>(0)) : without_result(comm.recv<int>(4, comm.rank()));
    co_await expect_error(std::move(waiting), Errc::deadlock,
                          "rank 0 waits in...rank 4 waits in...ranks 1, 2, 3, 5-10 wait alike: rank 1 waits in recv");
  };
  run_watched(most_ranks, worker, {}, period_with_bystanders);
}

TEST_CASE("a deadlock is found beside ranks that are busy, whatever else its ranks await from those") {
  run_watched(4, [](Communicator& comm) -> Steps {
    constexpr rm::Tag enough = 1;
    if (comm.rank() < 2) {
      const rm::Request<> never_awaited = comm.start(comm.recv_any<int>(2));
      co_await expect_error(rm::wait_all(comm.recv<int>(1 - comm.rank()), comm.recv<int>(2)), Errc::deadlock,
                            "deadlock");
      co_await comm.send(2, true, enough);
    }
    for (int heard = 0; comm.rank() >= 2 && heard < 2;) {
      if (comm.rank() == 2) {
        heard += (co_await comm.recv_any_for<bool>(2ms, enough)) ? 1 : 0;
        co_await comm.send(3, heard);
      } else {
        heard = co_await comm.recv<int>(2);
      }
    }
  });
}

TEST_CASE("a long wait for a rank that computes is no deadlock") {
  run_watched(3, [](Communicator& comm) -> Steps {
    if (comm.rank() == 2) {
      std::this_thread::sleep_for(many_periods);
      co_await comm.send(0, 1);
    } else if (comm.rank() == 0) {
      co_await comm.recv_any<int>();
      co_await comm.send(1, 1);
    } else {
      co_await comm.recv<int>(0);
    }
    co_await rm::barrier(comm);
  });
}

TEST_CASE("ranks that wait for each other go on if a timeout, a timer, a descriptor or a thread can end that") {
  check_rescued([](Communicator& comm) {
    expect(!comm.wait(comm.recv_for<int>(1, many_periods)), "nothing has come");
    expect_equal(comm.wait(comm.sendrecv<int>(1, 5, 1)), 5);
  });
  check_rescued([](Communicator& comm) {
    const rm::Request<> sending = comm.start(send_later(comm));
    expect_equal(comm.wait(comm.recv<int>(1)), 5);
  });
  check_rescued([](Communicator& comm) {
    const itimerspec once{.it_interval = {}, .it_value = {0, std::chrono::nanoseconds(many_periods).count()}};
    asio::posix::stream_descriptor timer(comm.get_executor(), ::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    ::timerfd_settime(timer.native_handle(), 0, &once, nullptr);
    rm::Request<> sending;
    timer.async_wait(timer.wait_read, [&](std::error_code /*error*/) { sending = comm.start(comm.send(1, 5)); });
    expect_equal(comm.wait(comm.recv<int>(1)), 5);
  });
  check_rescued([](Communicator& comm) {
    rm::Request<> sending;
    const std::jthread helper([&, executor = comm.get_executor()] {
      std::this_thread::sleep_for(many_periods);
      asio::post(executor, [&] { sending = comm.start(comm.send(1, 5)); });
    });
    expect_equal(comm.wait(comm.recv<int>(1)), 5);
  });
}

TEST_CASE("a collective is not deadlocked while a member outside the cycle can still give it up") {
  run_watched(3, [](Communicator& comm) -> Steps {
    if (comm.rank() == 0) {
      co_await expect_error(rm::barrier(comm), Errc::cancelled, "rank 2 cancelled", 2);
      co_await comm.send(1, 1);
    } else if (comm.rank() == 1) {
      co_await comm.recv<int>(0);
    } else {
      const rm::Request<> dropped = comm.start(rm::barrier(comm));
      std::this_thread::sleep_for(many_periods);
    }
  });
}
