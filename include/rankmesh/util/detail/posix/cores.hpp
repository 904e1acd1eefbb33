// Moves the calling thread to another core, without binding it there.
#pragma once

#include <sched.h>

#include <cstddef>

namespace rankmesh::detail {

/// Counts among the cores that the thread may use. False if it is there already, or cannot move.
inline bool move_to_core(int index) noexcept {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof(allowed), &allowed) != 0) {
    return false;
  }
  std::size_t core = 0;
  for (int skipped = index % CPU_COUNT(&allowed); !CPU_ISSET(core, &allowed) || skipped-- > 0;) {
    ++core;
  }
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(core, &only);
  return static_cast<int>(core) != ::sched_getcpu() && ::sched_setaffinity(0, sizeof(only), &only) == 0 &&
         ::sched_setaffinity(0, sizeof(allowed), &allowed) == 0;
}

}  // namespace rankmesh::detail
