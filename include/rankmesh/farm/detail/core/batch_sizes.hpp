// How many tasks a group gets at a time.
//
// A task normally goes out alone. But a lone worker that gets through tasks in microseconds would spend its time asking
// for more, so it gets batches worth a fraction of a millisecond. If they turn out slower, it hands the rest back.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <vector>

#include <rankmesh/farm/options.hpp>
#include <rankmesh/util/detail/clock.hpp>

namespace rankmesh::detail {

/// A batch is meant to take this long.
inline constexpr auto batch_time = std::chrono::microseconds(250);
/// After this long, a worker hands back the rest of one.
inline constexpr auto longest_batch_time = 4 * batch_time;

class BatchSizes {
 public:
  BatchSizes(std::size_t groups, const FarmOptions& options)
      // In a batch, the root cannot always tell which task is stuck, or to blame for a first death.
      : may_batch_(!options.task_timeout && options.max_worker_deaths > 1), paces_(groups) {}

  /// The most tasks for the batch that a group is about to get, when `waiting` are left.
  std::size_t begin_batch(int group, std::size_t waiting) noexcept {
    // Batches shrink towards the end, so that no group is left with much when the others have nothing.
    const std::size_t share = waiting / (4 * paces_.size()) + 1;
    pace(group).start_over = false;
    return std::min(pace(group).limit, share);
  }

  /// A lone worker has run that many tasks of its batch.
  void end_batch(int group, std::size_t ran, Clock::duration took, bool handed_back) noexcept {
    constexpr std::size_t largest_batch = 4096;
    Pace& own = pace(group);
    if (handed_back && took > longest_batch_time) {
      // The neighbours of a slow task are likely slow too, and must not go to one group together.
      std::ranges::fill(paces_, Pace{.start_over = true});
    } else if (may_batch_ && !own.start_over) {
      const auto fitting = batch_time * static_cast<Clock::rep>(ran) / std::max(took, Clock::duration(1));
      own.limit = std::clamp<std::size_t>(static_cast<std::size_t>(fitting), 1, std::min(4 * own.limit, largest_batch));
    }
  }

 private:
  struct Pace {
    std::size_t limit = 1;
    bool start_over = false;  // the time of the current batch says nothing about the next
  };

  Pace& pace(int group) noexcept { return paces_[static_cast<std::size_t>(group)]; }

  bool may_batch_;
  std::vector<Pace> paces_;
};

}  // namespace rankmesh::detail
