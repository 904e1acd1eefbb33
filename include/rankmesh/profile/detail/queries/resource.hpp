// The queries on what the ranks used: fops_analyse and host_sys_usage.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/json.hpp>
#include <rankmesh/profile/detail/queries/question.hpp>

namespace rankmesh::detail::profiling {

inline Json fops_analyse(Question& question) {
  constexpr std::size_t named = 19;
  struct Tally {
    std::string_view name;
    double flops = 0;
    std::uint64_t calls = 0;
    Nanos time = 0;
  };
  std::map<NameId, Tally> by_name;
  std::vector<Interval> windows;
  double total = 0;
  for (const Selection& selection : question.selections) {
    if (!selection.listed) {
      continue;
    }
    windows.insert(windows.end(), selection.on_host.pieces().begin(), selection.on_host.pieces().end());
    for (const Span& span : selection.trace.spans) {
      if (span.work != Work::loading && span.amount > 0 && question.covers(selection.trace.rank, span.start, true)) {
        Tally& tally = by_name[span.name];
        tally = {question.traces.names[span.name], tally.flops + span.amount, tally.calls + 1,
                 tally.time + span.length()};
        total += span.amount;
      }
    }
  }
  if (by_name.empty()) {
    question.warn("no floating-point operations are declared; see trace::region, or PyTorch's with_flops");
    return {};
  }

  std::vector<Tally> tallies;
  tallies.reserve(by_name.size());
  for (const auto& [name, tally] : by_name) {
    tallies.push_back(tally);
  }
  std::sort(tallies.begin(), tallies.end(), [](const Tally& left, const Tally& right) {
    return left.flops != right.flops ? left.flops > right.flops : left.name < right.name;
  });
  for (; tallies.size() > named + 1; tallies.pop_back()) {
    Tally& other = tallies[named];
    other = {"", other.flops + tallies.back().flops, other.calls + tallies.back().calls,
             other.time + tallies.back().time};
  }
  Json names = Json::array();
  for (const Tally& tally : tallies) {
    names.push_back({{"name", names.size() < named ? tally.name : "other"},
                     {"flops", tally.flops},
                     {"share_pct", percent(ratio(tally.flops, total))},
                     {"calls", tally.calls},
                     {"time_us", microseconds(tally.time)}});
  }
  const Nanos elapsed = IntervalSet(std::move(windows)).length();
  return {{"total_flops", total},
          {"elapsed_us", microseconds(elapsed)},
          {"flops_per_second", per_second(total, elapsed)},
          {"names", std::move(names)}};
}

/// Adds the means of `samples` to `row`, each sample weighted by the time that it covers.
inline Json with_mean_usage(Json row, std::span<const Sample> samples) {
  const auto mean_of = [&](std::optional<double> Sample::* member) {
    Mean average;
    for (const Sample& sample : samples) {
      average.add(sample.*member, static_cast<double>(std::max<Nanos>(sample.length(), 1)));
    }
    return average.value();
  };
  row["process_cpu_pct"] = rounded(mean_of(&Sample::process_cpu));
  row["system_cpu_pct"] = rounded(mean_of(&Sample::system_cpu));
  row["no_core_pct"] = rounded(mean_of(&Sample::without_core));
  row["process_memory_bytes"] = count_or_null(mean_of(&Sample::process_memory));
  row["system_memory_bytes"] = count_or_null(mean_of(&Sample::system_memory));
  return row;
}

/// `rows` rows, each the mean of its share of `samples`.
inline Json usage_series(std::span<const Sample> samples, std::size_t rows) {
  Json series = Json::array();
  for (std::size_t row = 0; row < rows; ++row) {
    const std::size_t first = row * samples.size() / rows;
    const std::span<const Sample> share = samples.subspan(first, (row + 1) * samples.size() / rows - first);
    series.push_back(with_mean_usage({{"time_us", microseconds(share.back().end)}}, share));
  }
  return series;
}

inline Json host_sys_usage(Question& question) {
  Json ranks = Json::array();
  for (const Selection& selection : question.selections) {
    std::vector<Sample> samples;
    std::optional<double> peak;
    for (const Sample& sample : selection.trace.samples) {
      if (selection.listed && selection.on_host.length_within(sample) > 0) {
        samples.push_back(sample);
        peak = std::max(peak, sample.process_memory);
      }
    }
    if (!samples.empty()) {
      const std::size_t rows = question.limit(samples.size(), "samples a rank, each a mean of several");
      ranks.push_back({{"rank", selection.trace.rank},
                       {"host", selection.trace.host},
                       {"total_memory_bytes", count_or_null(samples.front().total_memory)},
                       {"peak_process_memory_bytes", count_or_null(peak)},
                       {"mean", with_mean_usage(Json::object(), samples)},
                       {"samples", usage_series(samples, rows)}});
    }
  }
  if (ranks.empty()) {
    question.warn("the traces have no samples of CPU and memory");
    return {};
  }
  return {{"ranks", std::move(ranks)}};
}

}  // namespace rankmesh::detail::profiling
