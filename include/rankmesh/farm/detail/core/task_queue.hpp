// Keeps account of one call's tasks: which still wait, how often each has gone wrong, and which are given up.
#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <rankmesh/farm/outcome.hpp>

namespace rankmesh::detail {

/// A task is waiting, taken, or closed. Whoever takes one ends that with exactly one of the calls below.
class TaskQueue {
 public:
  /// `done` has an element for each task, true for those that need not run.
  TaskQueue(std::vector<bool> done, int retries, int max_deaths)
      : done_(std::move(done)), retries_(retries), max_deaths_(max_deaths) {
    for (const bool is_done : done_) {
      ++(is_done ? closed_ : untouched_);
    }
  }

  std::size_t size() const noexcept { return done_.size(); }
  std::size_t closed() const noexcept { return closed_; }
  std::size_t waiting() const noexcept { return untouched_ + returned_.size() + thrown_.size() + deadly_.size(); }
  const std::vector<TaskFailure>& failures() const noexcept { return failures_; }

  /// Moves 1 to `limit` waiting tasks to the empty `batch`, and gives which attempt at them this is. A task that has
  /// gone wrong before goes alone, so that it alone answers for what happens next. One that may have killed a worker
  /// goes last, so that the others have run before it can kill another.
  int take(std::vector<std::size_t>& batch, std::size_t limit) {
    if (!thrown_.empty()) {
      return take_alone(thrown_, batch);
    }
    if (waiting() == deadly_.size()) {
      return take_alone(deadly_, batch);
    }
    for (; batch.size() < limit && !returned_.empty(); returned_.pop_front()) {
      batch.push_back(returned_.front());
    }
    for (; batch.size() < limit && untouched_ > 0; ++next_) {
      if (!done_[next_]) {
        batch.push_back(next_);
        --untouched_;
      }
    }
    return 1;
  }

  /// For tasks that were never begun.
  void give_back(std::span<const std::size_t> tasks) {
    const bool troubled = tasks.size() == 1 && records_.contains(tasks.front());
    std::deque<std::size_t>& line = troubled ? line_for(records_.at(tasks.front())) : returned_;
    line.insert(line.begin(), tasks.begin(), tasks.end());
  }

  void close() noexcept { ++closed_; }

  void give_up(TaskFailure failure) {
    failures_.push_back(std::move(failure));
    close();
  }

  void threw(std::size_t task, int rank, std::string message) {
    Record& record = records_[task];
    if (++record.throws <= retries_) {
      line_for(record).push_back(task);
    } else {
      give_up({task, rank, Errc::task_failed, std::move(message)});
    }
  }

  void lost_worker(std::size_t task, int rank) {
    Record& record = records_[task];
    record.dead_ranks.push_back(rank);
    if (++record.deaths < max_deaths_) {
      deadly_.push_back(task);
    } else {
      give_up({task, rank, Errc::peer_lost, describe_deaths(record)});
    }
  }

  /// Fails every waiting task, for lack of workers.
  void give_up_waiting() {
    std::vector<std::size_t> batch;
    while (waiting() > 0) {
      batch.clear();
      take(batch, 1);
      const auto record = records_.find(batch.front());
      if (record == records_.end() || record->second.deaths == 0) {
        give_up({batch.front(), -1, Errc::peer_lost, "no worker is left to run it"});
      } else {
        give_up({batch.front(), record->second.dead_ranks.back(), Errc::peer_lost,
                 describe_deaths(record->second) + ", and no worker is left"});
      }
    }
  }

 private:
  struct Record {
    int throws = 0;
    int deaths = 0;
    std::vector<int> dead_ranks;
  };

  std::deque<std::size_t>& line_for(const Record& record) noexcept { return record.deaths > 0 ? deadly_ : thrown_; }

  int take_alone(std::deque<std::size_t>& line, std::vector<std::size_t>& batch) {
    batch.push_back(line.front());
    line.pop_front();
    const Record& record = records_.at(batch.front());
    return 1 + record.throws + record.deaths;
  }

  static std::string describe_deaths(const Record& record) {
    return concat(record.deaths == 1 ? "rank " : "ranks ", record.dead_ranks, " died while running it");
  }

  std::vector<bool> done_;
  int retries_;
  int max_deaths_;
  std::size_t next_ = 0;
  std::size_t untouched_ = 0;
  std::size_t closed_ = 0;
  std::deque<std::size_t> returned_;
  std::deque<std::size_t> thrown_;
  std::deque<std::size_t> deadly_;
  std::unordered_map<std::size_t, Record> records_;
  std::vector<TaskFailure> failures_;
};

}  // namespace rankmesh::detail
