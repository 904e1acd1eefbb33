// Finds which of PyTorch's collectives on different ranks are parts of one.
//
// Its traces do not say, and the ranks may have recorded different stretches of the run. So parts are put together only
// where their group, their size and their time agree. The wait of any other is unknown.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/model.hpp>

namespace rankmesh::detail::profiling {

/// In these a rank may finish before another has come.
inline bool can_leave_early(std::string_view name) noexcept {
  return name == "broadcast" || name.starts_with("scatter") || name.starts_with("gather") || name == "reduce" ||
         name.ends_with("scan") || name == "Halo::exchange";
}

/// These are numbered apart from a group's other collectives, and their messages are not recorded.
inline bool is_agreement(std::string_view name) noexcept {
  return name == "agree" || name == "shrink";
}

/// The collectives of one name in one group.
class CollectiveSeries {
 public:
  /// In the order of ranks, and then of time.
  void add(Exchange& part) {
    if (ranks_.empty() || ranks_.back().back()->rank != part.rank) {
      ranks_.emplace_back();
    }
    ranks_.back().push_back(&part);
  }

  /// Gives `take` the parts of each collective, and each other part by itself. The result says why any are left over.
  template <std::invocable<std::span<Exchange*>> Take>
  std::set<std::string_view> pair(const Traces& traces, Take take) {
    const Exchange& any = *ranks_.front().front();
    const std::string_view name = traces.names[any.name];
    const bool names_group = any.group != Names::empty && traces.names[any.group] != unnamed_host_group;
    std::set<std::string_view> reasons;
    const auto leave_out = [&](std::deque<Exchange*>& parts, std::string_view reason) {
      take(std::span(&parts.front(), 1));
      parts.pop_front();
      reasons.insert(reason);
    };
    const bool can_tell = ranks_.size() > 1 && (names_group || !traces.of(any.rank).has_subgroups);
    while (can_tell && std::ranges::none_of(ranks_, &std::deque<Exchange*>::empty)) {
      std::vector<Exchange*> parts = next_parts();
      if (const Nanos latest = (*std::ranges::max_element(parts, {}, &Exchange::start))->start;
          !are_together(parts, latest) && !(can_leave_early(name) && are_of_one_step(parts))) {
        for (std::deque<Exchange*>& rest : ranks_) {
          if (ends_before(*rest.front(), latest)) {
            leave_out(rest, other_time);
          }
        }
      } else if (!may_be_uneven(name) && !are_of_one_size(parts)) {
        std::ranges::for_each(ranks_, [&](std::deque<Exchange*>& rest) { leave_out(rest, "their sizes differ"); });
      } else {
        take(std::span(parts));
        std::ranges::for_each(ranks_, [](std::deque<Exchange*>& rest) { rest.pop_front(); });
      }
    }
    for (std::deque<Exchange*>& rest : ranks_) {
      while (!rest.empty()) {
        leave_out(rest, can_tell || ranks_.size() == 1 ? other_time : "the traces do not name their group");
      }
    }
    return reasons;
  }

 private:
  static constexpr std::string_view other_time = "some rank has none at the same time, by its own clock";

  /// Even the devices of one host differ by a few microseconds.
  static bool ends_before(const Exchange& part, Nanos time) noexcept {
    constexpr Nanos clock_tolerance = 10'000;
    return part.end + clock_tolerance < time;
  }

  static bool are_together(const std::vector<Exchange*>& parts, Nanos latest) noexcept {
    return std::ranges::none_of(parts, [&](const Exchange* part) { return ends_before(*part, latest); });
  }

  static bool are_of_one_step(const std::vector<Exchange*>& parts) noexcept {
    const int step = parts.front()->step_number;
    return step >= 0 && std::ranges::all_of(parts, [&](const Exchange* part) { return part->step_number == step; });
  }

  static bool are_of_one_size(const std::vector<Exchange*>& parts) {
    std::set<std::uint64_t> sizes;
    for (const Exchange* part : parts) {
      sizes.insert(part->bytes);
    }
    sizes.erase(Exchange::unknown_bytes);
    return sizes.size() <= 1;
  }

  static bool may_be_uneven(std::string_view name) noexcept {
    const auto has = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
    return has("all_to_all") || has("alltoall") || has("gather") || name.starts_with("scatter");
  }

  std::vector<Exchange*> next_parts() const {
    std::vector<Exchange*> parts;
    parts.reserve(ranks_.size());
    for (const std::deque<Exchange*>& rest : ranks_) {
      parts.push_back(rest.front());
    }
    return parts;
  }

  std::vector<std::deque<Exchange*>> ranks_;  // what each has left
};

/// Calls `take` as `CollectiveSeries::pair` does, for all collectives of PyTorch's traces, and warns of those left
/// over.
template <std::invocable<std::span<Exchange*>> Take>
void pair_collectives(Traces& traces, Take take) {
  std::map<std::tuple<NameId, NameId, NameId>, CollectiveSeries> all;
  for (RankTrace& trace : traces.ranks) {
    for (Exchange& part : trace.exchanges) {
      if (part.role == Role::collective) {
        all[{part.name, part.group, part.members}].add(part);
      }
    }
  }
  std::set<std::string> warnings;
  for (auto& [key, series] : all) {
    for (const std::string_view reason : series.pair(traces, take)) {
      warnings.insert(concat("the waits of some calls of ", traces.names[std::get<0>(key)], " are unknown: ", reason));
    }
  }
  if (traces.ranks.size() > 1) {
    traces.warnings.insert(traces.warnings.end(), warnings.begin(), warnings.end());
  }
}

}  // namespace rankmesh::detail::profiling
