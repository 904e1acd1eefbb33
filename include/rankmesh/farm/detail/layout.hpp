// Checks a farm's options, and divides its ranks into groups by them.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/farm/options.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>
#include <rankmesh/util/split_ranks.hpp>

namespace rankmesh::detail {

[[noreturn]] inline void reject_farm_option(std::string_view reason) {
  throw Error(Errc::invalid_argument, concat("TaskManager: ", reason));
}

inline void check_farm_options(const FarmOptions& options) {
  const auto at_least = [](std::string_view name, long long value, int least, std::string_view unit = "") {
    if (value < least) {
      reject_farm_option(concat(name, " is ", value, unit, "; it must be at least ", least, unit));
    }
  };
  constexpr std::chrono::milliseconds unset{1};
  at_least("cpus_per_task", options.cpus_per_task, 1);
  at_least("retries", options.retries, 0);
  at_least("max_worker_deaths", options.max_worker_deaths, 1);
  at_least("task_timeout", options.task_timeout.value_or(unset).count(), 1, " ms");
  at_least("kill_after", options.kill_after.value_or(unset).count(), 1, " ms");
  if (options.kill_after && !options.task_timeout) {
    reject_farm_option("kill_after counts from task_timeout, which is not set");
  }
}

/// How long the root waits for a rank that is not running a task, and yet does not answer.
inline Clock::duration longest_silence(const FarmOptions& options) noexcept {
  constexpr std::chrono::milliseconds least = std::chrono::seconds(1);
  return options.task_timeout ? to_time_limit(std::max(*options.task_timeout, least)) : forever;
}

/// Which ranks run tasks together.
class FarmLayout {
 public:
  static constexpr int no_group = -1;

  FarmLayout(int ranks, const FarmOptions& options) : group_of_(static_cast<std::size_t>(ranks), no_group) {
    for (const RankGroup& group : split_ranks(ranks, options.cpus_per_task, options.use_all_cpus)) {
      groups_.push_back(group);
    }
    if (groups_.empty() && !options.allow_serial) {
      reject_farm_option(explain_lack_of_groups(ranks, options.cpus_per_task));
    }
    if (groups_.empty()) {
      groups_.push_back({0, std::views::iota(0, 1)});
    }
    for (const RankGroup& group : groups_) {
      std::fill_n(group_of_.begin() + group.ranks.front(), group.ranks.size(), group.index);
    }
  }

  int ranks() const noexcept { return static_cast<int>(group_of_.size()); }
  const std::vector<RankGroup>& groups() const noexcept { return groups_; }
  const RankGroup& group(int index) const noexcept { return groups_[static_cast<std::size_t>(index)]; }
  int group_of(int rank) const noexcept { return group_of_[static_cast<std::size_t>(rank)]; }
  bool is_serial() const noexcept { return group_of(0) != no_group; }

  /// The ranks that are neither the root nor in a group. They are the last ones.
  int left_over() const noexcept { return ranks() - 1 - groups_.back().ranks.back(); }

 private:
  static std::string explain_lack_of_groups(int ranks, int cpus_per_task) {
    const std::string problem =
        ranks == 1 ? "there is only one rank, and rank 0 only hands out tasks"
                   : concat("the ", ranks - 1, " rank(s) beside rank 0 are too few for a group of ", cpus_per_task);
    return concat(problem, ". Start at least ", cpus_per_task + 1LL, " ranks",
                  ranks == 1 ? "" : ", lower cpus_per_task, set use_all_cpus",
                  ", or set allow_serial to run the tasks on rank 0");
  }

  std::vector<RankGroup> groups_;
  std::vector<int> group_of_;
};

}  // namespace rankmesh::detail
