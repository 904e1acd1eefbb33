// Each call of a farm, with tasks that succeed and tasks that throw, on every transport.
#include <doctest/doctest.h>

#include <array>
#include <filesystem>
#include <list>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <tuple>
#include <vector>

#include "support/job.hpp"
#include "support/long_waits.hpp"

namespace {

std::vector<int> numbers(int count) {
  std::vector<int> list(static_cast<std::size_t>(count));
  std::iota(list.begin(), list.end(), 0);
  return list;
}

int twice(int task) {
  return 2 * task;
}

int fail_at_three_and_five(int task) {
  if (task == 3 || task == 5) {
    throw std::runtime_error(concat("no convergence at ", task));
  }
  return 2 * task;
}

Steps expect_doubling(const rm::TaskManager& farm, int count) {
  const std::vector<int> tasks = numbers(farm.is_root() ? count : 1);
  const std::vector<int> results = co_await farm.map(twice, tasks);
  std::vector<int> expected = numbers(count);
  std::ranges::transform(expected, expected.begin(), twice);
  expect_equal(results, expected);
}

/// The sum over the group, of the task and of each rank's number in the job.
asio::awaitable<std::pair<int, int>> add_up(int task, Communicator& group) {
  const int tasks = co_await rm::allreduce(group, task, rm::sum);
  const int ranks = co_await rm::allreduce(group, group.world_rank(group.rank()), rm::sum);
  co_return std::pair(group.rank() == 0 ? tasks : -1, ranks);
}

/// Whether `counts`, summed over the ranks, is `expected` everywhere.
Steps expect_each_ran(Communicator& comm, const std::vector<int>& counts, int expected) {
  const std::vector<int> total = co_await rm::allreduce(comm, counts, rm::sum);
  expect_equal(total, std::vector(counts.size(), expected));
}

}  // namespace

