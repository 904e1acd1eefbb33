// Turns the signals that the launcher acts on into something to read.
#pragma once

#include <sys/signalfd.h>
#include <unistd.h>

#include <concepts>
#include <csignal>
#include <initializer_list>
#include <optional>

#include "library.hpp"

namespace rankmesh::cli {

inline sigset_t set_of(std::initializer_list<int> numbers) noexcept {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int number : numbers) {
    ::sigaddset(&set, number);
  }
  return set;
}

/// Those whose meaning is the program's own affair, such as a scheduler's warning that time is running out.
inline sigset_t signals_for_the_program() noexcept {
  return set_of({SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGABRT});
}

/// Lets the signal take its default action from now on, and at once if it is pending.
inline void restore_default_action(int number) noexcept {
  const sigset_t only = set_of({number});
  std::signal(number, SIG_DFL);
  ::sigprocmask(SIG_UNBLOCK, &only, nullptr);
}

struct Signal {
  int number = 0;
  /// Such as SI_KERNEL, for one from the terminal.
  int code = 0;
  pid_t sender = 0;

  bool is_for_the_program() const noexcept {
    const sigset_t set = signals_for_the_program();
    return ::sigismember(&set, number) == 1;
  }
};

/// They stay blocked until the process ends. Even one that is ignored can be read then.
class SignalSource {
 public:
  SignalSource() : children_were_ignored_(std::signal(SIGCHLD, SIG_DFL) == SIG_IGN) {
    sigset_t taken = signals_for_the_program();
    for (const int number :
         {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH, SIGURG, SIGCHLD, SIGPIPE}) {
      ::sigaddset(&taken, number);
    }
    source_ = Descriptor(::signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC), "watch for signals");
    ::sigaddset(&taken, SIGCONT);  // which then stays pending, to show that the launcher was stopped
    ::sigprocmask(SIG_BLOCK, &taken, &original_);
  }

  int descriptor() const noexcept { return source_.get(); }

  std::optional<Signal> next() const noexcept {
    signalfd_siginfo signal{};
    if (::read(source_.get(), &signal, sizeof(signal)) <= 0) {
      return std::nullopt;
    }
    return Signal{static_cast<int>(signal.ssi_signo), signal.ssi_code, static_cast<pid_t>(signal.ssi_pid)};
  }

  /// Whether the launcher was started so, as nohup does with SIGHUP. The ranks inherit that.
  static bool is_ignored(int number) noexcept {
    struct sigaction action{};
    ::sigaction(number, nullptr, &action);
    return action.sa_handler == SIG_IGN;
  }

  /// Calls `prepare`, and then has a signal such as SIGTSTP stop the launcher, unless SIGCONT has come meanwhile. False
  /// if the kernel drops it, as it does when no shell could ever continue the job.
  template <std::invocable Prepare>
  static bool stop_with(int number, Prepare prepare) {
    const sigset_t only = set_of({number});
    std::raise(number);
    prepare();
    ::sigprocmask(SIG_UNBLOCK, &only, nullptr);
    ::sigprocmask(SIG_BLOCK, &only, nullptr);
    sigset_t pending;
    ::sigpending(&pending);
    return ::sigismember(&pending, SIGCONT) == 1;
  }

  void restore_in_child() const noexcept {
    std::signal(SIGCHLD, children_were_ignored_ ? SIG_IGN : SIG_DFL);
    ::sigprocmask(SIG_SETMASK, &original_, nullptr);
  }

 private:
  bool children_were_ignored_;
  sigset_t original_{};
  Descriptor source_;
};

}  // namespace rankmesh::cli
