// What recovery_costs.cpp and recovery_on_mpi.cpp have in common, so that recovery.py can time both in one way.
#pragma once

#include <chrono>
#include <csignal>
#include <cstdio>

namespace bench {

/// In milliseconds, on a clock that all processes share.
inline void print_time() {
  const std::chrono::duration<double, std::milli> now = std::chrono::steady_clock::now().time_since_epoch();
  std::printf("%.4f\n", now.count());
  std::fflush(stdout);
}

/// To be called before each allreduce of a loop. It kills a rank in the middle, once the job is warm.
inline void kill_victim_in_time(int round, int rank, int size) {
  constexpr int warm_rounds = 200;
  if (round == warm_rounds && rank == size / 2) {
    print_time();
    std::raise(SIGKILL);
  }
}

}  // namespace bench
