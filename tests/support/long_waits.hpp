// Lets a test see in milliseconds what a rank does about a wait of a second.
#pragma once

#include <chrono>
#include <thread>

#include <rankmesh/mesh/detail/runtime/engine.hpp>
#include <rankmesh/rankmesh.hpp>

#if defined(UNDER_SANITIZERS)
/// ThreadSanitizer starts a thread of its own along with the first.
inline const bool sanitizer_is_known = rankmesh::detail::LibraryThreads::adopt_from([] {
  std::thread([] {}).join();
  return true;
});
#endif

inline void shorten_long_waits(const rankmesh::Communicator& comm, std::chrono::milliseconds period) {
  rankmesh::detail::Engine::of(*rankmesh::detail::Access::group(comm)->mesh).loop().long_waits().set_period(period);
}
