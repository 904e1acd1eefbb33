// The store by which a rank tells others, who may be about to sleep, that shared memory is ready.
#pragma once

#include <atomic>
#include <concepts>

namespace rankmesh::detail {

/// Orders earlier writes before the store, and the store before a later look at whether anyone sleeps.
template <std::unsigned_integral Counter>
void publish(std::atomic<Counter>& counter, Counter value) noexcept {
#if defined(__SANITIZE_THREAD__)
  counter.store(value);  // GCC's ThreadSanitizer does not support fences
#else
  // An exchange would start only after the earlier stores, giving a polling reader time to take the line away.
  counter.store(value, std::memory_order_release);
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

/// Starts to take a cache line from the core that last read it, so that a later store need not wait for that.
inline void prefetch_for_writing(const void* address) noexcept {
#if defined(__x86_64__)
  asm("prefetchw %0" : : "m"(*static_cast<const char*>(address)));  // the builtin would need a -march flag
#else
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace rankmesh::detail
