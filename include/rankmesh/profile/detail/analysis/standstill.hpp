// Follows the unfinished waits of a job that hung or was killed, to the ranks at their heads or round a cycle.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/analysis/holdups.hpp>

namespace rankmesh::detail::profiling {

/// It is empty for a job that ended well, whatever its ranks waited for on the way.
class Standstill {
 public:
  /// The step from a waiting rank towards what holds it up.
  struct Link {
    const Awaited* operation = nullptr;
    int rank = -1;
    Holdup holdup = Holdup::waiting;
  };

  /// A rank that was not waiting, and all that waited for it, directly or not.
  struct Chain {
    int head = -1;
    Holdup holdup = Holdup::computing;
    Nanos until = 0;
    std::vector<int> waiters{};
  };

  explicit Standstill(const Traces& traces) : traces_(traces), holdups_(traces) {
    if (std::ranges::none_of(traces.ranks, ended_badly)) {
      return;
    }
    for (const RankTrace& trace : traces.ranks) {
      if (trace.unfinished) {
        link(trace.rank, *trace.unfinished);
      }
    }
    gather_chains();
    find_cycle();
    find_losses();
  }

  bool exists() const noexcept { return !cycle.empty() || !chains.empty(); }

  /// Within a collective a rank waits for its neighbours in the algorithm, so this gives the first that has not come.
  int awaited_by(int waiter) const {
    const Link& first = links.at(waiter);
    const Link* link = &first;
    for (std::size_t steps = 0; first.operation->is_collective && steps < links.size(); ++steps) {
      if (link->holdup != Holdup::waiting || links.at(link->rank).operation->call != first.operation->call) {
        return link->rank;
      }
      link = &links.at(link->rank);
    }
    return first.rank;
  }

  std::map<int, Link> links;    // by waiter
  std::vector<int> cycle;       // each waits for the next
  std::vector<int> deadlocked;  // those whose waits lead to no head
  std::vector<Chain> chains;    // the weightiest first
  std::vector<Chain> losses;    // ranks at the head of no chain, whose death or own failure ended the waits

 private:
  static bool ended_badly(const RankTrace& trace) noexcept {
    return trace.ends_early || trace.failed_at || (trace.unfinished && trace.unfinished->cause == Cause::deadlock);
  }

  void link(int waiter, const UnfinishedWait& wait) {
    Link best;
    for (const Awaited& operation : wait.operations) {
      for (const int rank : operation.ranks_awaited_by(waiter)) {
        const Link next{&operation, rank, holdups_.of(rank, wait)};
        best = best.operation == nullptr || next.holdup < best.holdup ? next : best;
        if (next.holdup == Holdup::waiting) {
          waiters_of_[rank].emplace_back(waiter, &operation);
        }
      }
    }
    links.emplace(waiter, best);
  }

  /// Breadth first from the heads, so that each waiter belongs to the nearest.
  void gather_chains() {
    std::map<int, Chain> by_head;
    std::vector<std::pair<int, int>> reached;  // each waiter with its head
    for (const auto& [waiter, link] : links) {
      if (link.holdup != Holdup::waiting) {
        const Chain seen{link.rank, link.holdup, traces_.of(waiter).unfinished->end};
        Chain& chain = by_head.try_emplace(link.rank, seen).first->second;
        chain = std::pair(seen.holdup, seen.until) < std::pair(chain.holdup, chain.until) ? seen : chain;
        reached.emplace_back(waiter, link.rank);
        led_to_head_.insert(waiter);
      }
    }
    for (std::size_t index = 0; index < reached.size(); ++index) {
      const auto [rank, head] = reached[index];
      for (const auto& [waiter, operation] : waiters_of_[rank]) {
        if (led_to_head_.insert(waiter).second) {
          links[waiter] = {operation, rank};
          reached.emplace_back(waiter, head);
        }
      }
    }
    std::sort(reached.begin(), reached.end());
    for (const auto& [waiter, head] : reached) {
      const auto own = by_head.find(waiter);
      const bool was_gone = own != by_head.end() && own->second.holdup <= Holdup::stopped;
      if (waiter != head && !was_gone && !was_left_behind(waiter)) {
        by_head[head].waiters.push_back(waiter);
      }
    }
    keep_weightiest_first(by_head);
  }

  void keep_weightiest_first(const std::map<int, Chain>& by_head) {
    for (const auto& [head, chain] : by_head) {
      if (!chain.waiters.empty()) {
        chains.push_back(chain);
      }
    }
    std::sort(chains.begin(), chains.end(), [](const Chain& left, const Chain& right) {
      return std::tuple(left.holdup, right.waiters.size(), left.head) <
             std::tuple(right.holdup, left.waiters.size(), right.head);
    });
  }

  /// Whether it died in its wait, and the rank that it awaited finished without it, as a farm's manager does.
  bool was_left_behind(int waiter) const {
    const RankTrace& trace = traces_.of(waiter);
    const int awaited = links.at(waiter).rank;
    return trace.ends_early && trace.unfinished->cause == Cause::none && traces_.has(awaited) &&
           !ended_badly(traces_.of(awaited)) && !traces_.of(awaited).unfinished;
  }

  void find_cycle() {
    for (const auto& [waiter, link] : links) {
      if (!led_to_head_.contains(waiter)) {
        deadlocked.push_back(waiter);
      }
    }
    if (deadlocked.empty()) {
      return;
    }
    std::set<int> seen;
    int rank = deadlocked.front();
    for (; seen.insert(rank).second; rank = links.at(rank).rank) {
      cycle.push_back(rank);
    }
    cycle.erase(cycle.begin(), std::ranges::find(cycle, rank));
    std::ranges::rotate(cycle, std::ranges::min_element(cycle));
  }

  void find_losses() {
    for (const auto& [rank, time] : holdups_.missed()) {
      if (!traces_.has(rank) || std::ranges::count(chains, rank, &Chain::head) > 0) {
        continue;
      }
      const RankTrace& trace = traces_.of(rank);
      if (trace.failed_at ? !trace.unfinished : trace.ends_early) {
        losses.push_back({rank, trace.failed_at ? Holdup::failed : Holdup::dead, time});
      }
    }
    std::ranges::sort(losses, {}, &Chain::until);
  }

  const Traces& traces_;
  Holdups holdups_;
  std::map<int, std::vector<std::pair<int, const Awaited*>>> waiters_of_;  // each rank that was itself waiting
  std::set<int> led_to_head_;
};

}  // namespace rankmesh::detail::profiling