TEST_CASE("map gives every rank the results of the root's tasks in order, again and again") {
  for (const int ranks : {2, 5}) {
    run_on_world_and_group(ranks, [](Communicator& comm) -> Steps {
      const rm::TaskManager farm{comm};
      expect_equal(farm.workers(), comm.size() - 1);
      expect(farm.is_root() == (comm.rank() == 0) && farm.is_worker() != farm.is_root(), "rank 0 alone is the root");
      for (const int count : {7, 0, 1, 30'000}) {
        co_await expect_doubling(farm, count);
      }
    });
  }
}

TEST_CASE("all ranks of a group run each task, and ranks left over still get the results") {
  run_job(8, [](Communicator& comm) -> Steps {
    const std::vector<int> tasks = numbers(20);
    const rm::TaskManager farm{comm, {.cpus_per_task = 3}};
    expect_equal(farm.group_index(), std::array{-1, 0, 0, 0, 1, 1, 1, -1}.at(static_cast<std::size_t>(comm.rank())));
    const auto results = co_await farm.map(add_up, tasks);
    expect_equal(results.size(), tasks.size());
    for (const int task : tasks) {
      const auto [sum, ranks] = results[static_cast<std::size_t>(task)];
      expect(sum == 3 * task && (ranks == 1 + 2 + 3 || ranks == 4 + 5 + 6), "the first rank of a group answered");
    }

    const rm::TaskManager wide{comm, {.cpus_per_task = 3, .use_all_cpus = true}};
    const auto wide_results = co_await wide.map(add_up, tasks);
    for (const auto& [sum, ranks] : wide_results) {
      expect(ranks == 1 + 2 + 3 + 4 || ranks == 5 + 6 + 7, "every rank is in a group");
    }
  });
}

TEST_CASE("tuples are unpacked, any forward range holds tasks, and results can be large or stay on the root") {
  run_job(3, [](Communicator& comm) -> Steps {
    const rm::TaskManager farm{comm};
    const std::list<std::tuple<std::size_t, std::string>> tasks{{3, "a"}, {3'000'000, "b"}, {0, "c"}};
    const auto repeat = [&farm](std::size_t count, const std::string& text, Communicator& group) {
      expect(group.size() == 1 && text[0] == "abc"[farm.task_index()], "the task knows its place");
      return std::string(count, text[0]);
    };
    const std::vector<std::string> expected{"aaa", std::string(3'000'000, 'b'), ""};
    const std::vector<std::string> results = co_await farm.map(repeat, tasks);
    expect_equal(results, expected);
    expect_error([&] { farm.group(); }, Errc::invalid_argument, "not running a task");

    const rm::TaskManager quiet{comm, {.results_on_root = true}};
    const std::vector<int> kept = co_await quiet.map(twice, std::views::iota(0, 9));
    expect_equal(kept.size(), comm.rank() == 0 ? 9U : 0U);
  });
}

TEST_CASE("a function takes its task in any way that a call could") {
  run_job(2, [](Communicator& comm) -> Steps {
    const rm::TaskManager farm{comm};
    const std::vector<std::string> names(2, std::string(100, 'n'));
    const auto converted = [](const std::filesystem::path& path) -> asio::awaitable<std::string> {
      co_await pause_for(1ms);
      co_return path.string();
    };
    const std::vector<std::string> by_conversion = co_await farm.map(converted, names);
    expect_equal(by_conversion, names);
    const auto moved = [](std::string&& name) { return std::move(name); };
    const std::vector<std::string> by_move = co_await farm.map(moved, names);
    expect_equal(by_move, names);

    auto even = std::views::iota(0, 5) | std::views::filter([](int task) { return task % 2 == 0; });
    const auto in_place = [](auto& task) { return ++task; };
    const std::vector<int> odd = co_await farm.map(in_place, even);
    expect_equal(odd, {1, 3, 5});

    std::size_t finished = 0;
    const auto nothing = [](int /*task*/) {};
    const auto count = [&finished](std::size_t /*index*/) { ++finished; };
    co_await farm.stream(nothing, even, count);
    expect_equal(finished, farm.is_root() ? 3U : 0U);
  });
}

TEST_CASE("the farm's messages neither meet the user's nor obey the timeout") {
  run_job(3, [](Communicator& comm) -> Steps {
    for (int tag = 0; tag < 4; ++tag) {
      co_await comm.send((comm.rank() + 1) % 3, tag, tag);
    }
    comm.set_timeout(20ms);
    const rm::TaskManager farm{comm};
    const auto slow = [](int /*task*/) -> Steps { co_await pause_for(100ms); };
    co_await farm.map(slow, numbers(3));
    comm.set_timeout(60s);
    for (int tag = 0; tag < 4; ++tag) {
      const int received = co_await comm.recv<int>((comm.rank() + 2) % 3, tag);
      expect_equal(received, tag);
    }
  });
}

TEST_CASE("a farm without a group says what to change, or runs the tasks on the root if allowed") {
  run_job(1, [](Communicator& comm) -> Steps {
    expect_error([&] { const rm::TaskManager farm{comm}; }, Errc::invalid_argument,
                 "one rank...2 ranks...allow_serial");
    expect_error([&] { const rm::TaskManager farm{comm, {.cpus_per_task = 0}}; }, Errc::invalid_argument,
                 "cpus_per_task is 0");
    const rm::TaskManager farm{comm, {.allow_serial = true}};
    expect(farm.is_root() && farm.is_worker() && farm.workers() == 1, "the root is the one worker");
    co_await expect_doubling(farm, 1000);
    co_await expect_error(farm.map(fail_at_three_and_five, numbers(9)), Errc::task_failed, "task 3", 0);
  });
  run_job(2, [](Communicator& comm) -> Steps {
    expect_error([&] { const rm::TaskManager farm{comm, {.cpus_per_task = 4}}; }, Errc::invalid_argument,
                 "group of 4...5 ranks...use_all_cpus");
    const rm::TaskManager farm{comm, {.cpus_per_task = 4, .allow_serial = true}};
    co_await expect_doubling(farm, 10);
  });
}

TEST_CASE("a task that throws fails map on every rank, and the farm goes on") {
  run_job(2, [](Communicator& comm) -> Steps {
    const std::vector<int> tasks = numbers(9);
    const rm::TaskManager farm{comm};
    co_await expect_error(farm.map(fail_at_three_and_five, tasks), Errc::task_failed,
                          "map: task 3 failed on rank 1: no convergence at 3 (2 tasks failed in all)", 1);
    const auto results = co_await farm.try_map(fail_at_three_and_five, tasks);
    expect(results.size() == 9 && results[4].value() == 8 && results[8].value() == 16, "the others ran");
    const rm::TaskFailure& failure = results[5].error();
    expect(failure.index == 5 && failure.rank == 1 && failure.message == "no convergence at 5", "it says why");
    expect_error([&] { results[3].value(); }, Errc::task_failed, "task 3 failed on rank 1", 1);
    try {
      const rm::TaskManager inner{comm};
      co_await inner.map(fail_at_three_and_five, tasks);
      fail_check("map returned");
    } catch (const rm::TaskError& error) {
      expect_equal(error.failure().index, 3U);
    }
    co_await expect_doubling(farm, 4);
  });
}

TEST_CASE("one rank's exception frees its group from any wait, and the next attempt has a fresh tag space") {
  run_job(5, [](Communicator& comm) -> Steps {
    int attempt = 0;
    const auto task = [&attempt](int /*task*/, Communicator& group) -> asio::awaitable<int> {
      ++attempt;
      const Communicator part = co_await group.split(group.rank() / 2);
      if (attempt == 3) {
        co_await group.send((group.rank() + 1) % 4, attempt);
        co_return co_await group.recv<int>((group.rank() + 3) % 4);
      }
      if (group.rank() == 3) {
        co_await group.send(0, attempt);
        throw std::runtime_error("out of range");
      }
      if (group.rank() == 2) {
        co_await rm::barrier(part);
      } else {
        co_await part.recv<int>(1 - part.rank());
      }
      co_return -1;
    };
    const rm::TaskManager patient{comm, {.cpus_per_task = 4, .retries = 2}};
    const std::vector<int> results = co_await patient.map(task, numbers(1));
    expect_equal(results, std::vector(1, 3));

    attempt = 0;
    const rm::TaskManager hasty{comm, {.cpus_per_task = 4, .retries = 1}};
    co_await expect_error(hasty.map(task, numbers(1)), Errc::task_failed, "task 0 failed on rank 4: out of range", 4);
    expect_equal(attempt, comm.rank() == 0 ? 0 : 2);
  });
}

TEST_CASE("ranks that disagree on a call are told how") {
  run_job(3, [](Communicator& comm) -> Steps {
    const rm::TaskManager farm{comm};
    const auto real = [](int task) { return 1.0 * task; };
    const std::string pattern = "rank 2 has results of double, rank 0 has results of int";
    if (comm.rank() == 2) {
      co_await expect_error(farm.map(real, numbers(4)), Errc::mismatch, pattern, 2);
    } else {
      co_await expect_error(farm.map(twice, numbers(4)), Errc::mismatch, pattern, 2);
    }
    const auto fixed = [](int task) { return std::array{task, task}; };
    const auto counted = [](int task) { return std::vector{task, task}; };
    if (comm.rank() == 2) {
      co_await expect_error(farm.map(fixed, numbers(4)), Errc::mismatch, "array of int32...sequence of int32", 2);
    } else {
      co_await expect_error(farm.map(counted, numbers(4)), Errc::mismatch, "array of int32...sequence of int32", 2);
    }
    const auto wide = [](int task) { return std::pair(task, 1.0); };
    const auto narrow = [](int task) { return std::pair(task, 1.0F); };
    const std::string structures =
        "rank 2 has results of tuple {int32, double}, rank 0 has results of tuple {int32, float}; they first differ in "
        "member 2: double and float";
    if (comm.rank() == 2) {
      co_await expect_error(farm.map(wide, numbers(4)), Errc::mismatch, structures, 2);
    } else {
      co_await expect_error(farm.map(narrow, numbers(4)), Errc::mismatch, structures, 2);
    }
    co_await expect_doubling(farm, 4);
  });
}

TEST_CASE("stream shows the root each result once, and the callback's exception ends the call everywhere") {
  run_job(3, [](Communicator& comm) -> Steps {
    const rm::TaskManager farm{comm};
    std::vector<int> seen(5000);
    const auto count = [&seen](std::size_t index, int result) {
      seen.at(index) += result == twice(static_cast<int>(index));
    };
    co_await farm.stream(twice, numbers(5000), count);
    expect_equal(seen, std::vector(5000, comm.rank() == 0 ? 1 : 0));

    const auto refuse = [](std::size_t /*index*/, int /*result*/) { throw rm::Error(Errc::system, "no room"); };
    co_await expect_error(farm.stream(twice, numbers(9), refuse), comm.rank() == 0 ? Errc::system : Errc::cancelled,
                          "no room");
    co_await expect_doubling(farm, 4);
  });
}

TEST_CASE("iterate gives each task to one group, in a plain worker and in a coroutine") {
  run_plain_job(5, [](Communicator& comm) {
    const rm::TaskManager farm{comm, {.cpus_per_task = 2}};
    std::vector<int> counts(40);
    for (const int task : farm.iterate(numbers(40))) {
      expect_equal(comm.wait(rm::allreduce(farm.group(), task, rm::sum)), 2 * task);
      ++counts.at(static_cast<std::size_t>(task));
    }
    comm.wait(expect_each_ran(comm, counts, 2));
  });
  run_job(3, [](Communicator& comm) -> Steps {
    const rm::TaskManager farm{comm};
    std::vector<int> counts(3000);
    auto loop = farm.iterate(numbers(3000));
    while (const std::optional<int> task = co_await loop.next()) {
      ++counts.at(static_cast<std::size_t>(*task));
    }
    co_await expect_each_ran(comm, counts, 1);
  });
}

TEST_CASE("leaving a loop early hangs nobody") {
  run_plain_job(4, [](Communicator& comm) {
    const rm::TaskManager farm{comm};
    std::vector<int> counts(2000);
    int seen = 0;
    for (const int task : farm.iterate(numbers(2000))) {
      ++counts.at(static_cast<std::size_t>(task));
      if (comm.rank() != 3 && ++seen == 30) {
        break;
      }
    }
    comm.wait(expect_each_ran(comm, counts, 1));

    seen = 0;
    for ([[maybe_unused]] const int task : farm.iterate(numbers(2000))) {
      if (++seen == 2) {
        break;
      }
    }
    expect_equal(comm.wait(rm::allreduce(comm, seen, rm::sum)), 6);
    {
      const auto never_begun = farm.iterate(numbers(9));
    }
    comm.wait(expect_doubling(farm, 4));
  });
}

TEST_CASE("a coroutine leaves its loop by ending the loop's scope, or by saying so") {
  run_job(3, [](Communicator& comm) -> Steps {
    const rm::TaskManager farm{comm};
    const std::vector<int> tasks = numbers(50);
    for (auto loop = farm.iterate(tasks); const std::optional<int> task = co_await loop.next();) {
      if (*task >= 10) {
        break;
      }
    }
    co_await rm::barrier(comm);

    auto loop = farm.iterate(tasks);
    const rm::TaskManager other{comm};
    co_await expect_error(other.map(twice, tasks), Errc::invalid_argument, "still in another call, or in a loop");
    const std::optional<int> first = co_await loop.next();
    loop.leave();
    const std::optional<int> second = co_await loop.next();
    expect(first.has_value() == farm.is_worker() && !second, "each worker got one task");
    co_await expect_doubling(farm, 4);
  });
}

TEST_CASE("a rank that leaves its loop, or throws in it, frees the rest of its group") {
  run_plain_job(3, [](Communicator& comm) {
    const rm::TaskManager farm{comm, {.cpus_per_task = 2}};
    for (const int task : farm.iterate(numbers(9))) {
      if (comm.rank() == 1) {
        comm.wait(farm.group().send(1, task));
        break;
      }
      expect_equal(comm.wait(farm.group().recv<int>(0)), 0);
      comm.wait(expect_error(rm::barrier(farm.group()), Errc::cancelled, "rank 1 has left its loop in task 0", 1));
    }

    const auto loop = [&] {
      for ([[maybe_unused]] const int task : farm.iterate(numbers(9))) {
        if (comm.rank() == 1) {
          throw rm::Error(Errc::system, "its own");
        }
        comm.wait(expect_error(rm::barrier(farm.group()), Errc::cancelled, "an exception left its loop", 1));
      }
    };
    comm.rank() == 1 ? expect_error(loop, Errc::system, "its own")
                     : expect_error(loop, Errc::task_failed, "iterate: task 0 failed on rank 1", 1);
    comm.wait(expect_doubling(farm, 4));
  });
}

TEST_CASE("a deadlock in a farm's task fails that task alone") {
  run_job(3, [](Communicator& comm) -> Steps {
    shorten_long_waits(comm, 30ms);
    const rm::TaskManager farm{comm, {.cpus_per_task = 2}};
    const auto task = [](int number, Communicator& group) -> asio::awaitable<int> {
      if (number == 0) {
        co_await group.recv<int>(1 - group.rank());
      }
      co_return number;
    };
    const auto results = co_await farm.try_map(task, std::views::iota(0, 2));
    expect(!results[0] && mentions(results[0].error().message, "deadlock: rank 1 waits for rank 2"),
           "the first has failed");
    expect_equal(results[1].value(), 1);
  });
}
