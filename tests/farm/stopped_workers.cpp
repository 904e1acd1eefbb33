// A worker is stopped at each point of a call at which it is not running a task.
#include <doctest/doctest.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <vector>

#include <rankmesh/launch/detail/local/child.hpp>

#include "support/job.hpp"
#include "support/shared_page.hpp"

namespace {

using Blob = std::vector<char>;

/// Too long for a ring, a socket's buffers or the root's budget.
Blob blob_for(int task) {
  return Blob(std::size_t{8} << 20, static_cast<char>(task));
}

enum class ReportStage { start, victim_in_task, root_stands_still, report_begun };

struct StoppedJob {
  static constexpr int victim = 1;

  /// Gives the number of ranks that finished.
  template <std::invocable<Communicator&> Worker>
  std::ptrdiff_t run(const char* transport, Worker worker) const {
    const auto counted = [&](Communicator& comm) {
      if (comm.rank() == victim) {
        *process = ::getpid();
      }
      comm.wait(rm::barrier(comm));
      worker(comm);
      return 1;
    };
    const rm::LocalOptions options{
        .transport = transport, .tolerate_failures = true, .mesh = {.buffer_bytes = 1 << 20}};
    return std::ranges::count(rm::run_on_local_network(3, counted, options), 1);
  }

  /// Returns once the victim has stopped.
  void stop() const {
    ::kill(*process, SIGSTOP);
    block_until([&] {
      return mentions(rm::detail::read_kernel_file(concat("/proc/", process->load(), "/stat").c_str()), ") T ");
    });
  }

  /// Has the victim go on once the other two ranks have got here, which they must therefore do without it.
  void resume_when_others_are_done(Communicator& comm) const {
    if (comm.rank() != victim && ++*finished == 2) {
      ::kill(*process, SIGCONT);
    }
  }

  SharedPage<std::atomic<pid_t>> process;
  SharedPage<std::atomic<int>> finished;
};

/// Runs `action` from the event loop once the task that calls this has been reported.
void after_report(Communicator& comm, std::function<void()> action) {
  asio::post(comm.get_executor(), std::move(action));
}

/// The jobs mostly wait, so they run side by side.
void on_each_transport(const std::function<void(const char*)>& job) {
  std::vector<rm::detail::ChildProcess> children;
  children.reserve(transports_that_report_deaths().size());
  for (const char* transport : transports_that_report_deaths()) {
    children.emplace_back([&] {
      job(transport);
      return 0;
    });
  }
  for (rm::detail::ChildProcess& child : children) {
    block_until([&] { return child.status() != nullptr; });
    CHECK(child.status()->describe() == "exited with status 0");
  }
}

}  // namespace

TEST_CASE("a worker that is stopped in a long report holds up nobody else" * doctest::test_suite("deaths")) {
  for (const bool has_timeout : {false, true}) {
    on_each_transport([&](const char* transport) {
      const StoppedJob job;
      const SharedPage<std::atomic<ReportStage>> stage;
      const auto worker = [&](Communicator& comm) {
        const rm::TaskManager farm{comm, {.task_timeout = has_timeout ? std::optional(1500ms) : std::nullopt}};
        const auto task = [&](int number) {
          if (comm.rank() != StoppedJob::victim) {
            block_until([&] { return *stage >= ReportStage::victim_in_task; });
            return Blob();
          }
          *stage = ReportStage::victim_in_task;
          block_until([&] { return *stage == ReportStage::root_stands_still; });
          after_report(comm, [&] { *stage = ReportStage::report_begun; });
          return blob_for(number);
        };
        int results = 0;
        const auto take = [&](std::size_t /*index*/, const Blob& /*blob*/) {
          if (++results == 1) {
            *stage = ReportStage::root_stands_still;
            block_until([&] { return *stage == ReportStage::report_begun; });
            job.stop();
          } else if (results == 5 && !has_timeout) {
            ::kill(*job.process, SIGCONT);
          }
        };
        const auto call = [&] { comm.wait(farm.stream(task, std::views::iota(0, 6), take)); };
        has_timeout ? expect_error(call, Errc::task_failed, "on rank 1: timed out") : call();
        expect(!farm.is_root() || results == (has_timeout ? 5 : 6), "the other results came");
        job.resume_when_others_are_done(comm);
      };
      expect_equal(job.run(transport, worker), 3);
    });
  }
}

TEST_CASE("a worker that is stopped while idle gets its results later, or is ended by kill_after" *
          doctest::test_suite("deaths")) {
  for (const bool is_killed : {false, true}) {
    on_each_transport([&](const char* transport) {
      const StoppedJob job;
      const SharedPage<std::atomic<int>> begun;
      const auto worker = [&](Communicator& comm) {
        const rm::TaskManager farm{comm, {.task_timeout = 1s, .kill_after = is_killed ? 1s : 60s}};
        const auto task = [&](int /*number*/) {
          ++*begun;
          block_until([&] { return *begun >= 2; });
          if (comm.rank() == StoppedJob::victim) {
            after_report(comm, [&] { ++*begun; });
            return Blob();
          }
          block_until([&] { return *begun == 3; });
          job.stop();
          return blob_for(7);
        };
        const std::vector<Blob> results = comm.wait(farm.map(task, std::views::iota(0, 2)));
        expect(std::ranges::count(results, blob_for(7)) == 1, "the results are whole");
        expect_equal(comm.wait(farm.map([](int number) { return -number; }, std::views::iota(0, 3))), {0, -1, -2});
        if (!is_killed) {
          job.resume_when_others_are_done(comm);
        }
      };
      expect_equal(job.run(transport, worker), is_killed ? 2 : 3);
    });
  }
}

TEST_CASE("a worker that is stopped before a call finds the results of the calls that it has missed" *
          doctest::test_suite("deaths")) {
  on_each_transport([](const char* transport) {
    const StoppedJob job;
    const auto worker = [&](Communicator& comm) {
      const rm::TaskManager farm{comm, {.task_timeout = 1s}};
      if (comm.rank() == StoppedJob::victim) {
        std::raise(SIGSTOP);
      }
      for (int call = 0; call < 100; ++call) {
        expect_equal(comm.wait(farm.map([](int number) { return -number; }, std::vector{call})), {-call});
      }
      job.resume_when_others_are_done(comm);
    };
    expect_equal(job.run(transport, worker), 3);
  });
}
