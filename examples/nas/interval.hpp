// Runs of consecutive indices, which say what part of an array a rank holds.
#pragma once

#include <cstddef>

namespace nas {

struct Interval {
  std::size_t begin;
  std::size_t end;

  std::size_t size() const { return end - begin; }
  bool contains(std::size_t index) const { return begin <= index && index < end; }
};

/// A rank's share of `count` indices. The shares differ by at most one, and some are empty if the ranks outnumber them.
inline Interval share_of(std::size_t count, int rank, int ranks) {
  const auto boundary = [&](int next) {
    return count * static_cast<std::size_t>(next) / static_cast<std::size_t>(ranks);
  };
  return {boundary(rank), boundary(rank + 1)};
}

}  // namespace nas
