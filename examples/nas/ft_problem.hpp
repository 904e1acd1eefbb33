// The classes of the NAS kernel FT, and the check of its answer.
#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdio>
#include <optional>
#include <span>

#include "classes.hpp"
#include "stopwatch.hpp"

namespace nas::ft {

inline constexpr std::size_t steps = 6;

using Complex = std::complex<double>;
using Checksums = std::array<Complex, steps>;

/// The checksums of the first step and the last.
struct Published {
  Complex first;
  Complex last;
};

struct Problem {
  char letter;
  std::size_t nx;
  std::size_t ny;
  std::size_t nz;
  std::optional<Published> published;
};

inline constexpr std::array classes{
    Problem{'S', 64, 64, 64, Published{{554.6087004964, 484.5363331978}, {554.2683411902, 493.2597244941}}},
    Problem{'W', 128, 128, 32, std::nullopt},
    Problem{'A', 256, 256, 128, Published{{504.6735008193, 511.4047905510}, {509.1487099959, 510.7917842803}}},
};

/// Prints the outcome, given every rank's times. Gives the exit status.
inline int report(const Problem& problem, const Checksums& checksums, std::span<const Times> times) {
  std::printf("NAS FT, class %c, ranks: %zu\n", problem.letter, times.size());
  for (std::size_t step = 0; step < steps; ++step) {
    std::printf("checksum %zu = %.10f + %.10fi\n", step + 1, checksums[step].real(), checksums[step].imag());
  }
  std::optional<bool> right;
  if (problem.published) {
    right = matches(checksums.front(), problem.published->first) && matches(checksums.back(), problem.published->last);
  }
  const int status = print_verdict(right);
  print_times(times);
  return status;
}

}  // namespace nas::ft
