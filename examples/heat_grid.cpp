// Solves the heat equation on a two-dimensional grid of processes, and checks the answer against the exact one.
//
// The plate wraps around from left to right, and its top and bottom are held at zero. It starts as one sine wave, which
// each time step then shrinks by a known factor.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <numbers>
#include <stdexcept>
#include <vector>

#include <rankmesh/rankmesh.hpp>

namespace rm = rankmesh;

namespace {

constexpr std::array<std::size_t, 2> plate{120, 90};
constexpr int steps = 200;
constexpr double row_angle = std::numbers::pi / (plate[0] + 1);
constexpr double column_angle = 2 * std::numbers::pi / plate[1];

double wave_at(std::size_t row, std::size_t column) {
  return std::sin(row_angle * static_cast<double>(row + 1)) * std::cos(column_angle * static_cast<double>(column));
}

void solve(rm::Communicator& comm) {
  const rm::ProcessGrid<2> grid{comm, {.periodic = {false, true}}};
  const rm::ProcessGridPart<2> part = grid.part(plate);
  const rm::Halo<2> halo{grid, part.size};

  const std::size_t width = part.size[1] + 2;
  const auto for_each_cell = [&](auto visit) {
    for (std::size_t row = 0; row < part.size[0]; ++row) {
      for (std::size_t column = 0; column < part.size[1]; ++column) {
        visit((row + 1) * width + column + 1, part.begin[0] + row, part.begin[1] + column);
      }
    }
  };
  std::vector<double> now((part.size[0] + 2) * width);
  std::vector<double> next = now;
  for_each_cell([&](std::size_t at, std::size_t row, std::size_t column) { now[at] = wave_at(row, column); });

  for (int step = 0; step < steps; ++step) {
    comm.wait(halo.exchange(now));
    for_each_cell([&](std::size_t at, std::size_t /*row*/, std::size_t /*column*/) {
      next[at] = (now[at - width] + now[at + width] + now[at - 1] + now[at + 1]) / 4;
    });
    now.swap(next);
  }

  const double decay = std::pow((std::cos(row_angle) + std::cos(column_angle)) / 2, steps);
  double error = 0;
  for_each_cell([&](std::size_t at, std::size_t row, std::size_t column) {
    error = std::max(error, std::abs(now[at] - decay * wave_at(row, column)));
  });
  if (comm.wait(rm::allreduce(comm, error, rm::max)) > 1e-12) {
    throw std::runtime_error("the result differs from the exact solution");
  }
  if (comm.rank() == 0) {
    std::printf("On %d x %d ranks, the wave has shrunk to %.6f. This matches the exact solution.\n", grid.shape()[0],
                grid.shape()[1], decay);
  }
}

}  // namespace

int main() {
  rm::run_on_local_network(6, solve);
}
