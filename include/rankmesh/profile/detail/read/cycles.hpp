// Makes one trace of the files that PyTorch writes for a rank, one for each cycle of its profiler's schedule.
#pragma once

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/model.hpp>

namespace rankmesh::detail::profiling {

/// Makes the times of one of PyTorch's traces count from `base`.
inline void rebase(RankTrace& trace, Nanos base) {
  const Nanos amount = std::exchange(trace.base, base) - base;
  const auto shift = [&](Interval& interval) {
    if (interval.exists()) {
      interval = {interval.start + amount, interval.end + amount};
    }
  };
  shift(trace.life);
  shift(trace.on_device);
  std::ranges::for_each(trace.spans, shift);
  std::ranges::for_each(trace.exchanges, shift);
  for (Step& step : trace.steps) {
    shift(step);
    shift(step.on_device);
  }
  for (Cycle& cycle : trace.cycles) {
    cycle.shift += amount;
    shift(cycle.life);
    shift(cycle.extent);
    shift(cycle.whole);
  }
}

/// A second run of the program counts its steps afresh, and so is no later cycle.
inline bool continues(const RankTrace& earlier, const RankTrace& later) noexcept {
  return later.job_size == earlier.job_size && later.steps.front().number > earlier.steps.back().number &&
         later.base + later.steps.front().start >= earlier.base + earlier.steps.back().end;
}

inline void append_cycle(RankTrace& trace, RankTrace& later) {
  const auto append = [](auto& items, auto& more) {
    items.insert(items.end(), more.begin(), more.end());
    more.clear();
  };
  rebase(later, trace.base);
  trace.life.widen(later.life);
  trace.on_device.widen(later.on_device);
  append(trace.spans, later.spans);
  append(trace.exchanges, later.exchanges);
  append(trace.steps, later.steps);
  append(trace.warnings, later.warnings);
  append(trace.cycles, later.cycles);
}

inline void join_cycles(std::vector<RankTrace>& traces) {
  std::map<int, std::multimap<Nanos, RankTrace*>> by_rank;  // and then by time
  for (RankTrace& trace : traces) {
    if (!trace.is_ours && trace.rank >= 0 && !trace.steps.empty()) {
      by_rank[trace.rank].emplace(trace.base + trace.life.start, &trace);
    }
  }
  for (const auto& [rank, files] : by_rank) {
    RankTrace& first = *files.begin()->second;
    for (const auto& [start, file] : files) {
      if (file != &first && continues(first, *file)) {
        append_cycle(first, *file);
      }
    }
  }
  std::erase_if(traces, [](const RankTrace& trace) { return trace.cycles.empty(); });
}

}  // namespace rankmesh::detail::profiling
