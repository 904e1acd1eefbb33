// The queries on operations and links: cluster_communication and communication_matrix.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/analysis/matching.hpp>
#include <rankmesh/profile/detail/analysis/traffic.hpp>
#include <rankmesh/profile/detail/json.hpp>
#include <rankmesh/profile/detail/queries/question.hpp>

namespace rankmesh::detail::profiling {

/// The sum of some parts that a rank played. What is unknown of any of them is left out of it.
struct PartTotals {
  std::uint64_t count = 0;
  Nanos elapsed = 0;
  std::optional<Nanos> wait;
  Nanos transit = 0;
  std::optional<std::uint64_t> bytes;
  std::uint64_t bytes_in_transit = 0;

  void add(const Exchange& part) noexcept {
    const bool has_bytes = part.bytes != Exchange::unknown_bytes && !part.failed;
    ++count;
    elapsed += part.length();
    if (has_bytes) {
      bytes = bytes.value_or(0) + part.bytes;
    }
    if (part.matched) {
      wait = wait.value_or(0) + part.wait();
      transit += part.length() - part.wait();
      bytes_in_transit += has_bytes ? part.bytes : 0;
    }
  }

  Json added_to(Json row) const {
    row["elapsed_us"] = microseconds(elapsed);
    row["wait_us"] = wait ? microseconds(*wait) : Json();
    row["transit_us"] = wait ? microseconds(transit) : Json();
    row["bytes"] = bytes ? Json(*bytes) : Json();
    row["bytes_per_second"] = bytes ? per_second(static_cast<double>(bytes_in_transit), transit) : Json();
    return row;
  }
};

/// Who was waited for, and for how long in all.
class Stragglers {
 public:
  void add(const Exchange& part) {
    elapsed_ += part.length();
    if (part.wait() > 0 && part.peer != part.rank) {
      waited_ += part.wait();
      caused_[part.peer] += part.wait();
    }
  }

  /// Names the rank that was awaited longest, if waiting is over a fifth of the elapsed time.
  Json added_to(Json row) const {
    constexpr double notable_share = 0.2;
    const auto worst = std::ranges::max_element(caused_, {}, [](const auto& entry) { return entry.second; });
    row["wait_pct"] = percent(ratio(waited_, elapsed_));
    row["straggler"] = ratio(waited_, elapsed_) > notable_share ? Json(worst->first) : Json();
    return row;
  }

