// Keeps a rank's connections out of the processes that it forks.
//
// Peers learn of a death when the sockets close, and close-on-exec does nothing for a child that never calls exec,
// such as a data loader's worker. It would hide its parent's death for as long as it lived.
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <memory>
#include <mutex>
#include <vector>

#include <rankmesh/util/detail/containers/intrusive_list.hpp>

namespace rankmesh::detail {

/// While it lives, a forked child finds /dev/null in place of each descriptor that was added. Those must stay open for
/// as long.
class ForkShield {
 public:
  ForkShield() : entry_(new Entry) {
    [[maybe_unused]] static const int registered = ::pthread_atfork(lock, unlock, replace_all);
    const std::lock_guard guard(mutex);
    entries().push_back(*entry_);
  }

  void add(int descriptor) {
    const std::lock_guard guard(mutex);
    entry_->descriptors.push_back(descriptor);
  }

 private:
  struct Entry {
    ListHook<Entry> hook;
    std::vector<int> descriptors;
  };

  struct Remover {
    void operator()(Entry* entry) const noexcept {
      const std::lock_guard guard(mutex);
      delete entry;
    }
  };

  /// Never destroyed, since a transport may outlive main().
  static IntrusiveList<Entry, &Entry::hook>& entries() {
    static auto* const list = new IntrusiveList<Entry, &Entry::hook>;
    return *list;
  }

  static void lock() { mutex.lock(); }
  static void unlock() { mutex.unlock(); }

  /// They are not just closed, because their owners in the child may yet close the same numbers.
  static void replace_all() {
    const int null = entries().empty() ? -1 : ::open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null >= 0) {
      for (Entry& entry : entries()) {
        for (const int descriptor : entry.descriptors) {
          ::dup3(null, descriptor, O_CLOEXEC);
        }
        entry.descriptors.clear();
      }
      ::close(null);
    }
    unlock();
  }

  static inline constinit std::mutex mutex;
  std::unique_ptr<Entry, Remover> entry_;
};

}  // namespace rankmesh::detail
