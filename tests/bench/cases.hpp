// What the benchmark programs of all libraries share: their arguments, and the timing.
#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdio>
#include <span>
#include <string>
#include <vector>

#include "case_name.hpp"
#include "data.hpp"

namespace bench {

/// The tag of the receive that stays posted during the case plain_requests.
inline constexpr int unrelated_tag = 1000;

/// In the cases message_rate and recv_any, the receiver answers now and then, so that no sender runs far ahead.
inline bool is_answered(int iteration) {
  constexpr int messages_per_answer = 64;
  return (iteration + 1) % messages_per_answer == 0;
}

/// `repeat` runs the case of `data`, stamped and checked; `longest` is a barrier of all the ranks of the
/// job, which gives the highest of its values.
template <class T>
concept Library = requires(T& library, Data& data) {
  library.repeat(data, 1);
  { library.longest(1.0) } -> std::same_as<double>;
};

/// The loop of a library whose calls block.
template <std::invocable<int> Operation>
void repeat_blocking(Data& data, int iterations, Operation operation) {
  for (int iteration = 0; iteration < iterations; ++iteration) {
    data.stamp(iteration);
    operation(iteration);
    data.check(iteration);
  }
}

/// Microseconds an iteration. The loop grows until it lasts `wanted`, which also warms it up. The better of two such
/// loops counts, unless one iteration alone is much longer than that.
template <Library T>
double time_case(T& library, Data& data, double wanted) {
  std::vector<double> times;
  for (int iterations = 1; times.size() < 2 && (times.empty() || times[0] < 5 * wanted);) {
    library.longest(0);
    const auto start = std::chrono::steady_clock::now();
    library.repeat(data, iterations);
    const double took =
        library.longest(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
    if (took >= wanted) {
      times.push_back(took / iterations);
    } else {
      iterations = static_cast<int>(std::min(1.2 * wanted / took, 30.0) * iterations) + 1;
    }
  }
  return std::ranges::min(times);
}

/// The arguments are MILLISECONDS CASE... Rank 0 prints a line for each case.
template <Library T>
void time_cases(T& library, int rank, int ranks, std::span<char*> arguments) {
  const Place world{.rank = rank, .size = ranks};
  for (const char* name : arguments.subspan(1)) {
    const Case which = Case::parse(name);
    Data data(which, which.subgroup ? world.in_subgroup() : world);
    library.repeat(data, 1);
    data.begin_timing();
    if (const double time = time_case(library, data, 1000 * std::stod(arguments.front())); rank == 0) {
      std::printf("%.4f\n", time);
    }
  }
}

}  // namespace bench