 private:
  Nanos elapsed_ = 0;
  Nanos waited_ = 0;
  std::map<int, Nanos> caused_;
};

inline Interval time_of(Parts parts) noexcept {
  Interval time = Interval::none();
  for (const Exchange* part : parts) {
    time.widen(*part);
  }
  return time;
}

inline std::string_view name_of(const Traces& traces, Parts parts) noexcept {
  return parts.front()->role == Role::collective ? traces.name_of(*parts.front()) : "message";
}

/// What tells the operation that `part` is in from others.
inline Json identity_of(const Traces& traces, const Exchange& part) {
  const Exchange* const only = &part;
  Json row{{"name", name_of(traces, {&only, 1})}, {"group", traces.names[part.group]}};
  if (part.role == Role::collective) {
    row["sequence"] = part.number;
  } else {
    const Json peer = part.peer >= 0 ? Json(part.peer) : Json();
    row[part.in_farm ? "farm_call" : "tag"] = traces.ranks.front().is_ours ? Json(part.number) : Json();
    row["source"] = part.role == Role::send ? Json(part.rank) : peer;
    row["destination"] = part.role == Role::send ? peer : Json(part.rank);
  }
  return row;
}

inline Json operation_row(const Question& question, Parts parts) {
  Stragglers stragglers;
  Json ranks = Json::array();
  const Exchange* last = parts.front();
  for (const Exchange* part : parts) {
    stragglers.add(*part);
    last = part->start > last->start ? part : last;
    if (question.lists(part->rank)) {
      PartTotals one;
      one.add(*part);
      ranks.push_back(one.added_to({{"rank", part->rank}, {"start_us", microseconds(part->start)}}));
      if (part->failed) {
        ranks.back()["failed"] = true;
      }
      if (part->site != Names::empty) {
        ranks.back()["site"] = question.traces.names[part->site];
      }
    }
  }
  Json row = stragglers.added_to(identity_of(question.traces, *parts.front()));
  row["wait_pct"] = last->matched ? row["wait_pct"] : Json();
  row["last_to_arrive"] = last->matched && !last->failed ? Json(last->rank) : Json();
  row["ranks"] = std::move(ranks);
  return row;
}

inline Json unfinished_rows(const Question& question) {
  const Names& names = question.traces.names;
  Json rows = Json::array();
  for (const RankTrace& trace : question.traces.ranks) {
    if (!trace.unfinished || !question.lists(trace.rank) ||
        !question.covers(trace.rank, trace.unfinished->start, true)) {
      continue;
    }
    for (const Awaited& operation : trace.unfinished->operations) {
      rows.push_back({{"rank", trace.rank},
                      {"call", names[operation.call]},
                      {"site", operation.site != Names::empty ? Json(names[operation.site]) : Json()},
                      {"peer", operation.peer >= 0 ? Json(operation.peer) : Json()},
                      {"start_us", microseconds(trace.unfinished->start)},
                      {"elapsed_us", microseconds(trace.unfinished->length())}});
    }
  }
  return rows;
}

inline Json cluster_communication(Question& question) {
  const Operations operations(question.traces);
  std::vector<std::pair<Nanos, std::size_t>> chosen;  // the longest part, and the operation
  std::map<std::pair<std::string_view, int>, PartTotals> totals;
  Stragglers stragglers;
  bool any_matched = false;
  for (std::size_t index = 0; index < operations.size(); ++index) {
    std::optional<Nanos> longest;
    for (const Exchange* part : operations[index]) {
      if (question.lists(part->rank) && question.covers(*part)) {
        longest = std::max(longest.value_or(0), part->length());
        totals[{question.traces.name_of(*part), part->rank}].add(*part);
        stragglers.add(*part);
        any_matched = any_matched || part->matched;
      }
    }
    if (longest) {
      chosen.emplace_back(-*longest, index);
    }
  }
  Json unfinished = unfinished_rows(question);
  if (chosen.empty() && unfinished.empty()) {
    question.warn("the traces have no communication here");
    return {};
  }

  std::sort(chosen.begin(), chosen.end());
  chosen.resize(question.limit(chosen.size(), "operations, the longest"));
  for (auto& [order, index] : chosen) {
    order = time_of(operations[index]).start;
  }
  std::sort(chosen.begin(), chosen.end());
  Json answer = stragglers.added_to(Json::object());
  if (!any_matched) {
    question.warn("no operation is in two ranks' traces, so waits are unknown");
    answer["wait_pct"] = nullptr;
  }
  answer["totals"] = Json::array();
  answer["operations"] = Json::array();
  for (const auto& [key, total] : totals) {
    answer["totals"].push_back(total.added_to({{"name", key.first}, {"rank", key.second}, {"count", total.count}}));
  }
  for (const auto& [order, index] : chosen) {
    answer["operations"].push_back(operation_row(question, operations[index]));
  }
  if (!unfinished.empty()) {
    answer["unfinished"] = std::move(unfinished);
  }
  return answer;
}

/// To be called after `Operations` is made. `wanted(group, sequence)` chooses among collectives.
template <std::predicate<NameId, std::uint64_t> Wanted>
void add_collectives(Traffic& traffic, const Question& question, Wanted wanted) {
  for (const RankTrace& trace : question.traces.ranks) {
    for (const Exchange& end : trace.exchanges) {
      if (end.in_collective && wanted(end.group, end.number) && question.covers(end)) {
        traffic.add(end);
      }
    }
    for (const WindowRead& read : trace.window_reads) {
      if (wanted(read.group, read.sequence) && question.covers(trace.rank, read.time, true)) {
        traffic.add(trace.rank, read);
      }
    }
  }
}

/// To be called after `Operations` is made.
inline Traffic all_traffic(const Question& question, Traffic::Timed timed = Traffic::Timed::all) {
  Traffic traffic(question.traces, timed);
  add_collectives(traffic, question, [](NameId /*group*/, std::uint64_t /*sequence*/) { return true; });
  for (const RankTrace& trace : question.traces.ranks) {
    for (const Exchange& end : trace.exchanges) {
      if (!end.in_collective && question.covers(end)) {
        traffic.add(end);
      }
    }
  }
  return traffic;
}

/// Null, with a warning, if there are no links.
inline Json matrix_of(Question& question, const Traffic& traffic) {
  const std::map<std::pair<int, int>, double> slow = traffic.slow_links();
  Json answer{{"mean_bytes_per_second", Json::object()}, {"slow_links", Json::array()}, {"links", Json::array()}};
  for (const auto& [transport, bandwidth] : traffic.mean_bandwidths()) {
    answer["mean_bytes_per_second"][std::string(transport)] = rounded(bandwidth);
  }
  for (const auto& [ends, link] : traffic.links()) {
    if (!question.lists(ends.first) && !question.lists(ends.second)) {
      continue;
    }
    Json row{{"source", ends.first},
             {"destination", ends.second},
             {"transport", link.transport},
             {"messages", link.messages},
             {"bytes", link.bytes},
             {"time_us", link.time > 0 ? microseconds(link.time) : Json()},
             {"bytes_per_second", rounded(link.bandwidth())}};
    answer["links"].push_back(row);
    if (const auto found = slow.find(ends); found != slow.end()) {
      row["share_of_mean_pct"] = percent(found->second);
      answer["slow_links"].push_back(std::move(row));
    }
  }
  if (answer["links"].empty()) {
    question.warn(question.traces.ranks.front().is_ours ? "no messages or bytes went between ranks here"
                                                        : "PyTorch's traces do not say what went over which link");
    return {};
  }
  return answer;
}

inline Json communication_matrix(Question& question) {
  const Operations matched(question.traces);
  return matrix_of(question, all_traffic(question));
}

}  // namespace rankmesh::detail::profiling
