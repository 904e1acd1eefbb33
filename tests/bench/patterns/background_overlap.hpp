// Times how much of a long allreduce is left over when other work stands between its start and its wait.
#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "stopwatch.hpp"

namespace bench {

inline constexpr std::size_t gradient_length = std::size_t{8} << 20;

/// What the program does meanwhile. Each kind lasts for about three allreduces.
struct OtherWork {
  std::string name;
  std::function<void()> run;
};

/// Keeps a core busy, and leaves the memory alone.
[[gnu::noinline]] inline void compute(long steps) {
  volatile double sink = 1;
  double value = sink;
  for (long step = 0; step < steps; ++step) {
    value = value * 0.999 + 0.001;
  }
  sink = value;
}

inline std::vector<OtherWork> kinds_of_work(const Stopwatch& stopwatch, int rank, double allreduce_time) {
  constexpr long sample = 1'000'000;
  const std::chrono::duration<double, std::micro> length(3 * allreduce_time);
  const auto steps = static_cast<long>(sample * length.count() / stopwatch.measure([] { compute(sample); }));
  const std::function<void()> sleep = [length] { std::this_thread::sleep_for(length); };
  const std::function<void()> work = [steps] { compute(steps); };
  return {{"32 MiB left over after a sleep", sleep},
          {"32 MiB left over after rank 0 computes", rank == 0 ? work : sleep},
          {"32 MiB left over after all ranks compute", work}};
}

/// The time of `overlapped(work)` less that of the work by itself. Noise can take that below zero, so it has a floor.
template <std::invocable<const OtherWork&> Overlapped>
double left_over(const Stopwatch& stopwatch, const OtherWork& work, Overlapped overlapped) {
  constexpr double least = 1;
  return std::max(stopwatch.measure([&] { overlapped(work); }) - stopwatch.measure(std::cref(work.run)), least);
}

}  // namespace bench
