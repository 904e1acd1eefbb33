// Watches the ranks of this host to the end: relays their output, forwards signals, and stops the job when one fails
// or aborts it.
#pragma once

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstring>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "job_control.hpp"
#include "library.hpp"
#include "outcome.hpp"
#include "placement.hpp"
#include "ranks.hpp"
#include "relay.hpp"
#include "signals.hpp"
#include "terminal.hpp"

namespace rankmesh::cli {

class Supervisor {
 public:
  Supervisor(std::string job, Clock::duration grace, Tolerance tolerance)
      : outcome_(std::move(job)), tolerance_(std::move(tolerance)), grace_(grace) {}

  /// Gives why the program could not be executed, or 0.
  int start(const std::vector<std::string>& command, const RankPlace& place) {
    const int error = ranks_.start(command, place, signals_, relay_);
    outcome_.read_reports();
    return error;
  }

  /// Gives how the launcher is to end.
  ExitStatus watch() {
    // When a wrapper script dies, the program behind it is still owed its grace period.
    while (ranks_.any_is_running() || (is_ending() && ranks_.any_has_processes())) {
      step(std::min(next_signal_at_, continue_at_));
      reap();
      continue_stopped_ranks();
      escalate();
      answer_for_absent_ranks();
    }
    finish_output();
    const int status = conclude();
    // A reader that has stalled may not keep a launcher that was told to stop.
    while (!relay_.queue().empty() && Clock::now() < give_up_output_at_) {
      step(give_up_output_at_);
    }
    if (status == 0 && relay_.queue().error() != 0) {
      throw_system_error("write the ranks' output", relay_.queue().error());
    }
    // A shell goes on with its loop or script unless the command has died of the Ctrl-C.
    return {.signal = had_ctrl_c_ && !outcome_.blame().abort() ? SIGINT : 0, .code = status};
  }

 private:
  /// How long ranks get to notice a failure and end by themselves, and their children to finish writing.
  static constexpr Clock::duration moment = std::chrono::seconds(1);

  bool is_ending() const noexcept { return stopping_ || failed_; }

  /// A failure must not take the debugger away from the person who is looking for its cause.
  bool is_held() const noexcept { return failed_ && !stopping_ && ranks_.interactive() != nullptr; }

  void step(Clock::time_point deadline) {
    OutputQueue& queue = relay_.queue();
    std::vector<pollfd> watched{
        {signals_.descriptor(), POLLIN, 0}, {outcome_.descriptor(), POLLIN, 0}, queue.interest()};
    const std::size_t first_stream = watched.size();
    const Clock::time_point due = relay_.watch(watched);
    poll_until(watched, std::min(deadline, due));
    take_signals();  // first, since a rank's output may answer a line that was typed
    relay_.read(std::span(watched).subspan(first_stream));
    if (!queue.empty() && job_control_.may_write_to(queue.interest().fd)) {
      queue.write_some();
    }
    outcome_.read_reports();
    next_signal_at_ = deadline_after(job_control_.take_time_stopped(), next_signal_at_);
  }

  void take_signals() {
    while (const std::optional<Signal> signal = signals_.next()) {
      on_signal(*signal);
    }
  }

  void on_signal(const Signal& signal) {
    const int number = signal.number;
    if (number == SIGCHLD) {
      child_ended_ = true;
    } else if (JobControl::handles(number)) {
      if (!job_control_.on_signal(signal)) {
        relay_.say("a rank needs the terminal, and no shell can bring this job to the foreground");
        interrupt({SIGHUP});
      }
    } else if (number == SIGPIPE && signal.sender == ::getpid()) {
      return;  // the write has failed too
    } else if (signal.is_for_the_program() || SignalSource::is_ignored(number)) {
      forwarded_.insert(number);
      ranks_.forward(signal);
    } else {
      interrupt(signal);
    }
  }

  void interrupt(const Signal& signal) {
    // Only Ctrl-C is urgent when repeated: tools such as timeout(1) send one SIGTERM twice.
    if (interrupted_by_ == 0 || signal.number == SIGINT) {
      stop_ranks(interrupted_by_ == 0 ? signal : Signal{SIGKILL});
    }
    interrupted_by_ = interrupted_by_ == 0 ? signal.number : interrupted_by_;
    had_ctrl_c_ = had_ctrl_c_ || signal.number == SIGINT;
    give_up_output_at_ = std::min(give_up_output_at_, deadline_after(grace_));
  }

  void reap() {
    if (!std::exchange(child_ended_, false)) {
      return;
    }
    const bool was_held = is_held();
    while (const std::optional<Ranks::Exit> exit = ranks_.next_exit()) {
      if (exit->kept_ctrl_c && !stopping_) {
        ::kill(0, SIGINT);  // as the terminal would have done
      }
      take_signals();  // the rank may have died of a Ctrl-C that reached it first
      outcome_.read_reports();
      on_exit(exit->rank, exit->status);
    }
    if (was_held && !is_held() && !stopping_) {
      next_signal_at_ = std::min(next_signal_at_, deadline_after(moment));
    }
  }

