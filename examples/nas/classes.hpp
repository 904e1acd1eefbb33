// A NAS kernel comes in classes, which are sizes named by a letter, and some classes have a published answer.
#pragma once

#include <array>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdio>
#include <optional>
#include <string_view>

namespace nas {

inline constexpr int usage_status = 2;
inline constexpr double tolerance = 1e-10;

/// The class that the command line names. If it names none, this prints the usage.
template <class Problem, std::size_t Count>
std::optional<Problem> choose_class(const std::array<Problem, Count>& classes, int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "Usage: %s CLASS, where CLASS is S, W or A\n", argv[0]);
    return std::nullopt;
  }
  for (const Problem& problem : classes) {
    if (argv[1] == std::string_view(&problem.letter, 1)) {
      return problem;
    }
  }
  std::fprintf(stderr, "%s: there is no class '%s'; choose S, W or A\n", argv[0], argv[1]);
  return std::nullopt;
}

template <class Number>
bool matches(Number found, Number published) {
  return std::abs(found - published) <= tolerance * std::abs(published);
}

/// Says whether the answer is right, which is unknown if there is nothing to compare it with. Gives the exit status.
inline int print_verdict(std::optional<bool> right) {
  if (!right.has_value()) {
    std::puts("This program has no published answer for the class.");
    return 0;
  }
  std::printf("This %s the published answer within %g.\n", *right ? "matches" : "DOES NOT match", tolerance);
  return *right ? 0 : 1;
}

}  // namespace nas
