// Decides, for every launcher, which losses a job outlives.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/rank_list.hpp>
#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail {

class Tolerance {
 public:
  /// The job outlives nobody.
  Tolerance() = default;

  /// With both options, the job needs rank 0 and `min_ranks` ranks.
  Tolerance(int size, bool tolerate_failures, std::optional<int> min_ranks) noexcept
      : size_(size), needs_rank_0_(tolerate_failures), min_ranks_(min_ranks) {}

  /// Whether the job goes on without a rank that has failed. To be asked once for each.
  bool absorb(int rank) {
    if (needs_rank_0_ ? rank == 0 : !min_ranks_) {
      return false;
    }
    const int left = size_ - static_cast<int>(lost_.size()) - 1;
    if (left < min_ranks_.value_or(0)) {
      is_short_ = true;
      return false;
    }
    lost_.insert(std::ranges::upper_bound(lost_, rank), rank);
    return true;
  }

  /// When to send SIGCONT to the ranks that are left, if one has just succeeded. It may have gone on without a stopped
  /// rank, which must run to hear of that and end.
  Clock::time_point time_to_continue_ranks() const noexcept {
    constexpr std::chrono::seconds for_an_ordinary_end(1);
    return min_ranks_ ? deadline_after(for_an_ordinary_end) : Clock::time_point::max();
  }

  /// What follows the launcher's words on the failure that has ended the job.
  std::string epilogue() const {
    if (!is_short_ || lost_.empty()) {
      return "";
    }
    const int needed = min_ranks_.value_or(0);
    return concat("; the job needs ", needed, needed == 1 ? " rank" : " ranks", ", and had already lost ",
                  lost_.size() == 1 ? "rank " : "ranks ", list_ranks(lost_));
  }

 private:
  int size_ = 0;
  bool needs_rank_0_ = false;
  std::optional<int> min_ranks_;
  std::vector<int> lost_;  // ascending
  bool is_short_ = false;
};

}  // namespace rankmesh::detail
