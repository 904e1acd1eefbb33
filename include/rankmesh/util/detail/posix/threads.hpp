// Tells the threads that the library or a transport has started from those of the program.
#pragma once

#include <dirent.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <concepts>
#include <csignal>
#include <cstdlib>
#include <iterator>
#include <memory>
#include <mutex>
#include <set>
#include <string_view>

#include <rankmesh/util/detail/posix/descriptor.hpp>

namespace rankmesh::detail {

using ThreadIds = std::set<long>;

inline long this_thread_id() noexcept {
  return ::syscall(SYS_gettid);
}

/// Empty without /proc.
[[gnu::cold]] inline ThreadIds list_threads() {
  struct Close {
    void operator()(DIR* folder) const noexcept { ::closedir(folder); }
  };
  ThreadIds threads;
  const std::unique_ptr<DIR, Close> folder(::opendir("/proc/self/task"));
  while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
    threads.insert(std::strtol(entry->d_name, nullptr, 10));
  }
  threads.erase(0);
  return threads;
}

/// The thread never takes a signal that is meant for the program. A crash in it still reaches the program's handler.
[[gnu::cold]] inline pthread_t start_without_signals(void* (*run)(void*), void* argument, std::string_view purpose) {
  sigset_t blocked;
  ::sigfillset(&blocked);
  for (const int crash : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) {
    ::sigdelset(&blocked, crash);
  }
  sigset_t before;
  pthread_t thread{};
  ::pthread_sigmask(SIG_SETMASK, &blocked, &before);
  const int refusal = ::pthread_create(&thread, nullptr, run, argument);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (refusal != 0) {
    throw_system_error(concat("start a thread for ", purpose), refusal);
  }
  return thread;
}

class LibraryThreads {
 public:
  /// While it lives, its thread does nothing for the program but run a rank, a launcher, a recorder or requests.
  class Membership {
   public:
    Membership() {
      change([&](ThreadIds& known) { known.insert(id_); });
    }
    Membership(const Membership&) = delete;
    ~Membership() {
      change([&](ThreadIds& known) { known.erase(id_); });
    }

   private:
    long id_ = this_thread_id();
  };

  /// Calls `start`, and counts the threads that begin meanwhile as the library's. Any thread of the program's might
  /// start one too, so `start` should be no more than the calls that are known to start threads.
  template <std::invocable Start>
  static auto adopt_from(Start start) {
    const ThreadIds before = list_threads();
    auto started = start();
    const ThreadIds after = list_threads();
    change([&](ThreadIds& known) { std::ranges::set_difference(after, before, std::inserter(known, known.end())); });
    return started;
  }

  /// Whether the program surely has no thread but this one.
  static bool are_all_others() {
    ThreadIds threads = list_threads();
    bool are_known = threads.erase(this_thread_id()) == 1;
    change([&](const ThreadIds& known) { are_known = are_known && std::ranges::includes(known, threads); });
    return are_known;
  }

 private:
  template <std::invocable<ThreadIds&> Change>
  static void change(Change apply) {
    ThreadIds& known = ids();
    const std::lock_guard guard(mutex);
    apply(known);
  }

  /// Never destroyed, since a thread may outlive main().
  static ThreadIds& ids() {
    static ThreadIds* const known = [] {
      ::pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
      return new ThreadIds;
    }();
    return *known;
  }

  static inline constinit std::mutex mutex;
};

}  // namespace rankmesh::detail
