// The task farm: its calls, the forms of a task's function, its options and its failures.
#include <chrono>
#include <csignal>
#include <list>
#include <map>
#include <thread>
#include <tuple>

#include <rankmesh/rankmesh.hpp>

#include "checks.hpp"

namespace rm = rankmesh;
using namespace std::chrono_literals;

namespace {

using Ints = std::vector<int>;

const Ints sizes{1, 2, 3};

int square(int size) {
  return size * size;
}

int refuse_two(int size) {
  if (size == 2) {
    throw std::runtime_error("no convergence");
  }
  return size;
}

asio::awaitable<int> simulate(int size, rm::Communicator& group) {
  co_return co_await rm::allreduce(group, size * size, rm::sum);
}

asio::awaitable<void> farm_in_groups(rm::Communicator& comm) {
  rm::TaskManager farm{comm, {.cpus_per_task = 2}};
  require(farm.workers() == 2 && farm.is_root() == (comm.rank() == 0) && farm.is_worker() != farm.is_root());
  require(farm.group_index() == (comm.rank() + 1) / 2 - 1);
  const Ints results = co_await farm.map(simulate, sizes);
  require(results == Ints{2, 8, 18});

  int own = 0;
  for (auto loop = farm.iterate(sizes); const auto task = co_await loop.next();) {
    co_await rm::barrier(farm.group());
    own += *task;
  }
  const int total = co_await rm::allreduce(comm, own, rm::sum);
  require(total == 12);
}

CASE(groups_run_tasks) {
  rm::run_on_local_network(5, farm_in_groups);
}

CASE(a_lambda_that_returns_an_operation_is_a_task) {
  rm::run_on_local_network(3, [](rm::Communicator& comm) {
    rm::TaskManager farm{comm, {.cpus_per_task = 2}};
    const auto add = [](int size, rm::Communicator& group) { return rm::allreduce(group, int{size}, rm::sum); };
    require(comm.wait(farm.map(add, sizes)) == Ints{2, 4, 6});
    const auto either = [](int size, rm::Communicator& group) {
      if (size == 1) {
        return rm::allreduce(group, 5, rm::sum);
      }
      return simulate(size, group);
    };
    require(comm.wait(farm.map(either, sizes)) == Ints{10, 8, 18});
    comm.wait(farm.map([&](int /*size*/) { return rm::barrier(farm.group()); }, sizes));
  });
}

CASE(tasks_are_unpacked_streamed_and_looped_over) {
  rm::run_on_local_network(3, [](rm::Communicator& comm) {
    rm::TaskManager farm{comm};
    const std::list<std::tuple<int, int>> factors{{2, 3}, {4, 5}};
    require(comm.wait(farm.map([](int left, int right) { return left * right; }, factors)) == Ints{6, 20});

    std::map<std::size_t, int> streamed;
    comm.wait(farm.stream(square, sizes, [&](std::size_t index, int result) { streamed[index] = result; }));
    require(farm.is_root() ? streamed == std::map<std::size_t, int>{{0, 1}, {1, 4}, {2, 9}} : streamed.empty());
    std::size_t indices = 0;
    comm.wait(farm.stream([](int /*size*/) {}, sizes, [&](std::size_t index) { indices += index; }));
    require(indices == (farm.is_root() ? 3 : 0));

    int own = 0;
    for (const int& size : farm.iterate(sizes)) {
      require(sizes.at(farm.task_index()) == size);
      comm.wait(rm::barrier(farm.group()));
      own += size;
    }
    require(comm.wait(rm::allreduce(comm, own, rm::sum)) == 6);

    auto loop = farm.iterate(sizes);
    const std::optional<int> first = comm.wait(loop.next());
    require(farm.is_worker() || !first);
    loop.leave();
    require(comm.wait(farm.map(square, farm.is_root() ? sizes : Ints{})) == Ints{1, 4, 9});
  });
}

CASE(farm_options_go_by_name_and_by_position) {
  const rm::FarmOptions named{.cpus_per_task = 2,
                              .use_all_cpus = true,
                              .debug = false,
                              .allow_serial = true,
                              .retries = 3,
                              .max_worker_deaths = 4,
                              .task_timeout = 1min,
                              .kill_after = 2min,
                              .journal = "sweep.journal",
                              .label = "model 2",
                              .results_on_root = true,
                              .progress = false};
  const rm::FarmOptions placed{2, true, false, true, 3, 4, 1min, 2min, "sweep.journal", "model 2", true, false};
  for (const rm::FarmOptions& options : {named, placed}) {
    require(options.use_all_cpus && !options.debug && options.allow_serial && !options.progress);
    require(options.retries == 3 && options.max_worker_deaths == 4);
    require(options.task_timeout == 1min && options.kill_after == 2min);
    const auto worker = [&](rm::Communicator& comm) {
      rm::TaskManager farm{comm, options};
      return comm.wait(farm.map(simulate, sizes));
    };
    require(rm::run_on_local_network(4, worker) == std::vector<Ints>{{3, 12, 27}, {}, {}, {}});
    require(std::filesystem::remove("sweep.journal"));
  }
  const rm::FarmOptions defaults;
  require(defaults.cpus_per_task == 1 && defaults.retries == 0 && defaults.max_worker_deaths == 2 && defaults.progress);
}

CASE(one_rank_needs_allow_serial) {
  for (const char* interval : {"off", "10min"}) {
    const Variable progress("RANKMESH_PROGRESS", interval);
    rm::run([](rm::Communicator& comm) {
      require_error(rm::Errc::invalid_argument, [&] { const rm::TaskManager refused{comm}; });
      int lines = 0;
      rm::set_log_sink([&](rm::LogLevel /*level*/, std::string_view /*line*/) { ++lines; });
      rm::TaskManager farm{comm, {.debug = true, .allow_serial = true}};
      const Ints results = comm.wait(farm.map(square, sizes));
      rm::set_log_sink({});
      require(results == Ints{1, 4, 9} && lines >= 3);
    });
  }
}

CASE(a_failed_task_does_not_stop_the_others) {
  rm::run_on_local_network(2, [](rm::Communicator& comm) {
    rm::TaskManager farm{comm};
    const auto error = require_throws<rm::TaskError>([&] { comm.wait(farm.map(refuse_two, sizes)); });
    require(error.code() == rm::Errc::task_failed && error.failure().index == 1 && error.failure().rank == 1);

    const std::vector<rm::TaskResult<int>> results = comm.wait(farm.try_map(refuse_two, sizes));
    require(results[0].has_value() && !results[1].has_value() && results[2].value() == 3);
    require(results[1].error().code == rm::Errc::task_failed && mentions(results[1].error().message, "no convergence"));

    rm::TaskManager patient{comm, {.retries = 1}};
    int attempts = 0;
    const auto flaky = [&](int size) { return ++attempts <= 2 ? refuse_two(size) : size; };
    require(comm.wait(patient.map(flaky, sizes)) == sizes);
  });
}

/// Runs `task` for each size on three workers, and gives the code with which the second failed.
rm::Errc second_task_fails(const rm::FarmOptions& options, int (*task)(int)) {
  const auto worker = [&](rm::Communicator& comm) {
    rm::TaskManager farm{comm, options};
    const auto results = comm.wait(farm.try_map(task, sizes));
    require(results[0].value() == 1 && results[2].value() == 3);
    return results[1].error().code;
  };
  return rm::run_on_local_network(4, worker, {.tolerate_failures = true}).at(0);
}

CASE(the_farm_outlives_dead_and_stuck_workers) {
  const auto die = [](int size) { return size == 2 ? std::raise(SIGKILL) : size; };
  require(second_task_fails({.max_worker_deaths = 2}, die) == rm::Errc::peer_lost);
  const auto hang = [](int size) {
    std::this_thread::sleep_for(size == 2 ? 1h : 0h);
    return size;
  };
  require(second_task_fails({.task_timeout = 3s, .kill_after = 2s}, hang) == rm::Errc::timeout);
}

}  // namespace
