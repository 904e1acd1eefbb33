// The farm's scheduler, stepped by hand.
#include <doctest/doctest.h>

#include <map>
#include <optional>
#include <vector>

#include <rankmesh/farm/detail/core/scheduler.hpp>

#include "support/expect.hpp"

namespace {

using namespace rm::detail;
using namespace std::chrono_literals;
using Indices = std::vector<std::size_t>;

struct Farm final : Scheduler::Output {
  Farm(int ranks, std::size_t tasks, const rm::FarmOptions& options = {}, int late_rank = -1)
      : layout(ranks, options),
        queue(std::vector<bool>(tasks), options.retries, options.max_worker_deaths),
        scheduler(layout, queue, options, *this) {
    for (int rank = 1; rank < ranks; ++rank) {
      if (rank != late_rank) {
        scheduler.on_ready(rank);
      }
    }
    scheduler.advance(now);
  }

  std::size_t start(const rm::RankGroup& group, std::span<const std::size_t> tasks, int /*attempt*/) override {
    given[group.index].assign(tasks.begin(), tasks.end());
    return tasks.size();
  }
  void interrupt(const rm::RankGroup& /*group*/, int /*culprit*/, const std::string& reason) override {
    interruption = reason;
  }
  void deliver(std::size_t task, rm::ConstBytes /*result*/) override { delivered.push_back(task); }
  int world_rank(int rank) const override { return 100 + rank; }
  bool expects_report(int rank) override { return rank == unread; }
  std::optional<std::uint64_t> task_mark(int /*rank*/) override { return mark; }

  void report(int rank, AttemptStatus status, std::size_t count = 1, Clock::duration took = 1s) {
    const std::vector<FarmEntry> attempts(count, {static_cast<std::uint64_t>(status), bytes_of_text("why")});
    scheduler.on_done(rank, attempts, took, false);
    scheduler.advance(now);
  }

  void pass(Clock::duration time) { scheduler.advance(now += time); }

  FarmLayout layout;
  TaskQueue queue;
  Scheduler scheduler;
  Clock::time_point now;
  std::map<int, Indices> given;
  Indices delivered;
  std::string interruption;
  int unread = -1;
  std::optional<std::uint64_t> mark = 0;
};

}  // namespace

TEST_CASE("slow tasks go out singly, quick ones in growing batches, and a batch that slows down is handed back") {
  Farm farm(3, 100'000);
  farm.report(1, AttemptStatus::succeeded, 1, 1ms);
  CHECK(farm.given[0] == Indices{2});
  for (const std::size_t next : {4U, 16U, 64U, 256U}) {
    farm.report(1, AttemptStatus::succeeded, farm.given[0].size(), 1us);
    CHECK(farm.given[0].size() == next);
  }
  const Indices batch = farm.given[0];
  farm.report(1, AttemptStatus::succeeded, 1, 100ms);
  farm.report(2, AttemptStatus::succeeded, 1, 1us);
  CHECK(farm.given[0] == Indices{batch[1]});
  CHECK(farm.given[1] == Indices{batch[2]});
}

TEST_CASE("an answer that waits for a busy root is not late") {
  Farm farm(3, 2, {.task_timeout = 10s});
  farm.unread = 1;
  farm.pass(11s);
  farm.report(1, AttemptStatus::succeeded);
  CHECK(farm.delivered == Indices{0});
  CHECK(farm.queue.failures().size() == 1);
  CHECK(farm.queue.failures().at(0).rank == 102);
}

TEST_CASE("the first cause is blamed, in whichever order a group reports") {
  Farm farm(4, 1, {.cpus_per_task = 3});
  farm.report(1, AttemptStatus::echo);
  farm.report(3, AttemptStatus::threw);
  CHECK_FALSE(farm.scheduler.finished());
  farm.report(2, AttemptStatus::succeeded);
  CHECK(farm.scheduler.finished());
  CHECK(farm.delivered.empty());
  CHECK(farm.queue.failures().at(0).rank == 103);
}

TEST_CASE("an exception that echoes a death is no failure of the task") {
  Farm farm(5, 1, {.cpus_per_task = 2});
  farm.report(1, AttemptStatus::echo);
  farm.scheduler.on_death(2);
  farm.pass(1s);
  CHECK(farm.interruption == "rank 102 died in task 0");
  farm.report(3, AttemptStatus::succeeded);
  farm.report(4, AttemptStatus::succeeded);
  CHECK(farm.scheduler.finished());
  CHECK(farm.delivered == Indices{0});
}

TEST_CASE("when every group is stuck, the waiting tasks get one more timeout") {
  Farm farm(3, 3, {.cpus_per_task = 2, .task_timeout = 10s});
  farm.report(1, AttemptStatus::succeeded);
  farm.pass(10s);
  CHECK(farm.queue.failures().at(0).message == "timed out after 10 s; still in it: rank 102");
  farm.pass(9s);
  farm.report(2, AttemptStatus::succeeded);
  CHECK(farm.given[0] == Indices{1});
  CHECK(farm.delivered.empty());
  farm.pass(10s);
  CHECK_FALSE(farm.scheduler.finished());
  farm.pass(10s);
  CHECK(farm.scheduler.finished());
  CHECK(farm.queue.failures().at(2).message == "no worker is left to run it");
}

TEST_CASE("a task that has killed a worker goes last, after one that threw and the rest of its batch") {
  Farm farm(3, 40, {.retries = 1});
  farm.report(1, AttemptStatus::succeeded, 1, 1us);
  REQUIRE(farm.given[0] == Indices{2, 3, 4, 5});
  farm.mark = 1 + 3;
  farm.scheduler.on_death(1);
  farm.report(2, AttemptStatus::threw);
  while (farm.given[1] != Indices{3} && !farm.scheduler.finished()) {
    farm.report(2, AttemptStatus::succeeded, farm.given[1].size());
  }
  CHECK(farm.delivered.size() == 39);
  CHECK(farm.queue.failures().empty());
}

TEST_CASE("with two groups left whose marks cannot be read, a batch is at most a thousandth of the tasks so far") {
  for (const int ranks : {3, 4}) {
    Farm farm(ranks, 100'000);
    farm.mark.reset();
    while (farm.delivered.size() < 5000) {
      farm.report(1, AttemptStatus::succeeded, farm.given[0].size(), 1us);
    }
    CHECK(farm.given[0].size() == (ranks == 3 ? 6 : 4096));
  }
}

TEST_CASE("a rank that does not enter the call is awaited for one timeout, or for as long as tasks need it") {
  Farm spare(3, 1, {.task_timeout = 10s}, 2);
  spare.report(1, AttemptStatus::succeeded);
  spare.pass(9s);
  CHECK_FALSE(spare.scheduler.finished());
  spare.pass(1s);
  CHECK(spare.scheduler.finished());

  Farm needed(2, 1, {.task_timeout = 10s}, 1);
  needed.pass(1h);
  needed.pass(1h);
  needed.scheduler.on_ready(1);
  needed.pass(1s);
  needed.report(1, AttemptStatus::succeeded);
  CHECK(needed.delivered == Indices{0});
}
