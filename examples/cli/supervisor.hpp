// Watches the ranks of this host to the end: relays their output, forwards signals, and stops the job when one fails
// or aborts it.
#pragma once

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstring>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "library.hpp"
#include "outcome.hpp"
#include "output.hpp"
#include "rank_process.hpp"
#include "signals.hpp"

namespace rankmesh::cli {

class Supervisor {
 public:
  Supervisor(std::string job, Clock::duration grace, bool tolerant)
      : outcome_(std::move(job), tolerant), grace_(grace) {}

  /// Gives why the program could not be executed, or 0.
  int start(const std::vector<std::string>& command, const RankPlace& place) {
    RankProcess& rank = ranks_.emplace_back(command, place, signals_);
    running_.push_back(&rank);
    outcome_.read_reports();
    return rank.start_error();
  }

  /// Gives the status for the launcher to exit with.
  int watch() {
    while (!running_.empty()) {
      escalate();
      step(next_signal_at_);
      reap();
    }
    finish_output();
    const int status = conclude();
    // A reader that has stalled may not keep a launcher that was told to stop.
    while (!output_.empty() && Clock::now() < give_up_output_at_) {
      step(give_up_output_at_);
    }
    if (status == 0 && output_.error() != 0) {
      throw_system_error("write the ranks' output", output_.error());
    }
    return status;
  }

 private:
  static constexpr Clock::time_point never = Clock::time_point::max();
  /// How long ranks get to notice a failure and end by themselves, and their children to finish writing.
  static constexpr std::chrono::seconds moment{1};

  void step(Clock::time_point deadline) {
    std::vector<pollfd> watched{
        {signals_.descriptor(), POLLIN, 0}, {outcome_.descriptor(), POLLIN, 0}, output_.interest()};
    const std::size_t first_source = watched.size();
    const std::vector<LineSource*> sources = output_.full() ? std::vector<LineSource*>() : open_sources();
    for (const LineSource* source : sources) {
      watched.push_back({source->descriptor(), POLLIN, 0});
    }
    poll_until(watched, deadline);
    for (std::size_t index = 0; index < sources.size(); ++index) {
      if (watched[first_source + index].revents != 0) {
        sources[index]->read_some(output_);
      }
    }
    output_.write_some();
    outcome_.read_reports();
    while (const int number = signals_.next()) {
      on_signal(number);
    }
  }

  std::vector<LineSource*> open_sources() {
    std::vector<LineSource*> sources;
    for (RankProcess& rank : ranks_) {
      for (LineSource& stream : rank.streams()) {
        if (stream.descriptor() >= 0) {
          sources.push_back(&stream);
        }
      }
    }
    return sources;
  }

  void on_signal(int number) {
    if (number == SIGCHLD) {
      child_ended_ = true;
    } else if (number == SIGUSR1 || number == SIGUSR2) {
      signal_ranks(number);
    } else if (number == SIGTSTP) {
      signal_ranks(SIGSTOP);
      std::raise(SIGSTOP);
      signal_ranks(SIGCONT);
    } else if (number != SIGPIPE) {
      // Only Ctrl-C is urgent when repeated: tools such as timeout(1) send one SIGTERM twice.
      if (interrupted_by_ == 0 || number == SIGINT) {
        stop_ranks(interrupted_by_ == 0 ? number : SIGKILL);
      }
      interrupted_by_ = interrupted_by_ == 0 ? number : interrupted_by_;
      give_up_output_at_ = std::min(give_up_output_at_, deadline_after(grace_));
    }
  }

  void reap() {
    if (!std::exchange(child_ended_, false)) {
      return;
    }
    std::erase_if(running_, [this](RankProcess* rank) {
      const ExitStatus* status = rank->process().status();
      if (status != nullptr) {
        outcome_.read_reports();
        on_exit(rank->rank(), *status);
      }
      return status != nullptr;
    });
  }

  /// A job ends with its first failed rank. A tolerant one ends only with rank 0, or with the last rank of this host.
  void on_exit(int rank, const ExitStatus& status) {
    const bool failed = shell_status(status) != 0 && !stopping_;
    if (failed && outcome_.blame().tolerates_loss_of(rank) && ++pardoned_ < ranks_.size()) {
      const bool goes_on = next_signal_at_ == never;
      output_.push(STDERR_FILENO, concat("rankmesh: ", outcome_.pardon(rank, status),
                                         goes_on ? "; the job goes on without it\n" : "\n"));
      return;
    }
    outcome_.note_exit(rank, status, !stopping_);
    if (failed) {
      next_signal_at_ = std::min(next_signal_at_, deadline_after(moment));
    }
  }

  void escalate() {
    if (const std::optional<JobAbort>& abort = outcome_.blame().abort(); abort && !stopping_) {
      const bool caller_is_running = std::ranges::find(running_, abort->rank, &RankProcess::rank) != running_.end();
      next_signal_at_ = std::min(next_signal_at_, stop_time_after_abort(caller_is_running));
    }
    if (Clock::now() >= next_signal_at_) {
      stop_ranks(stopping_ ? SIGKILL : SIGTERM);
    }
  }

  void stop_ranks(int number) {
    stopping_ = true;
    signal_ranks(number);
    signal_ranks(SIGCONT);  // or a stopped rank could not act on it
    next_signal_at_ = number == SIGKILL ? never : deadline_after(grace_);
  }

  void signal_ranks(int number) {
    for (RankProcess* rank : running_) {
      rank->process().signal_group(number);
    }
  }

  /// When a wrapper script dies of a signal, the program behind it is still owed its grace period.
  void finish_output() {
    const Clock::time_point deadline = stopping_ && next_signal_at_ != never ? next_signal_at_ : deadline_after(moment);
    while (!open_sources().empty() && Clock::now() < deadline) {
      step(deadline);
    }
    for (LineSource* source : open_sources()) {
      source->drain(output_);
    }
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
    output_.push(STDERR_FILENO, concat("rankmesh: ", finding->text, "\n"));
    output_.write_some();
    return finding->status;
  }

  SignalSource signals_;
  JobOutcome outcome_;
  OutputQueue output_;
  Clock::duration grace_;
  std::size_t pardoned_ = 0;
  std::list<RankProcess> ranks_;
  std::vector<RankProcess*> running_;
  Clock::time_point next_signal_at_ = never;
  Clock::time_point give_up_output_at_ = never;
  int interrupted_by_ = 0;
  bool stopping_ = false;
  bool child_ended_ = false;
};

}  // namespace rankmesh::cli
