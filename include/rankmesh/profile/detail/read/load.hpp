// Makes one job of a folder's traces: checks that they belong together, and puts them on one axis of time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/read/read_folder.hpp>
#include <rankmesh/profile/detail/read/unfinished.hpp>

namespace rankmesh::detail::profiling {

/// A trace without a rank cannot be placed among others that have one.
inline void settle_missing_ranks(Traces& traces) {
  std::vector<std::string> paths;
  for (const RankTrace& trace : traces.ranks) {
    if (trace.rank < 0) {
      paths.push_back(trace.path);
    }
  }
  if (paths.size() == traces.ranks.size()) {
    traces.warnings.push_back(concat("no rank in ", paths, ": numbered from 0 in the order of the names"));
    for (std::size_t index = 0; index < paths.size(); ++index) {
      traces.ranks[index].rank = static_cast<int>(index);
    }
  } else if (!paths.empty()) {
    traces.warnings.push_back(concat("no rank in ", paths, ": left out"));
    std::erase_if(traces.ranks, [](const RankTrace& trace) { return trace.rank < 0; });
  }
}

inline void check_one_job(const Traces& traces) {
  for (std::size_t index = 1; index < traces.ranks.size(); ++index) {
    const RankTrace& before = traces.ranks[index - 1];
    const RankTrace& trace = traces.ranks[index];
    if (trace.rank == before.rank) {
      refuse("duplicate rank ", trace.rank, ": both ", before.path, " and ", trace.path, " are its trace");
    }
    const bool sizes_differ = trace.job_size != before.job_size && trace.job_size > 0 && before.job_size > 0;
    if (trace.is_ours != before.is_ours || trace.job != before.job || sizes_differ) {
      refuse(before.path, " and ", trace.path, " are traces of different jobs");
    }
  }
}

inline void warn_of_absent_ranks(Traces& traces, const std::vector<std::string>& ignored) {
  int size = 0;
  for (const RankTrace& trace : traces.ranks) {
    size = std::max({size, trace.job_size, trace.rank + 1});
  }
  std::vector<int> absent;
  for (int rank = 0; rank < size; ++rank) {
    if (!traces.has(rank)) {
      absent.push_back(rank);
    }
  }
  if (!absent.empty()) {
    traces.warnings.push_back(concat("missing the trace of ", describe_ranks(absent), " of ", size,
                                     ignored.empty() ? "" : concat("; ignored ", ignored)));
  }
}

inline void put_in_order(RankTrace& trace) {
  sort_by_start(trace.spans);
  sort_by_start(trace.exchanges);
  sort_by_start(trace.steps);
  sort_by_start(trace.samples);
  Nanos previous = trace.life.start;
  for (Sample& sample : trace.samples) {
    sample.start = std::exchange(previous, sample.end);
  }
  // A device may still be at one step's work when its host begins the next.
  previous = trace.life.start;
  for (Step& step : trace.steps) {
    step.whole = step;
    if (!trace.is_ours) {
      step.whole = {std::max(step.start, previous), std::max({step.end, step.on_device.end, previous})};
      previous = step.whole.end;
    }
  }
}

/// PyTorch's traces have no sequence numbers, so each kind of operation in each group is counted.
inline void label_exchanges(RankTrace& trace) {
  std::map<std::pair<NameId, NameId>, std::uint64_t> counts;
  for (Exchange& exchange : trace.exchanges) {
    exchange.rank = trace.rank;
    exchange.number = trace.is_ours ? exchange.number : ++counts[{exchange.group, exchange.name}];
  }
}

/// PyTorch's numbers start anywhere, and one rank may lack a step that another has.
inline void count_iterations(Traces& traces) {
  std::vector<std::int64_t> numbers;
  for (const RankTrace& trace : traces.ranks) {
    for (std::size_t index = 0; !trace.is_ours && index < trace.steps.size(); ++index) {
      numbers.push_back(trace.steps[index].number);
    }
  }
  std::sort(numbers.begin(), numbers.end());
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  for (RankTrace& trace : traces.ranks) {
    std::map<int, std::int64_t> counts;
    for (Step& step : trace.steps) {
      step.iteration =
          trace.is_ours ? ++counts[step.model] : std::ranges::upper_bound(numbers, step.number) - numbers.begin();
      step.number = trace.is_ours ? step.iteration : step.number;
    }
  }
}

/// Puts the traces in the order of their ranks, and gathers their warnings.
inline void order_ranks(FolderContents& contents) {
  Traces& traces = contents.traces;
  settle_missing_ranks(traces);
  std::sort(traces.ranks.begin(), traces.ranks.end(), [](const RankTrace& left, const RankTrace& right) {
    return left.rank != right.rank ? left.rank < right.rank : left.path < right.path;
  });
  warn_of_absent_ranks(traces, contents.ignored);
  for (const RankTrace& trace : traces.ranks) {
    traces.warnings.insert(traces.warnings.end(), trace.warnings.begin(), trace.warnings.end());
  }
}

/// Throws `Error`, naming the file, unless `path` holds one job's traces.
inline Traces load_traces(const fs::path& path) {
  FolderContents contents = read_folder(path);
  order_ranks(contents);
  Traces traces = std::move(contents.traces);
  check_one_job(traces);
  const Nanos base = std::ranges::min_element(traces.ranks, {}, &RankTrace::base)->base;
  for (RankTrace& trace : traces.ranks) {
    rebase(trace, base);
    put_in_order(trace);
    label_exchanges(trace);
    find_unfinished_wait(trace, traces.names);
  }
  count_iterations(traces);
  return traces;
}

}  // namespace rankmesh::detail::profiling