  /// A job ends with its first failed rank. A tolerant one ends with a rank that it needs, or the last of this host.
  void on_exit(int rank, const ExitStatus& status) {
    const bool failed = shell_status(status) != 0 && !stopping_;
    if (failed && !outcome_.blame().abort() && tolerance_.absorb(rank) && ++pardoned_ < ranks_.all().size()) {
      relay_.say(outcome_.pardon(rank, status) + (failed_ ? "" : "; the job goes on without it"));
      return;
    }
    outcome_.note_exit(rank, status, !stopping_);
    if (shell_status(status) == 0) {
      continue_at_ = std::min(continue_at_, tolerance_.time_to_continue_ranks());
    }
    if (failed && !failed_) {
      note_failure(concat("rank ", rank, " ", status.describe()));
      // A signal that has killed a wrapper has also reached the programs, which may be writing a checkpoint.
      const bool was_signalled = forwarded_.contains(shell_status(status) - killed_by_signal);
      next_signal_at_ = std::min(next_signal_at_, deadline_after(was_signalled ? std::max(grace_, moment) : moment));
    }
  }

  void continue_stopped_ranks() {
    if (Clock::now() >= continue_at_) {
      continue_at_ = never;
      ranks_.signal(SIGCONT);
    }
  }

  void answer_for_absent_ranks() {
    for (RankProcess& rank : ranks_.all()) {
      const int number = rank.place().rank;
      if ((!is_ending() || is_held()) && !rank.is_running() && outcome_.is_awaited(number) && !rank.has_processes()) {
        const std::string account = outcome_.excuse(number);
        const bool lacked_input = !rank.place().wrapper.empty() && !rank.place().gets_input;
        relay_.say(concat("rank ", number, " ", account,
                          lacked_input ? concat("; if its wrapper reads commands, add --stdin ", number) : ""));
        ranks_.stand_in_for(rank.place(), "it " + account);
      }
    }
  }

  void escalate() {
    if (const std::optional<JobAbort>& abort = outcome_.blame().abort(); abort && !stopping_) {
      note_failure(describe_abort(*abort));
      next_signal_at_ = std::min(next_signal_at_, stop_time_after_abort(ranks_.is_running(abort->rank)));
    }
    if (is_held()) {
      next_signal_at_ = never;
    } else if (Clock::now() >= next_signal_at_) {
      stop_ranks({stopping_ ? SIGKILL : SIGTERM});
    }
  }

  void note_failure(const std::string& cause) {
    if (!std::exchange(failed_, true) && is_held()) {
      const RankPlace& place = *ranks_.interactive();
      relay_.say(concat(cause, "; the job ends when rank ", place.rank, "'s ", place.wrapper.front(), " does"));
    }
  }

  void stop_ranks(const Signal& signal) {
    stopping_ = true;
    job_control_.note_ending();
    ranks_.forward(signal);
    ranks_.signal(SIGCONT);  // or a stopped rank could not act on it
    next_signal_at_ = signal.number == SIGKILL ? never : deadline_after(grace_);
  }

  /// A process that has left its rank's group may still be writing.
  void finish_output() {
    const Clock::time_point soon = deadline_after(moment);
    const auto deadline = [&] { return stopping_ && next_signal_at_ != never ? next_signal_at_ : soon; };
    while (relay_.has_open_streams() && Clock::now() < deadline()) {
      step(deadline());
    }
    relay_.drain();
    ranks_.clear();
  }

  int conclude() {
    std::optional<JobOutcome::Finding> finding = outcome_.finding();
    if (!finding && interrupted_by_ != 0) {
      finding = {concat("stopped by signal ", interrupted_by_, " (", ::strsignal(interrupted_by_), ")"),
                 shell_status({.signal = interrupted_by_})};
    }
    if (!finding) {
      return 0;
    }
    if (const int error = relay_.queue().error(); error != 0) {
      relay_.say(concat("cannot write the ranks' output: ", std::strerror(error)));
    }
    relay_.say(finding->text + (outcome_.blame().abort() ? "" : tolerance_.epilogue()));
    relay_.queue().write_some();
    return finding->status;
  }

  SignalSource signals_;
  Terminal terminal_;
  Relay relay_;
  Ranks ranks_{terminal_};
  JobControl job_control_{terminal_, ranks_, relay_};
  JobOutcome outcome_;
  Tolerance tolerance_;
  Clock::duration grace_;
  std::size_t pardoned_ = 0;
  std::set<int> forwarded_;  // without stopping the job
  Clock::time_point next_signal_at_ = never;
  Clock::time_point continue_at_ = never;
  Clock::time_point give_up_output_at_ = never;
  int interrupted_by_ = 0;
  bool had_ctrl_c_ = false;
  bool failed_ = false;
  bool stopping_ = false;
  bool child_ended_ = false;
};

}  // namespace rankmesh::cli
