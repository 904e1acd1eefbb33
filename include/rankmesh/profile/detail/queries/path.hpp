// The queries on the critical path: the path itself, and the operations that weigh most on it.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/analysis/pairing.hpp>
#include <rankmesh/profile/detail/analysis/waits.hpp>
#include <rankmesh/profile/detail/queries/communication.hpp>

namespace rankmesh::detail::profiling {

class CriticalPath {
 public:
  /// An operation weighs as much as it lasted, waiting included, on the rank where the path meets it.
  struct Weighted {
    Nanos weight;
    Parts parts;
  };

  explicit CriticalPath(Question& question) : question_(question), operations_(question.traces) {
    std::vector<Interval> windows;
    windows.reserve(question.selections.size());
    for (const Selection& selection : question.selections) {
      windows.push_back(selection.at_work.hull());
    }
    legs_ = Waits(question.traces).critical_path(windows);
  }

  /// The five heaviest, from the heaviest down.
  std::vector<Weighted> heaviest_operations() const {
    constexpr std::size_t wanted = 5;
    std::vector<Weighted> heaviest;
    for (std::size_t index = 0; index < operations_.size(); ++index) {
      const Nanos lightest = heaviest.size() == wanted ? heaviest.back().weight : 0;
      Nanos weight = 0;
      bool listed = false;
      for (const Exchange* part : operations_[index]) {
        if (part->length() > std::max(weight, lightest) && is_on_path(*part) && question_.covers(*part)) {
          weight = part->length();
        }
        listed = listed || question_.lists(part->rank);
      }
      if (weight > 0 && listed) {
        const auto lighter = std::ranges::find_if(heaviest, [&](const Weighted& kept) { return kept.weight < weight; });
        heaviest.insert(lighter, {weight, operations_[index]});
        heaviest.resize(std::min(heaviest.size(), wanted));
      }
    }
    return heaviest;
  }

  Json to_json() const {
    const Traces& traces = question_.traces;
    const std::vector<std::size_t> listed = longest_legs();
    std::vector<Json> rows(listed.size());
    Json ranks = Json::array();
    // Rank by rank, so that only one rank's labels are in memory.
    std::vector<std::vector<std::size_t>> legs_by_rank(traces.ranks.size());
    for (std::size_t index = 0; index < legs_.size(); ++index) {
      legs_by_rank[legs_[index].rank].push_back(index);
    }
    for (std::size_t rank = 0; rank < traces.ranks.size(); ++rank) {
      const Labels labels(traces, traces.ranks[rank]);
      TimeByName times;
      Nanos total = 0;
      for (const std::size_t index : legs_by_rank[rank]) {
        labels.add_up(legs_[index], times);
        total += legs_[index].length();
        if (const auto place = std::ranges::lower_bound(listed, index); place != listed.end() && *place == index) {
          rows[static_cast<std::size_t>(place - listed.begin())] = leg_row(legs_[index], labels);
        }
      }
      if (total > 0) {
        ranks.push_back(
            {{"rank", traces.ranks[rank].rank}, {"time_us", microseconds(total)}, {"mostly_in", mostly_in(times)}});
      }
    }
    return {{"length_us", microseconds(legs_.empty() ? 0 : legs_.back().end - legs_.front().start)},
            {"ranks", std::move(ranks)},
            {"legs", std::move(rows)}};
  }

 private:
  static Json mostly_in(const TimeByName& times) {
    const std::string_view name = greatest(times).first;
    return name.empty() ? Json() : Json(name);
  }

  bool is_on_path(const Exchange& part) const noexcept {
    const std::size_t rank = question_.traces.index_of(part.rank);
    // One more nanosecond, for an operation that ended as soon as its peer arrived.
    return std::ranges::any_of(touching(legs_, {part.start, part.end + 1}), [&](const Leg& leg) {
      return leg.rank == rank && (leg.released == &part || (!part.background && leg.start < part.end));
    });
  }

  /// Their places in the path, in order.
  std::vector<std::size_t> longest_legs() const {
    std::vector<std::pair<Nanos, std::size_t>> by_length;
    by_length.reserve(legs_.size());
    for (const Leg& leg : legs_) {
      by_length.emplace_back(-leg.length(), by_length.size());
    }
    std::sort(by_length.begin(), by_length.end());
    std::vector<std::size_t> places(question_.limit(legs_.size(), "legs of the path, the longest"));
    for (std::size_t index = 0; index < places.size(); ++index) {
      places[index] = by_length[index].second;
    }
    std::sort(places.begin(), places.end());
    return places;
  }

  Json leg_row(const Leg& leg, const Labels& labels) const {
    TimeByName times;
    labels.add_up(leg, times);
    return {{"rank", question_.traces.ranks[leg.rank].rank},
            {"start_us", microseconds(leg.start)},
            {"end_us", microseconds(leg.end)},
            {"mostly_in", mostly_in(times)},
            {"after", leg.released != nullptr ? identity_of(question_.traces, *leg.released) : Json()}};
  }

  Question& question_;
  Operations operations_;
  std::vector<Leg> legs_;
};

/// `describe(parts)` gives the row of each of the heaviest operations.
template <std::invocable<Parts> Describe>
Json answer_on_path(Question& question, Describe describe) {
  const CriticalPath path(question);
  Json operations = Json::array();
  for (const auto& [weight, parts] : path.heaviest_operations()) {
    Json row{{"weight_us", microseconds(weight)}};
    row.update(describe(parts));
    operations.push_back(std::move(row));
  }
  if (operations.empty()) {
    question.warn("no communication lies on the critical path");
  }
  return {{"operations", std::move(operations)}, {"path", path.to_json()}};
}

inline Json cluster_communication_critical_path(Question& question) {
  return answer_on_path(question, [&](Parts parts) { return operation_row(question, parts); });
}

inline Json communication_matrix_critical_path(Question& question) {
  Traffic traffic(question.traces);
  Json on_path = answer_on_path(question, [&](Parts parts) {
    const Exchange& first = *parts.front();
    if (first.role == Role::collective && !is_agreement(question.traces.name_of(first))) {
      add_collectives(traffic, question, [&](NameId group, std::uint64_t number) {
        return group == first.group && number == first.number;
      });
    }
    for (const Exchange* part : parts) {
      traffic.add(*part);
    }
    return identity_of(question.traces, first);
  });
  Json answer = matrix_of(question, traffic);
  answer.update(on_path);
  return answer;
}

}  // namespace rankmesh::detail::profiling
