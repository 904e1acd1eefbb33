// Adds up each rank's PerfTimer regions, and compares the ranks. It works whether or not a trace is recorded.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <rankmesh/collective/allgather.hpp>
#include <rankmesh/util/detail/events.hpp>
#include <rankmesh/util/perf_timer.hpp>

namespace rankmesh {

/// Each region's total time on a rank, compared over the ranks that ran it.
struct TimerSummary {
  struct Region {
    std::string name;
    int ranks = 0;
    std::uint64_t calls = 0;  ///< on all ranks together
    std::chrono::nanoseconds min{};
    std::chrono::nanoseconds mean{};
    std::chrono::nanoseconds max{};
    int slowest_rank = 0;  ///< in the communicator that was asked
  };

  /// The greatest `max` first.
  std::vector<Region> regions;

  /// A heading, and a line for each region.
  std::string table() const;
};

namespace detail {

struct RegionTotal {
  std::uint64_t calls = 0;
  std::int64_t nanoseconds = 0;
};

using RegionTotals = std::map<std::string, RegionTotal, std::less<>>;

class RegionAdder final : public EventSink {
 public:
  void record(const Event& event, std::string_view name) noexcept override {
    const auto* mark = std::get_if<MarkEvent>(&event.details);
    if (mark == nullptr || mark->kind != MarkKind::region) {
      return;
    }
    try {
      const std::lock_guard lock(mutex_);
      auto found = totals_.find(name);
      found = found != totals_.end() ? found : totals_.emplace(name, RegionTotal()).first;
      ++found->second.calls;
      found->second.nanoseconds += (event.end - event.start).count();
    } catch (const std::bad_alloc&) {
      log_message(LogLevel::error, "no memory to add up a PerfTimer");
    }
  }

  std::vector<std::pair<std::string, RegionTotal>> totals() {
    const std::lock_guard lock(mutex_);
    return {totals_.begin(), totals_.end()};
  }

 private:
  std::mutex mutex_;
  RegionTotals totals_;
};

inline TimerSummary compare_ranks(const std::vector<std::vector<std::pair<std::string, RegionTotal>>>& by_rank) {
  std::map<std::string_view, TimerSummary::Region> regions;
  for (std::size_t rank = 0; rank < by_rank.size(); ++rank) {
    for (const auto& [name, total] : by_rank[rank]) {
      const std::chrono::nanoseconds time(total.nanoseconds);
      TimerSummary::Region& region = regions[name];
      if (region.ranks == 0 || time > region.max) {
        region.max = time;
        region.slowest_rank = static_cast<int>(rank);
      }
      region.min = region.ranks == 0 ? time : std::min(region.min, time);
      region.mean += time;
      region.calls += total.calls;
      ++region.ranks;
    }
  }
  TimerSummary summary;
  for (auto& [name, region] : regions) {
    region.name = name;
    region.mean /= region.ranks;
    summary.regions.push_back(std::move(region));
  }
  std::ranges::sort(summary.regions, [](const TimerSummary::Region& left, const TimerSummary::Region& right) {
    return left.max != right.max ? left.max > right.max : left.name < right.name;
  });
  return summary;
}

}  // namespace detail

inline std::string TimerSummary::table() const {
  using detail::concat;
  using detail::timing::format_duration;
  // The name comes last, where its length and its characters cannot disturb the columns.
  using Line = std::array<std::string, 7>;
  constexpr std::array<std::size_t, 7> widths{12, 12, 12, 14, 7, 11, 0};
  std::string text;
  const auto print = [&](const Line& line) {
    for (std::size_t column = 0; column < line.size(); ++column) {
      const std::size_t padding = widths[column] - std::min(widths[column], line[column].size());
      text.append(std::max<std::size_t>(padding, 2), ' ').append(line[column]);
    }
    text += '\n';
  };
  print({"min", "mean", "max", "slowest rank", "ranks", "calls", "region"});
  for (const Region& region : regions) {
    print({format_duration(region.min), format_duration(region.mean), format_duration(region.max),
           concat(region.slowest_rank), concat(region.ranks), concat(region.calls), region.name});
  }
  return text;
}

/// While it lives, adds up by name the `PerfTimer` and `trace::region` regions that end on the thread that made it.
class TimerTotals {
 public:
  TimerTotals() { detail::Audience::subscribe(adder_, false); }
  TimerTotals(const TimerTotals&) = delete;
  TimerTotals& operator=(const TimerTotals&) = delete;
  ~TimerTotals() { detail::Audience::unsubscribe(*adder_); }

  /// A collective. Gives every rank the same summary of the totals so far. Ranks may have run different regions.
  template <Transport T>
  asio::awaitable<TimerSummary> summarize(const BasicCommunicator<T>& comm,
                                          detail::Site site = detail::Site::current()) const {
    return gather(allgather(comm, adder_->totals(), site));
  }

 private:
  template <class Gathered>
  static asio::awaitable<TimerSummary> gather(asio::awaitable<Gathered> gathering) {
    const Gathered by_rank = co_await std::move(gathering);
    co_return detail::compare_ranks(by_rank);
  }

  std::shared_ptr<detail::RegionAdder> adder_ = std::make_shared<detail::RegionAdder>();
};

}  // namespace rankmesh
