// Has the kernel kill this process at a set time, whatever it is stuck in by then.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <ctime>

#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>

namespace rankmesh::detail {

/// It calls the kernel directly, because before glibc 2.34 the wrappers need a library of their own.
class KillTimer {
 public:
  KillTimer() {
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGKILL;
    if (::syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &id_) != 0) {
      throw_system_error("create the timer for kill_after");
    }
  }

  KillTimer(const KillTimer&) = delete;
  ~KillTimer() { ::syscall(SYS_timer_delete, id_); }

  /// Replaces the time that was set before.
  void set(Clock::duration delay) const noexcept {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(delay);
    itimerspec time{};
    time.it_value = {.tv_sec = seconds.count(), .tv_nsec = std::chrono::nanoseconds(delay - seconds).count()};
    ::syscall(SYS_timer_settime, id_, 0, &time, nullptr);
  }

 private:
  int id_ = 0;
};

}  // namespace rankmesh::detail
