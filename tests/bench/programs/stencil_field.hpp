// One rank's cube of the stencil's field, with a layer of ghost cells around it.
#pragma once

#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include "stencil_torus.hpp"

namespace stencil {

inline constexpr int side = 64;

/// The cells from `begin` up to `end` along each axis. A rank's own cells count from 0, so its ghosts are at -1 and
/// at `side`.
struct Box {
  Triple begin;
  Triple end;

  std::size_t size() const {
    const int cells = (end[0] - begin[0]) * (end[1] - begin[1]) * (end[2] - begin[2]);
    return static_cast<std::size_t>(cells);
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (int plane = begin[0]; plane < end[0]; ++plane) {
      for (int row = begin[1]; row < end[1]; ++row) {
        for (int column = begin[2]; column < end[2]; ++column) {
          visit(Triple{plane, row, column});
        }
      }
    }
  }
};

inline constexpr Box own_cells{{0, 0, 0}, {side, side, side}};

class Field {
 public:
  double& operator[](const Triple& cell) { return now_[index(cell)]; }
  double operator[](const Triple& cell) const { return now_[index(cell)]; }

  /// Replaces each cell by the mean of itself and its 26 neighbours.
  [[gnu::noinline]] void smooth() {
    for (int plane = 0; plane < side; ++plane) {
      for (int row = 0; row < side; ++row) {
        smooth_row(index({plane, row, -1}));
      }
    }
    std::swap(now_, next_);
  }

 private:
  static constexpr double weight = 1.0 / 27;
  static constexpr std::size_t row_pitch = side + 2;
  static constexpr std::size_t plane_pitch = row_pitch * row_pitch;

  static std::size_t index(const Triple& cell) {
    const auto from_ghost = [&](std::size_t axis) { return static_cast<std::size_t>(cell[axis]) + 1; };
    return from_ghost(0) * plane_pitch + from_ghost(1) * row_pitch + from_ghost(2);
  }

  double sum_over_rows(std::size_t at) const { return now_[at - row_pitch] + now_[at] + now_[at + row_pitch]; }

  // Each sum over the nine nearest rows serves three cells.
  void smooth_row(std::size_t first_ghost) {
    std::array<double, row_pitch> sums;
    for (std::size_t column = 0; column < row_pitch; ++column) {
      const std::size_t at = first_ghost + column;
      sums[column] = sum_over_rows(at - plane_pitch) + sum_over_rows(at) + sum_over_rows(at + plane_pitch);
    }
    for (std::size_t column = 1; column <= side; ++column) {
      next_[first_ghost + column] = (sums[column - 1] + sums[column] + sums[column + 1]) * weight;
    }
  }

  std::vector<double> now_ = std::vector<double>(plane_pitch * row_pitch);
  std::vector<double> next_ = now_;
};

}  // namespace stencil
