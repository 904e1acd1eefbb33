// Does with the terminal's signals what a shell expects of a plain command: stops, goes on, and follows the window.
#pragma once

#include <unistd.h>

#include <csignal>
#include <utility>

#include "library.hpp"
#include "ranks.hpp"
#include "relay.hpp"
#include "signals.hpp"
#include "terminal.hpp"

namespace rankmesh::cli {

class JobControl {
 public:
  JobControl(Terminal& terminal, Ranks& ranks, Relay& relay) noexcept
      : terminal_(terminal), ranks_(ranks), relay_(relay) {}

  static bool handles(int number) noexcept {
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU || number == SIGWINCH ||
           number == Terminal::typing_signal;
  }

  /// False if a rank needs the terminal, and the job is in a background from which no shell can bring it back.
  bool on_signal(const Signal& signal) {
    if (signal.number == Terminal::typing_signal) {
      on_typing(signal);
    } else if (signal.number == SIGWINCH) {
      resize();
    } else if (signal.number != SIGTSTP) {
      return on_use_of_terminal(signal);
    } else if (!SignalSource::is_ignored(SIGTSTP)) {
      suspend(SIGTSTP);
    }
    return true;
  }

  /// Whether the job may write to `target`. If not, it has been stopped for a while, and must ask again.
  bool may_write_to(int target) { return is_ending_ || !terminal_.forbids_writing_to(target) || !stop_job(SIGTTOU); }

  /// From now on the job is not stopped for wanting the terminal, since it would never end.
  void note_ending() noexcept { is_ending_ = true; }

  /// For how long the job has been stopped since the last call.
  Clock::duration take_time_stopped() noexcept { return std::exchange(time_stopped_, {}); }

 private:
  void on_typing(const Signal& signal) {
    if (signal.code <= 0) {
      ranks_.forward(signal);  // a process has sent it
    } else if (signal.code == POLL_IN && terminal_.echoes_lines()) {
      relay_.screen().note_typed_line();
    }
  }

  bool on_use_of_terminal(const Signal& signal) {
    if (terminal_.has_passed_on(signal)) {
      return terminal_.lend() || is_ending_ || stop_job(signal.number);
    }
    if (terminal_.is_lent() && signal.code == SI_KERNEL) {
      // Another process of the job wants it, such as a pager.
      terminal_.take_back();
      ::kill(0, SIGCONT);
    } else {
      suspend(signal.number);
    }
    return true;
  }

  /// With the rest of its pipeline, or the script that started it.
  bool stop_job(int number) {
    ::kill(0, number);
    return suspend(number);
  }

  bool suspend(int number) {
    const Clock::time_point start = Clock::now();
    const bool stopped = ranks_.suspend(number);
    time_stopped_ += Clock::now() - start;
    if (stopped) {
      resize();  // only the foreground hears of a change
    }
    return stopped;
  }

  void resize() {
    relay_.copy_window_size();
    ranks_.signal(SIGWINCH);
  }

  Terminal& terminal_;
  Ranks& ranks_;
  Relay& relay_;
  Clock::duration time_stopped_{};
  bool is_ending_ = false;
};

}  // namespace rankmesh::cli
