// One rank's share of FT's grid, in either of the two ways in which the grid is cut.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "ft_problem.hpp"
#include "interval.hpp"

namespace nas::ft {

/// All the lines along x that have their y and z in two intervals. They lie in one part for each rank, so that an
/// all-to-all of the parts turns slabs that are cut along z into slabs that are cut along y, or the other way round.
class Slab {
 public:
  /// Has every y, and this rank's share of z.
  static Slab cut_along_z(const Problem& problem, int rank, int ranks) {
    Slab slab(problem.nx, {0, problem.ny}, share_of(problem.nz, rank, ranks));
    for (int peer = 0; peer < ranks; ++peer) {
      slab.append_part(share_of(problem.ny, peer, ranks), slab.zs_);
    }
    return slab;
  }

  /// Has every z, and this rank's share of y.
  static Slab cut_along_y(const Problem& problem, int rank, int ranks) {
    Slab slab(problem.nx, share_of(problem.ny, rank, ranks), {0, problem.nz});
    for (int peer = 0; peer < ranks; ++peer) {
      slab.append_part(slab.ys_, share_of(problem.nz, peer, ranks));
    }
    return slab;
  }

  Interval ys() const { return ys_; }
  Interval zs() const { return zs_; }
  std::span<Complex> line(std::size_t y, std::size_t z) { return cells().subspan(line_starts_[index(y, z)], nx_); }

  std::span<Complex> cells() { return cells_; }
  /// The number of cells in each rank's part.
  std::span<const int> counts() const { return counts_; }

 private:
  Slab(std::size_t nx, Interval ys, Interval zs)
      : nx_(nx), ys_(ys), zs_(zs), line_starts_(ys.size() * zs.size()), cells_(nx * line_starts_.size()) {}

  std::size_t index(std::size_t y, std::size_t z) const { return (z - zs_.begin) * ys_.size() + (y - ys_.begin); }

  void append_part(Interval ys, Interval zs) {
    for (std::size_t z = zs.begin; z < zs.end; ++z) {
      for (std::size_t y = ys.begin; y < ys.end; ++y) {
        line_starts_[index(y, z)] = placed_;
        placed_ += nx_;
      }
    }
    counts_.push_back(static_cast<int>(nx_ * ys.size() * zs.size()));
  }

  std::size_t nx_;
  Interval ys_;
  Interval zs_;
  std::vector<std::size_t> line_starts_;
  std::vector<Complex> cells_;
  std::vector<int> counts_;
  std::size_t placed_ = 0;
};

}  // namespace nas::ft
