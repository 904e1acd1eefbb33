// What the stencil starts from, and the check of its answer.
//
// The field is a plane wave, with one period along each axis of the whole grid. Smoothing only scales such a wave, so
// the exact answer is known in every cell. A ghost cell that is wrong or stale spoils it, even at a corner.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <numbers>
#include <span>

#include "nas/classes.hpp"
#include "nas/stopwatch.hpp"
#include "stencil_field.hpp"
#include "stencil_torus.hpp"

namespace stencil {

inline constexpr int warm_up_steps = 2;
inline constexpr int timed_steps = 500;
inline constexpr int steps = warm_up_steps + timed_steps;

inline double wavenumber(const Torus& torus, std::size_t axis) {
  return 2 * std::numbers::pi / (side * torus.shape()[axis]);
}

inline double wave_at(const Torus& torus, const Triple& cell) {
  double phase = 0;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    phase += wavenumber(torus, axis) * (side * torus.place()[axis] + cell[axis]);
  }
  return std::cos(phase);
}

inline Field initial_field(const Torus& torus) {
  Field field;
  own_cells.for_each([&](const Triple& cell) { field[cell] = wave_at(torus, cell); });
  return field;
}

/// The largest error among the rank's cells after the last step, relative to the wave's amplitude.
inline double largest_error(const Torus& torus, const Field& field) {
  double amplitude = 1;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    amplitude *= std::pow((1 + 2 * std::cos(wavenumber(torus, axis))) / 3, steps);
  }
  double largest = 0;
  own_cells.for_each([&](const Triple& cell) {
    const double error = std::abs(field[cell] / amplitude - wave_at(torus, cell));
    largest = std::isnan(error) ? HUGE_VAL : std::max(largest, error);
  });
  return largest;
}

/// Prints the outcome, given the largest error of all and every rank's times. Gives the exit status.
inline int report(double error, std::span<const nas::Times> times) {
  const bool right = error <= nas::tolerance;
  std::printf("Stencil, %d steps on cubes of side %d, ranks: %zu\n", timed_steps, side, times.size());
  std::printf("largest error = %.1e\n", error);
  std::printf("This %s the exact answer within %g.\n", right ? "matches" : "DOES NOT match", nas::tolerance);
  nas::print_times(times);
  return right ? 0 : 1;
}

}  // namespace stencil
