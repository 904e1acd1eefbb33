// What a rank computes between FT's transposes.
//
// The kernels are never inlined, since GCC 12 can make a loop several times slower inside a coroutine.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <span>
#include <vector>

#include "ft_problem.hpp"
#include "ft_sheet.hpp"
#include "ft_slab.hpp"
#include "random.hpp"

namespace nas::ft {

inline constexpr double diffusivity = 1e-6;
inline constexpr std::size_t samples = 1024;

/// Fills a slab that is cut along z with the initial field, transformed along x and y.
[[gnu::noinline]] inline void draw_and_transform_planes(const Problem& problem, Slab& slab) {
  Sheet plane(problem.ny, problem.nx, Direction::forward);
  Random random(2 * problem.nx * problem.ny * slab.zs().begin);
  for (std::size_t z = slab.zs().begin; z < slab.zs().end; ++z) {
    for (std::size_t y = 0; y < problem.ny; ++y) {
      for (Complex& cell : plane.row(y)) {
        cell.real(random.draw());
        cell.imag(random.draw());
      }
    }
    plane.transform_rows();
    plane.transform_columns();
    for (std::size_t y = 0; y < problem.ny; ++y) {
      std::ranges::copy(plane.row(y), slab.line(y, z).begin());
    }
  }
}

/// Transforms a slab that is cut along y along z, which completes the spectrum.
[[gnu::noinline]] inline void transform_along_z(const Problem& problem, Slab& slab) {
  Sheet sheet(problem.nz, problem.nx, Direction::forward);
  for (std::size_t y = slab.ys().begin; y < slab.ys().end; ++y) {
    for (std::size_t z = 0; z < problem.nz; ++z) {
      std::ranges::copy(slab.line(y, z), sheet.row(z).begin());
    }
    sheet.transform_columns();
    for (std::size_t z = 0; z < problem.nz; ++z) {
      std::ranges::copy(sheet.row(z), slab.line(y, z).begin());
    }
  }
}

/// What is left of each frequency of one axis after some time. A wave keeps the product of its three axes' factors.
inline std::vector<double> decay_factors(std::size_t length, std::size_t time) {
  std::vector<double> factors(length);
  for (std::size_t index = 0; index < length; ++index) {
    const double wavenumber = 2 * std::numbers::pi * static_cast<double>(std::min(index, length - index));
    factors[index] = std::exp(-diffusivity * wavenumber * wavenumber * static_cast<double>(time));
  }
  return factors;
}

/// Fills `slab` with the spectrum as it is at that time, transformed back along z. Both are cut along y.
[[gnu::noinline]] inline void decay_and_invert_along_z(const Problem& problem, Slab& spectrum, std::size_t time,
                                                       Slab& slab) {
  const std::vector<double> x_factors = decay_factors(problem.nx, time);
  const std::vector<double> y_factors = decay_factors(problem.ny, time);
  const std::vector<double> z_factors = decay_factors(problem.nz, time);
  Sheet sheet(problem.nz, problem.nx, Direction::backward);
  for (std::size_t y = slab.ys().begin; y < slab.ys().end; ++y) {
    for (std::size_t z = 0; z < problem.nz; ++z) {
      const double line_factor = y_factors[y] * z_factors[z];
      std::ranges::transform(spectrum.line(y, z), x_factors, sheet.row(z).begin(),
                             [=](Complex wave, double x_factor) { return wave * (x_factor * line_factor); });
    }
    sheet.transform_columns();
    for (std::size_t z = 0; z < problem.nz; ++z) {
      std::ranges::copy(sheet.row(z), slab.line(y, z).begin());
    }
  }
}

/// Transforms each plane of a slab that is cut along z back along x and y. Gives the slab's part of the checksum.
[[gnu::noinline]] inline Complex invert_and_sample_planes(const Problem& problem, Slab& slab) {
  Sheet plane(problem.ny, problem.nx, Direction::backward);
  Complex sum;
  for (std::size_t z = slab.zs().begin; z < slab.zs().end; ++z) {
    for (std::size_t y = 0; y < problem.ny; ++y) {
      std::ranges::copy(slab.line(y, z), plane.row(y).begin());
    }
    plane.transform_rows();
    plane.transform_columns();
    for (std::size_t sample = 1; sample <= samples; ++sample) {
      if (5 * sample % problem.nz == z) {
        sum += plane.row(3 * sample % problem.ny)[sample % problem.nx];
      }
    }
  }
  return sum / static_cast<double>(problem.nx * problem.ny * problem.nz);
}

}  // namespace nas::ft
