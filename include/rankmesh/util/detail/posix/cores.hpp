// Tells whether the calling thread has had to share its core, and moves it to another without binding it there.
#pragma once

#include <sched.h>
#include <sys/resource.h>

#include <cstddef>

namespace rankmesh::detail {

/// How often the thread has given its core to another while it could have run.
inline long count_preemptions() noexcept {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nivcsw;
}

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
