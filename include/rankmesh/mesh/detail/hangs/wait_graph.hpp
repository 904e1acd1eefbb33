// Works out from their reports which ranks can never go on, and along which cycle they wait.
#pragma once

#include <algorithm>

#include <cstddef>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/hangs/wait_report.hpp>

namespace rankmesh::detail {

/// Starts from the belief that all ranks are stuck, and frees those that wait for a free one, in linear time.
class WaitGraph {
 public:
  explicit WaitGraph(const WaitReports& reports) {
    for (const auto& [rank, report] : reports) {
      stuck_.insert(rank);
      for (const Wait& wait : report->state.waits) {
        add(rank, wait);
      }
    }
    for (const auto& [rank, report] : reports) {
      if (report->state.waits.empty()) {
        set_free(rank);
      }
    }
  }

  /// `rank` goes on if any of `others` does.
  void add_way_out(int rank, const Ranks& others) { add(rank, {others}); }

  /// Takes it that `rank` goes on, and with it whoever then can.
  void set_free(int rank) {
    for (std::vector<int> freed{rank}; !freed.empty();) {
      const int next = freed.back();
      freed.pop_back();
      stuck_.erase(next);
      if (const auto needed = needs_of_.extract(next)) {
        for (const std::size_t index : needed.mapped()) {
          OpenNeed& need = needs_[index];
          if (!std::exchange(need.is_met, true) && --waits_[need.wait].open_needs == 0) {
            freed.push_back(waits_[need.wait].rank);
          }
        }
      }
    }
  }

  /// The ranks that are waited for, and have neither a report nor been set free.
  Ranks unknown() const {
    Ranks ranks;
    for (const auto& [rank, needs] : needs_of_) {
      if (!stuck_.contains(rank)) {
        ranks.push_back(rank);
      }
    }
    return ranks;
  }

  void free_unknown() {
    for (const int rank : unknown()) {
      set_free(rank);
    }
  }

  bool is_stuck(int rank) const { return stuck_.contains(rank); }
  Ranks stuck() const { return {stuck_.begin(), stuck_.end()}; }

 private:
  struct OpenWait {
    int rank;
    std::size_t open_needs;
  };

  struct OpenNeed {
    std::size_t wait;
    bool is_met = false;
  };

  void add(int rank, const Wait& wait) {
    for (const Need& need : wait) {
      for (const int awaited : need) {
        needs_of_[awaited].push_back(needs_.size());
      }
      needs_.push_back({waits_.size()});
    }
    waits_.push_back({rank, wait.size()});
  }

  std::set<int> stuck_;
  std::vector<OpenWait> waits_;
  std::vector<OpenNeed> needs_;
  std::map<int, std::vector<std::size_t>> needs_of_;  // by each rank that would meet them, until that is free
};

/// The ranks that are stuck unless one of them has a way out by itself or through an entangled rank. If `surely`, the
/// ranks for which that is ruled out too.
[[gnu::cold]] inline Ranks find_deadlocked(const WaitReports& reports, bool surely) {
  WaitReports candidates = reports;
  std::erase_if(candidates, [&](const auto& entry) {
    const WaitReport& report = *entry.second;
    return (surely && report.doubt != Doubt::none) || report.state.waits.empty() ||
           std::ranges::any_of(report.state.busy_with, [&](int peer) { return reports.contains(peer); });
  });
  WaitGraph graph(candidates);
  if (surely) {
    for (const auto& [rank, report] : candidates) {
      graph.add_way_out(rank, report->state.entangled);
      graph.add_way_out(rank, report->state.busy_with);
    }
  }
  graph.free_unknown();
  return graph.stuck();
}

/// Follows the waits from the first of `deadlocked` until they come round, and gives the ranks on that round.
[[gnu::cold]] inline std::vector<int> find_cycle(const WaitReports& reports, const Ranks& deadlocked) {
  const auto is_deadlocked = [&](int rank) { return std::ranges::binary_search(deadlocked, rank); };
  std::vector<int> path;
  std::set<int> seen;
  int rank = deadlocked.front();
  while (seen.insert(rank).second) {
    path.push_back(rank);
    const Wait& wait = reports.at(rank)->state.waits.front();
    const Need& need =
        *std::ranges::find_if(wait, [&](const Need& one) { return std::ranges::all_of(one, is_deadlocked); });
    rank = need.front() != rank ? need.front() : need[need.size() > 1 ? 1 : 0];
  }
  path.erase(path.begin(), std::ranges::find(path, rank));
  return path;
}

}  // namespace rankmesh::detail
