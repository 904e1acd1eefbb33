// The cores that a process may use, which under `taskset` or a batch system are fewer than the machine's.
#pragma once

#include <sched.h>

#include <algorithm>
#include <cstddef>

namespace cores {

/// Empty if the system does not say.
inline cpu_set_t usable() {
  cpu_set_t set{};
  sched_getaffinity(0, sizeof(set), &set);
  return set;
}

inline int count() {
  const cpu_set_t set = usable();
  return std::max(CPU_COUNT(&set), 1);
}

/// Deals the cores out among the ranks, and keeps this process to its own. Some kernels would otherwise leave ranks
/// that often wait for each other on one core, while the others are idle. If the system refuses, nothing changes.
inline void keep_to_share(int rank, int ranks) {
  cpu_set_t share = usable();
  int dealt = 0;
  for (std::size_t core = 0; core < CPU_SETSIZE; ++core) {
    if (!CPU_ISSET(core, &share)) {
      continue;
    }
    if (dealt++ % ranks != rank) {
      CPU_CLR(core, &share);
    }
  }
  sched_setaffinity(0, sizeof(share), &share);
}

}  // namespace cores
