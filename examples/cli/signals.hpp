// Turns the signals that the launcher acts on into something to read.
#pragma once

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "library.hpp"

namespace rankmesh::cli {

/// They stay blocked until the process ends.
class SignalSource {
 public:
  SignalSource() {
    sigset_t taken;
    ::sigemptyset(&taken);
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP, SIGCHLD, SIGPIPE}) {
      if (std::signal(number, SIG_DFL) == SIG_IGN && number == SIGHUP) {
        std::signal(number, SIG_IGN);  // under nohup
      } else {
        ::sigaddset(&taken, number);
      }
    }
    ::sigprocmask(SIG_BLOCK, &taken, &original_);
    source_ = Descriptor(::signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC), "watch for signals");
  }

  int descriptor() const noexcept { return source_.get(); }

  /// 0 if none is pending.
  int next() const noexcept {
    signalfd_siginfo signal{};
    return ::read(source_.get(), &signal, sizeof(signal)) > 0 ? static_cast<int>(signal.ssi_signo) : 0;
  }

  void unblock_in_child() const noexcept { ::sigprocmask(SIG_SETMASK, &original_, nullptr); }

 private:
  sigset_t original_{};
  Descriptor source_;
};

}  // namespace rankmesh::cli
