// Stretches of time, and sets of them.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

namespace rankmesh::detail::profiling {

/// A double could not hold PyTorch's timestamps to the nanosecond.
using Nanos = std::int64_t;

inline constexpr Nanos millisecond = 1'000'000;

struct Interval {
  Nanos start = 0;
  Nanos end = 0;

  /// Holds no time, and leaves no mark on what it is widened to.
  static constexpr Interval none() noexcept {
    return {std::numeric_limits<Nanos>::max(), std::numeric_limits<Nanos>::min()};
  }

  bool exists() const noexcept { return start <= end; }
  Nanos length() const noexcept { return exists() ? end - start : 0; }
  Interval within(Interval other) const noexcept { return {std::max(start, other.start), std::min(end, other.end)}; }

  void widen(Interval other) noexcept {
    start = std::min(start, other.start);
    end = std::max(end, other.end);
  }

  bool operator==(const Interval&) const = default;
};

/// The items that share time with `window`, out of some that are in order and do not overlap.
template <std::derived_from<Interval> Item>
std::span<const Item> touching(const std::vector<Item>& items, Interval window) noexcept {
  const auto first =
      std::partition_point(items.begin(), items.end(), [&](const Item& item) { return item.end <= window.start; });
  return {first, std::partition_point(first, items.end(), [&](const Item& item) { return item.start < window.end; })};
}

/// Of two that start together, the outer comes first.
template <std::ranges::random_access_range Items>
  requires std::derived_from<std::ranges::range_value_t<Items>, Interval>
void sort_by_start(Items& items) {
  const auto earlier = [](const Interval& left, const Interval& right) {
    return left.start != right.start ? left.start < right.start : left.end > right.end;
  };
  if (!std::is_sorted(items.begin(), items.end(), earlier)) {
    std::sort(items.begin(), items.end(), earlier);
  }
}

class IntervalSet {
 public:
  IntervalSet() = default;

  /// The union of any intervals, in any order.
  explicit IntervalSet(std::vector<Interval> intervals) : pieces_(std::move(intervals)) {
    std::erase_if(pieces_, [](Interval piece) { return piece.length() == 0; });
    sort_by_start(pieces_);
    std::size_t kept = 0;
    for (const Interval piece : pieces_) {
      if (kept > 0 && piece.start <= pieces_[kept - 1].end) {
        pieces_[kept - 1].widen(piece);
      } else {
        pieces_[kept++] = piece;
      }
    }
    pieces_.resize(kept);
  }

  explicit IntervalSet(Interval only) : IntervalSet(std::vector{only}) {}

  const std::vector<Interval>& pieces() const noexcept { return pieces_; }

  Interval hull() const noexcept {
    return pieces_.empty() ? Interval::none() : Interval{pieces_.front().start, pieces_.back().end};
  }

  bool contains(Nanos time) const noexcept { return !touching(pieces_, {time, time + 1}).empty(); }

  Nanos length_within(Interval window) const noexcept {
    Nanos total = 0;
    for (const Interval piece : touching(pieces_, window)) {
      total += piece.within(window).length();
    }
    return total;
  }

  Nanos length_within(const IntervalSet& windows) const noexcept {
    Nanos total = 0;
    for (const Interval window : windows.pieces_) {
      total += length_within(window);
    }
    return total;
  }

  Nanos length() const noexcept { return length_within(hull()); }

  IntervalSet without(const IntervalSet& other) const {
    IntervalSet rest;
    rest.pieces_.reserve(pieces_.size() + other.pieces_.size());  // what is not touched takes no memory
    for (Interval piece : pieces_) {
      for (const Interval hole : touching(other.pieces_, piece)) {
        if (hole.start > piece.start) {
          rest.pieces_.push_back({piece.start, hole.start});
        }
        piece.start = hole.end;
      }
      if (piece.length() > 0) {
        rest.pieces_.push_back(piece);
      }
    }
    return rest;
  }

  IntervalSet shared_with(const IntervalSet& other) const { return without(without(other)); }

 private:
  std::vector<Interval> pieces_;
};

}  // namespace rankmesh::detail::profiling
