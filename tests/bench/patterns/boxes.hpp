// The arrays and boxes that the benchmarks of views and halos move, on every library.
#pragma once

#include <array>
#include <cstddef>
#include <numeric>
#include <string>
#include <vector>

#include "stopwatch.hpp"

namespace bench {

/// An array of two axes has 1 as its first.
using Triple = std::array<std::size_t, 3>;

inline std::size_t volume(const Triple& size) {
  return size[0] * size[1] * size[2];
}

/// Calls `visit` with the place and the length of each row of a box.
template <std::invocable<std::size_t, std::size_t> Visit>
void for_each_row(const Triple& extents, const Triple& begin, const Triple& size, Visit visit) {
  for (std::size_t plane = begin[0]; plane < begin[0] + size[0]; ++plane) {
    for (std::size_t row = begin[1]; row < begin[1] + size[1]; ++row) {
      visit((plane * extents[1] + row) * extents[2] + begin[2], size[2]);
    }
  }
}

/// Each value tells its rank and its place.
inline std::vector<double> numbered_array(const Triple& extents, int rank) {
  std::vector<double> array(volume(extents));
  std::iota(array.begin(), array.end(), 1e9 * rank);
  return array;
}

/// Each rank sends the box at `from` to the next rank, and receives the one at `to`.
struct ViewCase {
  void check(const std::vector<double>& array, int sender) const {
    const auto place_of = [&](const Triple& begin) {
      return (begin[0] * extents[1] + begin[1]) * extents[2] + begin[2];
    };
    for_each_row(extents, to, size, [&](std::size_t first, std::size_t length) {
      for (std::size_t place = first; place < first + length; ++place) {
        require(array[place] == 1e9 * sender + static_cast<double>(place + place_of(from) - place_of(to)), "a box");
      }
    });
  }

  std::string name;
  Triple extents;
  Triple size;
  Triple from;
  Triple to;
};

inline std::vector<ViewCase> view_cases() {
  return {{"column of 128", {1, 128, 130}, {1, 128, 1}, {0, 0, 1}, {0, 0, 129}},
          {"column of 2,048", {1, 2048, 2050}, {1, 2048, 1}, {0, 0, 1}, {0, 0, 2049}},
          {"one field of 4, 2 MiB", {1, 262'144, 4}, {1, 262'144, 1}, {0, 0, 0}, {0, 0, 1}},
          {"face of 128 x 128 x 2", {132, 132, 132}, {128, 128, 2}, {2, 2, 2}, {2, 2, 130}},
          {"face of 128 x 2 x 128", {132, 132, 132}, {128, 2, 128}, {2, 2, 2}, {2, 130, 2}},
          {"block of 512 x 512", {1, 1024, 1024}, {1, 512, 512}, {0, 0, 0}, {0, 512, 512}}};
}

/// Every axis is periodic.
struct HaloCase {
  Triple size() const { return {axes == 3 ? side : 1, side, side}; }
  Triple margin() const { return {axes == 3 ? width : 0, width, width}; }
  Triple extents() const { return {size()[0] + 2 * margin()[0], side + 2 * width, side + 2 * width}; }

  /// `rank_towards` takes an offset along each of three axes.
  template <std::invocable<std::array<int, 3>> RankTowards>
  void check(const std::vector<double>& field, RankTowards rank_towards) const {
    std::size_t place = 0;
    for (const double value : field) {
      std::array<int, 3> offset{};
      std::size_t source = place;
      for (std::size_t axis = 3, stride = 1; axis-- > 0; stride *= extents()[axis]) {
        const std::size_t index = place / stride % extents()[axis];
        offset[axis] = index < margin()[axis] ? -1 : index >= margin()[axis] + size()[axis] ? 1 : 0;
        source -= static_cast<std::size_t>(offset[axis]) * side * stride;
      }
      if (const auto axes_crossed = 3 - std::ranges::count(offset, 0);
          axes_crossed == 1 || (axes_crossed > 1 && corners)) {
        require(value == 1e9 * rank_towards(offset) + static_cast<double>(source), "a ghost cell");
      }
      ++place;
    }
  }

  std::string name;
  int axes;
  std::size_t side;
  std::size_t width;
  bool corners;
};

inline std::vector<HaloCase> halo_cases() {
  return {{"64 x 64", 2, 64, 1, false},
          {"1,024 x 1,024, with corners", 2, 1024, 1, true},
          {"16 x 16 x 16, with corners", 3, 16, 1, true},
          {"64 x 64 x 64", 3, 64, 1, false},
          {"96 x 96 x 96, width 2", 3, 96, 2, false}};
}

}  // namespace bench
