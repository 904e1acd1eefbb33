// Who kept whom waiting, and the critical path, which follows from that.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/analysis/activity.hpp>
#include <rankmesh/profile/detail/analysis/standstill.hpp>
#include <rankmesh/profile/detail/model.hpp>

namespace rankmesh::detail::profiling {

/// A stretch of the critical path. Ranks here and in `Waits` are places in `Traces::ranks`.
struct Leg : Interval {
  std::size_t rank = 0;
  const Exchange* released = nullptr;  // the operation in which this rank had waited for the leg before
};

/// To be made after `Operations`.
class Waits {
 public:
  /// Time in which a rank did nothing but wait for another to arrive.
  struct Stall : Interval {
    std::size_t awaited = 0;
  };

  explicit Waits(const Traces& traces) : traces_(traces) {
    const Standstill standstill(traces);
    for (const RankTrace& trace : traces.ranks) {
      add_rank(trace);
      unknown_.push_back(unmatched_time(trace));
      if (const auto link = standstill.links.find(trace.rank); link != standstill.links.end()) {
        add_unfinished(trace, link->second.rank);
      }
    }
  }

  /// In order, and apart from one another.
  const std::vector<Stall>& stalls_of(std::size_t rank) const noexcept { return stalls_[rank]; }

  Nanos waiting_within(std::size_t rank, Interval window) const noexcept {
    Nanos total = 0;
    for (const Stall& stall : touching(stalls_[rank], window)) {
      total += stall.within(window).length();
    }
    return total;
  }

  /// The time in operations whose other parts are not known, so that any of it may have been waiting.
  const IntervalSet& unknown_of(std::size_t rank) const noexcept { return unknown_[rank]; }

  /// Nothing if that is unknown.
  std::optional<Nanos> waiting_in(std::size_t rank, const Step& step) const noexcept {
    const bool is_known = unknown_[rank].length_within(step) == 0 && unknown_[rank].length_within(step.on_device) == 0;
    return is_known ? std::optional(waiting_within(rank, step)) : std::nullopt;
  }

  /// Calls `visit(waiter, culprit, interval)` for all waiting. While the awaited rank is itself waiting, the fault lies
  /// further up the chain.
  template <std::invocable<std::size_t, std::size_t, Interval> Visit>
  void blame(Visit visit) const {
    std::vector<std::pair<Stall, std::size_t>> open;  // each with the length of its chain
    for (std::size_t waiter = 0; waiter < stalls_.size(); ++waiter) {
      for (const Stall& stall : stalls_[waiter]) {
        for (open.emplace_back(stall, 1); !open.empty();) {
          auto [rest, depth] = open.back();
          open.pop_back();
          for (const Stall& further : touching(stalls_[rest.awaited], rest)) {
            if (further.awaited != waiter && depth < stalls_.size()) {
              visit(waiter, rest.awaited, Interval{rest.start, std::max(rest.start, further.start)});
              open.emplace_back(Stall{further.within(rest), further.awaited}, depth + 1);
              rest.start = std::min(further.end, rest.end);
            }
          }
          visit(waiter, rest.awaited, rest);
        }
      }
    }
  }

  /// Walks back from the rank whose window ends last, and at each wait moves to the rank that was awaited. It stops at
  /// the start of the window of the rank that it is on.
  std::vector<Leg> critical_path(const std::vector<Interval>& windows) const {
    auto rank = static_cast<std::size_t>(std::ranges::max_element(windows, {}, &Interval::end) - windows.begin());
    Nanos start = windows[rank].start;
    std::vector<Leg> path;
    std::size_t most_legs = 1;
    for (const std::vector<const Exchange*>& releases : releases_) {
      most_legs += releases.size();
    }
    path.reserve(most_legs);
    for (Nanos time = windows[rank].end; time > start;) {
      const std::vector<const Exchange*>& releases = releases_[rank];
      const auto later = std::ranges::lower_bound(releases, time, {}, &Exchange::arrival);
      const Exchange* released = later != releases.begin() && later[-1]->arrival > start ? later[-1] : nullptr;
      path.push_back({{released != nullptr ? released->arrival : start, time}, rank, released});
      time = path.back().start;
      if (released != nullptr) {
        rank = traces_.index_of(released->peer);
        start = windows[rank].exists() ? windows[rank].start : start;
      }
    }
    std::reverse(path.begin(), path.end());
    return path;
  }

 private:
  /// Where all of rankmesh's traces are there, a part that has no other had nobody to wait for.
  IntervalSet unmatched_time(const RankTrace& trace) const {
    if (trace.job_size == 1 || (trace.is_ours && !traces_.lacks_ranks())) {
      return {};
    }
    if (!Activity::is_known(trace) && trace.exchanges.empty()) {
      return trace.whole();
    }
    std::vector<Interval> unmatched;
    for (const Exchange& exchange : trace.exchanges) {
      if (!exchange.matched && !exchange.in_collective) {
        unmatched.push_back(exchange);
      }
    }
    return IntervalSet(std::move(unmatched)).without(Activity::computation_of(trace));
  }

  void add_rank(const RankTrace& trace) {
    const IntervalSet computation = Activity::computation_of(trace);
    const IntervalSet loading = Activity::spans_of(trace, Work::loading);
    std::vector<Stall>& stalls = stalls_.emplace_back();
    std::vector<const Exchange*>& releases = releases_.emplace_back();
    stalls.reserve(trace.exchanges.size());
    releases.reserve(trace.exchanges.size());
    Nanos covered = trace.life.start;
    for (const Exchange& exchange : trace.exchanges) {
      if (exchange.wait() == 0 || exchange.in_collective || exchange.peer == trace.rank) {
        continue;
      }
      // An operation in the background held nothing up if its peer came while the program computed.
      if (!exchange.failed && (!exchange.background || !computation.contains(exchange.arrival))) {
        releases.push_back(&exchange);
      }
      IntervalSet lost =
          IntervalSet(Interval{std::max(exchange.start, covered), exchange.arrival}).without(computation);
      if (exchange.background) {
        lost = lost.without(loading);
      }
      for (const Interval piece : lost.pieces()) {
        stalls.push_back({piece, traces_.index_of(exchange.peer)});
      }
      covered = std::max(covered, exchange.arrival);
    }
    std::sort(releases.begin(), releases.end(),
              [](const Exchange* left, const Exchange* right) { return left->arrival < right->arrival; });
  }

  /// Gives the latest rank's stalls what they lack of its unfinished wait.
  void add_unfinished(const RankTrace& trace, int awaited) {
    std::vector<Stall>& stalls = stalls_.back();
    const Interval wait = *trace.unfinished;
    const Interval lost{stalls.empty() ? wait.start : std::max(wait.start, stalls.back().end), wait.end};
    if (lost.length() > 0 && awaited != trace.rank && traces_.has(awaited)) {
      stalls.push_back({lost, traces_.index_of(awaited)});
    }
  }

  const Traces& traces_;
  std::vector<std::vector<Stall>> stalls_;
  std::vector<IntervalSet> unknown_;
  std::vector<std::vector<const Exchange*>> releases_;
};

}  // namespace rankmesh::detail::profiling
