// Shares the controlling terminal between the shell's job, which the launcher is in, and one rank.
//
// That rank leads a process group in the launcher's session, so the kernel stops it if it uses the terminal while it is
// not in the foreground. If the job is, the launcher then lends it the terminal, and otherwise stops the job. The
// launcher never reads the terminal itself, and so never takes what was typed for another program.
//
// A terminal sends its signals to one group. So a process of the launcher's, the listener, sits in the rank's group and
// passes them on to the job.
//
// An interactive rank, such as one under a debugger, keeps Ctrl-C to itself. It may hand the terminal on to a group of
// its own making, as gdb does while the program runs.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <optional>

#include "library.hpp"
#include "process.hpp"
#include "signals.hpp"

namespace rankmesh::cli {

/// The launcher must have a `SignalSource` first.
class Terminal {
 public:
  /// Comes with the code POLL_IN when something has been typed.
  static constexpr int typing_signal = SIGURG;

  Terminal() : device_(::open("/dev/tty", O_RDWR | O_CLOEXEC | O_NONBLOCK)) {
    ::fcntl(device_.get(), F_SETSIG, typing_signal);
    ::fcntl(device_.get(), F_SETOWN, ::getpid());
    ::fcntl(device_.get(), F_SETFL, O_NONBLOCK | O_ASYNC);
  }

  Terminal(const Terminal&) = delete;
  ~Terminal() { detach(); }

  bool exists() const noexcept { return static_cast<bool>(device_); }
  bool is_attached_to(pid_t group) const noexcept { return rank_group_ == group; }

  bool is_lent() const noexcept {
    const pid_t holder = ::tcgetpgrp(device_.get());
    if (rank_group_ == 0 || holder <= 0) {
      return false;
    }
    // A debugger that is killed leaves the terminal with the group of its program, which dies too.
    return holder == rank_group_ ||
           (is_interactive_ && (is_descendant(holder) || (::kill(-holder, 0) != 0 && errno == ESRCH)));
  }

  /// Whether the attached rank has had this signal already, or caused it.
  bool has_passed_on(const Signal& signal) const noexcept {
    return signal.code == SI_USER && listener_id_ != 0 && signal.sender == listener_id_;
  }

  /// Whether it passes on what is typed only at the end of a line, which it has then echoed.
  bool echoes_lines() const noexcept {
    termios mode{};
    return ::tcgetattr(device_.get(), &mode) == 0 && (mode.c_lflag & ICANON) != 0 && (mode.c_lflag & ECHO) != 0;
  }

  /// Whether `stty tostop` would stop a plain command that wrote to `target` now.
  bool forbids_writing_to(int target) const noexcept {
    termios mode{};
    return ::tcgetpgrp(target) > 0 && ::tcgetattr(target, &mode) == 0 && (mode.c_lflag & TOSTOP) != 0 &&
           !is_in_foreground();
  }

  /// In the rank's process, before exec. It stays stopped until `attach` has been called.
  static void prepare_rank() noexcept {
    ::setpgid(0, 0);
    restore_default_action(SIGTTIN);
    restore_default_action(SIGTTOU);
    std::raise(SIGSTOP);
  }

  void attach(pid_t rank, bool is_interactive) {
    is_interactive_ = is_interactive;
    await_child(rank, WSTOPPED | WEXITED);
    const pid_t launcher = ::getpid();
    const pid_t job = ::getpgrp();
    sigset_t all;
    sigset_t before;
    ::sigfillset(&all);
    ::sigprocmask(SIG_SETMASK, &all, &before);
    listener_id_ = listener_.emplace([&] { return listen(launcher, job, is_interactive); }).id();
    ::sigprocmask(SIG_SETMASK, &before, nullptr);
    ::setpgid(listener_id_, rank);
    rank_group_ = rank;
    offer();
    ::kill(rank, SIGCONT);
  }

  /// Returns when the listener has passed on all that it had. A rank or a debugger that was killed may have left the
  /// echo and Ctrl-C off, while the job goes on.
  void detach(bool rank_was_killed = false) {
    if (first_mode_ && (is_interactive_ || rank_was_killed) && is_lent()) {
      ::tcsetattr(device_.get(), TCSANOW, &*first_mode_);
    }
    take_back();
    rank_group_ = 0;
    if (listener_ && listener_->id() != 0) {
      listener_->signal(SIGRTMIN);
      listener_->signal(SIGCONT);
      await_child(listener_->id(), WEXITED);
    }
    listener_.reset();
  }

  /// Reaps the listener if that is the child which has ended.
  bool reap(pid_t child) { return listener_ && listener_->id() == child && listener_->status() != nullptr; }

  /// Lets the rank go on with the terminal. False if the job is in the background.
  bool lend() noexcept {
    if (rank_group_ != 0 && is_in_foreground()) {
      hand_over();
      ::kill(-rank_group_, SIGCONT);
    }
    return rank_group_ == 0 || is_lent();
  }

  /// Lends it unasked to an interactive rank, or if no script or pipeline shares the job. A program that blocks SIGTTIN
  /// could not ask.
  void offer() noexcept {
    const bool is_alone =
        ::getpgrp() == ::getpid() && !leads_to_a_process(STDOUT_FILENO) && !leads_to_a_process(STDERR_FILENO);
    if (rank_group_ != 0 && ::tcgetpgrp(STDIN_FILENO) == ::getpgrp() && (is_interactive_ || is_alone)) {
      hand_over();
    }
  }

  void take_back() const noexcept {
    if (is_lent()) {
      ::tcsetpgrp(device_.get(), ::getpgrp());
    }
  }

 private:
  /// Some shells make their pipelines of sockets.
  static bool leads_to_a_process(int descriptor) noexcept {
    struct stat file{};
    return ::fstat(descriptor, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode));
  }

  bool is_in_foreground() const noexcept { return is_lent() || ::tcgetpgrp(device_.get()) == ::getpgrp(); }

  void hand_over() noexcept {
    if (termios mode{}; !first_mode_ && ::tcgetattr(device_.get(), &mode) == 0) {
      first_mode_ = mode;
    }
    ::tcsetpgrp(device_.get(), rank_group_);
  }

  /// It ends at SIGRTMIN, which comes after every other signal that is pending.
  static int listen(pid_t launcher, pid_t job, bool rank_keeps_ctrl_c) {
    close_inherited_descriptors();
    sigset_t wanted = set_of({SIGHUP, SIGQUIT, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU, SIGRTMIN});
    if (!rank_keeps_ctrl_c) {
      ::sigaddset(&wanted, SIGINT);
    }
    siginfo_t signal{};
    while (retry_interrupted([&] { return ::sigwaitinfo(&wanted, &signal); }) != SIGRTMIN) {
      if (signal.si_signo == SIGTTIN || signal.si_signo == SIGTTOU) {
        ::kill(launcher, signal.si_signo);
      } else if (signal.si_code == SI_KERNEL || signal.si_signo == SIGTSTP) {  // an editor sends that one itself
        ::kill(-job, signal.si_signo);
      }
    }
    return 0;
  }

  Descriptor device_;
  pid_t rank_group_ = 0;
  bool is_interactive_ = false;
  std::optional<termios> first_mode_;  // in which the rank was lent it
  std::optional<ChildProcess> listener_;
  pid_t listener_id_ = 0;  // kept for the signals that outlast it
};

}  // namespace rankmesh::cli
