// One rank's pieces of CG's vectors, and the arithmetic on them.
//
// The loops are never inlined, since GCC 12 can make a loop several times slower inside a coroutine.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "interval.hpp"

namespace nas::cg {

[[gnu::noinline]] inline double dot(std::span<const double> left, std::span<const double> right) {
  double sum = 0;
  for (std::size_t at = 0; at < left.size(); ++at) {
    sum += left[at] * right[at];
  }
  return sum;
}

/// The state of conjugate gradients on A z = x.
struct Vectors {
  /// Starts from x = (1, ..., 1), with zeros in the padding beyond the matrix's order.
  Vectors(std::size_t order, Interval piece) : x(piece.size()), z(x), residual(x), direction(x), image(x) {
    for (std::size_t index = piece.begin; index < std::min(piece.end, order); ++index) {
      x[index - piece.begin] = 1;
    }
  }

  /// Starts from z = 0.
  void restart() {
    std::ranges::fill(z, 0);
    residual = x;
    direction = x;
  }

  /// Moves z along the direction.
  [[gnu::noinline]] void advance(double distance) {
    for (std::size_t at = 0; at < z.size(); ++at) {
      z[at] += distance * direction[at];
      residual[at] -= distance * image[at];
    }
  }

  /// Takes the residual as the next direction, with this much of the last one.
  [[gnu::noinline]] void turn(double kept) {
    for (std::size_t at = 0; at < direction.size(); ++at) {
      direction[at] = residual[at] + kept * direction[at];
    }
  }

  /// Takes z, divided by its norm, as the next x.
  [[gnu::noinline]] void normalize(double norm) {
    for (std::size_t at = 0; at < x.size(); ++at) {
      x[at] = z[at] / norm;
    }
  }

  std::vector<double> x;
  std::vector<double> z;
  std::vector<double> residual;
  std::vector<double> direction;
  std::vector<double> image;  // A times the direction
};

}  // namespace nas::cg
