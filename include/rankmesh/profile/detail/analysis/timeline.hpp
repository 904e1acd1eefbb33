// Divides a rank's time into slices to draw: few enough for a page, however long the trace.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/analysis/activity.hpp>
#include <rankmesh/profile/detail/analysis/waits.hpp>

namespace rankmesh::detail::profiling {

/// `other` is a device's copying or, in a trace without device events, all but waiting for a rank or for data.
enum class State { computing, waiting, communicating, idle, other, awaiting_data };

using TimeByState = std::array<Nanos, 6>;

inline Nanos& time_in(TimeByState& times, State state) noexcept {
  return times[static_cast<std::size_t>(state)];
}

/// Several stretches too short to see share one slice, which has the name of the longest.
struct Slice : Interval {
  TimeByState times{};
  std::string_view name{};
  int awaited = -1;
};

class Timeline {
 public:
  Timeline(const Traces& traces, const Waits& waits, std::size_t rank, Nanos run, std::size_t most_slices) {
    const RankTrace& trace = traces.ranks[rank];
    const std::vector<Stretch> stretches = stretches_of(traces, waits, rank);
    const Labels labels(traces, trace);
    const bool fits = stretches.size() + 2 * labels.all().size() <= most_slices;
    // A long stretch can end a short slice, so each grain makes up to two.
    grain_ = fits ? 0 : 2 * run / static_cast<Nanos>(most_slices);
    for (const Stretch& stretch : stretches) {
      Nanos done = stretch.start;
      for (const Labels::Label& label : touching(labels.all(), stretch)) {
        const Interval shared = label.within(stretch);
        add({done, shared.start}, stretch, "");
        add(shared, stretch, traces.names[label.name]);
        done = shared.end;
      }
      add({done, stretch.end}, stretch, "");
    }
  }

  const std::vector<Slice>& slices() const noexcept { return slices_; }
  bool is_coarse() const noexcept { return grain_ > 0; }

  TimeByState totals{};
  std::array<TimeByName, std::tuple_size_v<TimeByState>> names_by_state;

 private:
  struct Stretch : Interval {
    State state;
    int awaited;
  };

  /// In order, and covering the whole of the rank's time.
  static std::vector<Stretch> stretches_of(const Traces& traces, const Waits& waits, std::size_t rank) {
    const RankTrace& trace = traces.ranks[rank];
    const Activity activity(trace);
    std::vector<Stretch> stretches;
    for (const Waits::Stall& stall : waits.stalls_of(rank)) {
      stretches.push_back({stall.within(activity.whole.hull()), State::waiting, traces.ranks[stall.awaited].rank});
    }
    IntervalSet rest = activity.whole.without(IntervalSet(std::vector<Interval>(stretches.begin(), stretches.end())));
    const auto take = [&](const IntervalSet& wanted, State state) {
      IntervalSet left = rest.without(wanted);
      const IntervalSet taken = rest.without(left);
      for (const Interval piece : taken.pieces()) {
        stretches.push_back({piece, state, -1});
      }
      rest = std::move(left);
    };
    take(activity.awaiting_data, State::awaiting_data);
    if (Activity::is_known(trace)) {
      take(activity.computation, State::computing);
      take(activity.unoverlapped, State::communicating);
      take(activity.idle, State::idle);
    }
    take(activity.whole, State::other);
    std::erase_if(stretches, [](const Stretch& stretch) { return stretch.length() == 0; });
    sort_by_start(stretches);
    return stretches;
  }

  void add(Interval piece, const Stretch& stretch, std::string_view name) {
    if (piece.length() == 0) {
      return;
    }
    time_in(totals, stretch.state) += piece.length();
    names_by_state[static_cast<std::size_t>(stretch.state)][name] += piece.length();
    if (slices_.empty() || slices_.back().end != piece.start || slices_.back().length() >= grain_ ||
        piece.length() >= grain_) {
      slices_.push_back({piece});
      longest_ = 0;
    }
    Slice& slice = slices_.back();
    slice.end = piece.end;
    time_in(slice.times, stretch.state) += piece.length();
    if (piece.length() > longest_) {
      longest_ = piece.length();
      slice.name = name;
      slice.awaited = stretch.awaited;
    }
  }

  std::vector<Slice> slices_;
  Nanos grain_ = 0;
  Nanos longest_ = 0;  // in the last slice
};

/// Joins legs shorter than `grain`, on the rank of the longest.
inline std::vector<Leg> coarsen(const std::vector<Leg>& path, Nanos grain) {
  std::vector<Leg> joined;
  Nanos longest = 0;
  for (const Leg& leg : path) {
    if (joined.empty() || joined.back().length() >= grain || leg.length() >= grain) {
      joined.push_back(leg);
      longest = 0;
    }
    joined.back().end = leg.end;
    joined.back().rank = leg.length() > longest ? leg.rank : joined.back().rank;
    longest = std::max(longest, leg.length());
  }
  return joined;
}

}  // namespace rankmesh::detail::profiling
