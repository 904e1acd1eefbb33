// Owns a forked process: it cannot outlive its owner, and is always reaped.
#pragma once

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <concepts>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <string>
#include <utility>

#include <rankmesh/launch/detail/local/child_exit.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail {

/// How a process ended.
struct ExitStatus {
  int signal = 0;
  int code = 0;

  std::string describe() const {
    return signal != 0 ? concat("was killed by signal ", signal, " (", ::strsignal(signal), ")")
                       : concat("exited with status ", code);
  }
};

class ChildProcess {
 public:
  /// Forks. The child calls `body`, and exits with its result.
  template <std::invocable Body>
  explicit ChildProcess(Body body) {
    flush_standard_streams();  // or the child would write the parent's buffered output again
    const pid_t parent = ::getpid();
    pid_ = ::fork();
    if (pid_ < 0) {
      throw_system_error(errno == EAGAIN ? "start a process (see ulimit -u)" : "start a process");
    }
    if (pid_ == 0) {
      become_child(parent, body);
    }
    exit_event_ = Descriptor(static_cast<int>(::syscall(pidfd_open_call, pid_, 0)));
  }

  ChildProcess(ChildProcess&& other) noexcept
      : pid_(std::exchange(other.pid_, 0)), exit_event_(std::move(other.exit_event_)), status_(other.status_) {}

  ~ChildProcess() {
    if (pid_ > 0) {
      ::kill(pid_, SIGKILL);
      retry_interrupted([&] { return ::waitpid(pid_, nullptr, 0); });
    }
  }

  /// 0 once it has been reaped.
  pid_t id() const noexcept { return pid_; }

  /// Becomes readable when the process ends; -1 where the kernel has no pidfd, and `status()` must be polled.
  int exit_event() const noexcept { return exit_event_.get(); }

  void signal(int number) const noexcept {
    if (pid_ > 0) {
      ::kill(pid_, number);
    }
  }

  /// Signals the process group that it leads, as long as it runs.
  void signal_group(int number) const noexcept {
    if (pid_ > 0) {
      ::kill(-pid_, number);
    }
  }

  /// Null while the process runs.
  const ExitStatus* status() {
    int raw = 0;
    // waitpid fails if the program ignores SIGCHLD or reaps its children itself; the process is gone all the same.
    if (pid_ > 0 && retry_interrupted([&] { return ::waitpid(pid_, &raw, WNOHANG); }) != 0) {
      pid_ = 0;
      status_ = WIFSIGNALED(raw) ? ExitStatus{.signal = WTERMSIG(raw)} : ExitStatus{.code = WEXITSTATUS(raw)};
    }
    return pid_ > 0 ? nullptr : &status_;
  }

  /// For a later sibling's copy of this object, which must neither kill nor wait.
  void disown() noexcept { pid_ = 0; }

 private:
  /// Headers older than Linux 5.3 have no name for it.
  static constexpr long pidfd_open_call = 434;

  template <class Body>
  [[noreturn]] static void become_child(pid_t parent, Body& body) noexcept {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != parent) {
      ::_exit(EXIT_FAILURE);
    }
    ChildExit::mark_inherited_handlers();
    ChildExit::leave(body());
  }

  pid_t pid_ = 0;
  Descriptor exit_event_;
  ExitStatus status_;
};

}  // namespace rankmesh::detail
