// A farm whose ranks die, get stuck or throw outside a task.
#include <doctest/doctest.h>

#include <atomic>
#include <csignal>
#include <stdexcept>
#include <thread>

#include "support/job.hpp"
#include "support/shared_page.hpp"
#include "util/captured_log.hpp"

namespace {

using Results = std::vector<rm::TaskResult<int>>;

/// Runs `worker` over each transport, and expects exactly `deaths` ranks not to finish it.
void outlive(int ranks, int deaths, const CoroutineWorker& worker) {
  for (const char* transport : transports_that_report_deaths()) {
    const auto finish = [&](Communicator& comm) -> asio::awaitable<int> {
      co_await worker(comm);
      co_return 1;
    };
    const std::vector<int> finished =
        rm::run_on_local_network(ranks, finish, {.transport = transport, .tolerate_failures = true});
    CHECK(std::ranges::count(finished, 0) == deaths);
  }
}

void expect_all_but(const Results& results, std::size_t count, std::size_t bad, Errc code, std::string_view pattern) {
  expect_equal(results.size(), count);
  for (std::size_t index = 0; index < count; ++index) {
    if (index != bad) {
      expect_equal(results[index].value(), static_cast<int>(index));
    }
  }
  const rm::TaskFailure& failure = results[bad].error();
  expect(failure.code == code && mentions(failure.message, pattern), failure.message);
}

}  // namespace

TEST_CASE("a killed worker's group retires, and another runs its task" * doctest::test_suite("deaths")) {
  const SharedPage<std::atomic<bool>> is_doomed;
  outlive(7, 1, [&](Communicator& comm) -> Steps {
    *is_doomed = true;
    co_await rm::barrier(comm);
    const auto task = [&](int number, Communicator& group) -> asio::awaitable<int> {
      if (number == 4 && group.rank() == 1 && is_doomed->exchange(false)) {
        std::raise(SIGKILL);
      }
      co_return co_await rm::allreduce(group, number, rm::sum);
    };
    for (int farms = 0; farms < 2; ++farms) {
      const rm::TaskManager farm{comm, {.cpus_per_task = 3}};
      const std::vector<int> results = co_await farm.map(task, std::views::iota(0, 8));
      const std::vector<int> expected{0, 3, 6, 9, 12, 15, 18, 21};
      expect_equal(results, expected);
    }
  });
}

