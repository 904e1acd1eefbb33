// The rows of the report's tables: step times, the top kernels or regions, and the collectives.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <string_view>

#include <rankmesh/profile/detail/queries/communication.hpp>
#include <rankmesh/profile/detail/queries/step.hpp>

namespace rankmesh::detail::profiling {

/// One for each rank that has steps. They are of the model with the lowest number.
inline Json step_rows(const Traces& traces, const Waits& waits) {
  std::set<int> models;
  for (const RankTrace& trace : traces.ranks) {
    std::ranges::for_each(trace.steps, [&](const Step& step) { models.insert(step.model); });
  }
  Json rows = Json::array();
  for (std::size_t place = 0; place < traces.ranks.size(); ++place) {
    Pace pace;
    std::size_t count = 0;
    const Step* longest = nullptr;
    for (const Step& step : traces.ranks[place].steps) {
      if (step.model == *models.begin()) {
        const bool is_known = waits.unknown_of(place).length_within(step.whole) == 0;
        pace.add(step.whole.length(), is_known ? std::optional(waits.waiting_within(place, step.whole)) : std::nullopt);
        longest = longest == nullptr || step.whole.length() > longest->whole.length() ? &step : longest;
        ++count;
      }
    }
    if (longest != nullptr) {
      rows.push_back({{"place", place},
                      {"count", count},
                      {"mean", mean_time(pace.duration)},
                      {"own", mean_time(pace.own)},
                      {"wait", mean_time(pace.wait)},
                      {"longest", microseconds(longest->whole.length())},
                      {"longest_number", longest->number}});
    }
  }
  return rows;
}

/// Keeps the few rows that have the most time.
class TopRows {
 public:
  /// `make` is called only if the row is among them so far.
  template <std::invocable Make>
  void offer(Nanos time, Make make) {
    constexpr std::size_t most_rows = 10;
    if (rows_.size() < most_rows || time > rows_.rbegin()->first) {
      rows_.emplace(time, make());
    }
    if (rows_.size() > most_rows) {
      rows_.erase(std::prev(rows_.end()));
    }
  }

  Json in_order() const {
    Json rows = Json::array();
    for (const auto& [time, row] : rows_) {
      rows.push_back(row);
    }
    return rows;
  }

 private:
  std::multimap<Nanos, Json, std::greater<>> rows_;
};

/// A device's kernels, or else the regions, each with those inside it.
inline Json region_rows(const Traces& traces) {
  struct Tally {
    std::uint64_t calls = 0;
    Nanos time = 0;
    Nanos most = 0;  // on one rank
    int rank = 0;
  };
  std::map<NameId, Tally> tallies;
  for (const RankTrace& trace : traces.ranks) {
    std::map<NameId, Nanos> times;
    for (const Span& span : trace.spans) {
      if (span.work == (trace.on_device.exists() ? Work::kernel : Work::region)) {
        times[span.name] += span.length();
        ++tallies[span.name].calls;
      }
    }
    for (const auto& [name, time] : times) {
      Tally& tally = tallies[name];
      tally = {tally.calls, tally.time + time, std::max(tally.most, time), time > tally.most ? trace.rank : tally.rank};
    }
  }
  TopRows rows;
  for (const auto& [name, tally] : tallies) {
    rows.offer(tally.time, [&] {
      return Json{{"name", traces.names[name]},
                  {"calls", tally.calls},
                  {"mean", microseconds(tally.time / std::ssize(traces.ranks))},
                  {"most", microseconds(tally.most)},
                  {"rank", tally.rank}};
    });
  }
  return rows.in_order();
}

inline Json collective_rows(const Traces& traces, const Operations& operations) {
  struct Tally {
    std::uint64_t calls = 0;
    Nanos time = 0;
    Mean bytes;
    Stragglers stragglers;  // of the parts whose wait is known
  };
  std::map<std::string_view, Tally> tallies;
  for (std::size_t index = 0; index < operations.size(); ++index) {
    Tally& tally = tallies[name_of(traces, operations[index])];
    ++tally.calls;
    for (const Exchange* part : operations[index]) {
      tally.time += part->length();
      if (part->bytes != Exchange::unknown_bytes) {
        tally.bytes.add(static_cast<double>(part->bytes));
      }
      if (part->matched) {
        tally.stragglers.add(*part);
      }
    }
  }
  TopRows rows;
  for (const auto& [name, tally] : tallies) {
    rows.offer(tally.time, [&] {
      return tally.stragglers.added_to({{"name", name},
                                        {"calls", tally.calls},
                                        {"bytes", rounded(tally.bytes.value())},
                                        {"mean", microseconds(tally.time / std::ssize(traces.ranks))}});
    });
  }
  return rows.in_order();
}

}  // namespace rankmesh::detail::profiling
