// The stencil's ranks, as a 3-D grid that is periodic along every axis.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

namespace stencil {

inline constexpr std::size_t axes = 3;

/// A point, an offset or a shape. The last axis varies fastest, among both ranks and cells.
using Triple = std::array<int, axes>;

/// One rank's place in the grid, which is as near to a cube as the number of ranks allows.
class Torus {
 public:
  Torus(int rank, int ranks)
      : shape_(shape_for(ranks)),
        place_{rank / (shape_[1] * shape_[2]), rank / shape_[2] % shape_[1], rank % shape_[2]} {}

  const Triple& shape() const { return shape_; }
  const Triple& place() const { return place_; }

  /// Along an axis that has one rank, a rank is its own neighbour.
  int neighbour(const Triple& offset) const {
    int rank = 0;
    for (std::size_t axis = 0; axis < axes; ++axis) {
      rank = rank * shape_[axis] + (place_[axis] + offset[axis] + shape_[axis]) % shape_[axis];
    }
    return rank;
  }

 private:
  /// Gives each prime factor, from the largest down, to the axis that is shortest so far.
  static Triple shape_for(int ranks) {
    if (ranks == 1) {
      return {1, 1, 1};
    }
    int factor = 2;
    while (ranks % factor != 0) {
      ++factor;
    }
    Triple shape = shape_for(ranks / factor);
    *std::ranges::min_element(shape) *= factor;
    return shape;
  }

  Triple shape_;
  Triple place_;
};

}  // namespace stencil
