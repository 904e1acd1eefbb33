// The classes of the NAS kernel CG, and the check of its answer.
#pragma once

#include <array>
#include <cstddef>
#include <cstdio>
#include <optional>
#include <span>

#include "classes.hpp"
#include "stopwatch.hpp"

namespace nas::cg {

inline constexpr int rounds = 15;  // of inverse iteration
inline constexpr int steps = 25;   // of conjugate gradients, in each round

struct Problem {
  char letter;
  std::size_t order;    // of the matrix
  std::size_t entries;  // drawn for each of the sparse vectors that make up the matrix
  double shift;
  std::optional<double> published_zeta;
};

inline constexpr std::array classes{
    Problem{'S', 1'400, 7, 10, 8.5971775078648},
    Problem{'W', 7'000, 8, 12, std::nullopt},
    Problem{'A', 14'000, 11, 20, 17.130235054029},
};

/// Prints the outcome, given every rank's times. Gives the exit status.
inline int report(const Problem& problem, double zeta, std::span<const Times> times) {
  std::printf("NAS CG, class %c, ranks: %zu\n", problem.letter, times.size());
  std::printf("zeta = %.13f\n", zeta);
  std::optional<bool> right;
  if (problem.published_zeta) {
    right = matches(zeta, *problem.published_zeta);
  }
  const int status = print_verdict(right);
  print_times(times);
  return status;
}

}  // namespace nas::cg