TEST_CASE("a task that kills each worker is given up after the set count, and its batch is not" *
          doctest::test_suite("deaths")) {
  const auto task = [](int number) {
    if (number == 7000) {
      std::raise(SIGKILL);
    }
    return number;
  };
  for (const int deaths : {1, 3}) {
    outlive(6, deaths, [&](Communicator& comm) -> Steps {
      const rm::TaskManager farm{comm, {.max_worker_deaths = deaths}};
      const Results results = co_await farm.try_map(task, std::views::iota(0, 20'000));
      expect_all_but(results, 20'000, 7000, Errc::peer_lost, "died while running it");
    });
  }
}

TEST_CASE("a task that kills both workers does so only after the others have run" * doctest::test_suite("deaths")) {
  const auto task = [](int number) {
    if (number == 300) {
      std::raise(SIGKILL);
    }
    return number;
  };
  outlive(3, 2, [&](Communicator& comm) -> Steps {
    const rm::TaskManager farm{comm};
    const Results results = co_await farm.try_map(task, std::views::iota(0, 900));
    expect_all_but(results, 900, 300, Errc::peer_lost, "died while running it");
  });
}

TEST_CASE("when no worker is left, the remaining tasks fail") {
  outlive(2, 1, [](Communicator& comm) -> Steps {
    const rm::TaskManager farm{comm};
    const auto task = [](int /*number*/) { std::raise(SIGKILL); };
    co_await expect_error(farm.map(task, std::views::iota(0, 5)), Errc::task_failed,
                          "task 0 failed on rank 1...no worker is left (5 tasks failed in all)", 1);
  });
}

TEST_CASE("a stuck task is named, the rest finish without it, and its worker can come back") {
  const SharedPage<std::atomic<bool>> released;
  outlive(5, 0, [&](Communicator& comm) -> Steps {
    *released = false;
    co_await rm::barrier(comm);
    const auto task = [&](int number, Communicator& group) -> asio::awaitable<int> {
      if (number == 1 && group.rank() == 1) {
        block_until([&] { return released->load(); });
      }
      co_await rm::barrier(group);
      co_return number;
    };
    const rm::TaskManager farm{comm, {.cpus_per_task = 2, .task_timeout = 1s}};
    const Results results = co_await farm.try_map(task, std::views::iota(0, 6));
    expect_all_but(results, 6, 1, Errc::timeout, "timed out after 1 s; still in it: ranks");
    const rm::TaskManager another{comm, {.cpus_per_task = 2}};
    const std::vector<int> without_it = co_await another.map(task, std::views::iota(2, 5));
    expect_equal(without_it.size(), 3U);
    *released = true;
    co_await rm::barrier(comm);
    const std::vector<int> with_it = co_await farm.map(task, std::views::iota(0, 9));
    expect_equal(with_it.size(), 9U);
  });
}

TEST_CASE("a slow callback on the root makes no task late") {
  outlive(3, 0, [](Communicator& comm) -> Steps {
    const rm::TaskManager farm{comm, {.task_timeout = 1s}};
    const auto task = [](int number) { std::this_thread::sleep_for(number * 100ms); };
    const auto dawdle = [](std::size_t index) { std::this_thread::sleep_for(index == 0 ? 1100ms : 0ms); };
    co_await rm::barrier(comm);
    co_await farm.stream(task, std::views::iota(0, 3), dawdle);
  });
}

TEST_CASE("a loop that catches what a member's death throws goes on" * doctest::test_suite("deaths")) {
  const SharedPage<std::atomic<int>> finished;
  outlive(5, 1, [&](Communicator& comm) -> Steps {
    *finished = 0;
    co_await rm::barrier(comm);
    const rm::TaskManager farm{comm, {.cpus_per_task = 2}};
    for (auto loop = farm.iterate(std::views::iota(0, 8)); const std::optional<int> task = co_await loop.next();) {
      if (comm.rank() == 2) {
        std::raise(SIGKILL);
      }
      try {
        co_await rm::barrier(farm.group());
        block_until([&] { return *finished >= 1; });
        *finished += farm.group().rank() == 0 ? 1 : 0;
      } catch (const rm::Error& error) {
        expect_equal(error.peer(), 2);
        ++*finished;
      }
    }
    expect_equal(finished->load(), 1 + 8);
  });
}

TEST_CASE("kill_after ends a rank that never comes back" * doctest::test_suite("deaths")) {
  outlive(3, 1, [](Communicator& comm) -> Steps {
    const auto task = [](int number) {
      block_until([&] { return number != 2; });
      return number;
    };
    const rm::TaskManager farm{comm, {.task_timeout = 1s, .kill_after = 500ms}};
    const Results results = co_await farm.try_map(task, std::views::iota(0, 6));
    expect_all_but(results, 6, 2, Errc::timeout, "timed out");
  });
}

TEST_CASE("the root's death ends the job") {
  const SharedPage<std::atomic<int>> told;
  const auto worker = [&](Communicator& comm) -> Steps {
    const rm::TaskManager farm{comm};
    const auto task = [](int number) { return number; };
    const auto die = [](std::size_t /*index*/, int /*result*/) { std::raise(SIGKILL); };
    co_await expect_error(farm.stream(task, std::views::iota(0, 99), die), Errc::peer_lost, "rank 0 died", 0);
    ++*told;
  };
  expect_error([&] { rm::run_on_local_network(3, worker, {.grace = 60s, .tolerate_failures = true}); },
               Errc::worker_failed, "rank 0 was killed", 0);
  CHECK(*told == 2);
}

TEST_CASE("an exception that leaves the farm's scope ends the job on every rank, with its cause") {
  const SharedPage<std::atomic<int>> told;
  for (const int thrower : {0, 2}) {
    for (const bool caught : {false, true}) {
      const auto use_farm = [&](Communicator& comm) {
        const rm::TaskManager farm{comm};
        if (comm.rank() == thrower) {
          throw std::runtime_error("no input file");
        }
        const auto loop = [&] { expect(std::ranges::distance(farm.iterate(std::views::iota(0, 9))) <= 9, "it ends"); };
        expect_error(loop, Errc::peer_lost, caught ? "left the scope of its TaskManager" : "no input file", thrower);
        ++*told;
      };
      const auto worker = [&](Communicator& comm) {
        try {
          use_farm(comm);
        } catch (const std::runtime_error&) {
          if (!caught) {
            throw;
          }
        }
      };
      *told = 0;
      const auto job = [&] { rm::run_on_local_network(4, worker, {.grace = 60s}); };
      caught ? job() : expect_error(job, Errc::worker_failed, "no input file", thrower);
      CHECK(*told == 3);
    }
  }
}

TEST_CASE("an exception in the last task of a loop ends the job with its own text") {
  const auto worker = [](Communicator& comm) {
    const rm::TaskManager farm{comm};
    for (const int task : farm.iterate(std::views::iota(0, 1))) {
      throw std::runtime_error(concat("bad task ", task));
    }
  };
  expect_error([&] { rm::run_on_local_network(3, worker); }, Errc::worker_failed, "threw: bad task 0");
}

TEST_CASE("the root warns once of ranks left over, and debug logs each task") {
  const auto worker = [](Communicator& comm) {
    const CapturedLog log;
    const rm::TaskManager farm{comm, {.cpus_per_task = 2, .debug = true, .retries = 1}};
    int attempts = 0;
    const auto task = [&](int /*task*/) { expect(++attempts > 1 || comm.rank() != 2, "it is warm"); };
    comm.wait(farm.map(task, std::views::iota(0, 1)));
    return log.messages();
  };
  const auto logs = rm::run_on_local_network(4, worker);
  REQUIRE(logs[0].size() == 5);
  CHECK(mentions(logs[0][0], "WARNING...1 of 4 ranks will have no work; set use_all_cpus"));
  CHECK(mentions(logs[0][1], "task 0, attempt 1, goes to group 0 (ranks 1 to 2)"));
  CHECK(mentions(logs[0][2], "an attempt on rank 2 threw...it is warm"));
  CHECK(mentions(logs[0][3], "task 0, attempt 2"));
  CHECK(mentions(logs[0][4], "task 0 is done"));
  CHECK(logs[1].size() + logs[2].size() + logs[3].size() == 0);
}

TEST_CASE("a tolerant job still fails if a rank is lost before all have connected") {
  const auto factory = [](rm::Bootstrap& bootstrap) {
    expect(bootstrap.rank != 1, "the device is there");
    return rm::TcpTransport(bootstrap);
  };
  const auto idle = [](Communicator& /*comm*/) {};
  expect_error([&] { rm::run_on_local_network(3, idle, {.transport = factory, .tolerate_failures = true}); },
               Errc::worker_failed, "the device is there", 1);
}
