// All the processes of this host's ranks: starts, signals, suspends and reaps them.
#pragma once

#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <list>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <rankmesh/util/log.hpp>

#include "library.hpp"
#include "placement.hpp"
#include "process.hpp"
#include "rank_process.hpp"
#include "relay.hpp"
#include "signals.hpp"
#include "terminal.hpp"

namespace rankmesh::cli {

class Ranks {
 public:
  struct Exit {
    int rank;
    ExitStatus status;
    /// Whether it died of a Ctrl-C that the rest of the job has not had.
    bool kept_ctrl_c;
  };

  explicit Ranks(Terminal& terminal) : terminal_(terminal) { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }
  Ranks(const Ranks&) = delete;

  /// Gives why the program could not be executed, or 0.
  int start(const std::vector<std::string>& command, const RankPlace& place, const SignalSource& signals,
            Relay& relay) {
    return ranks_.emplace_back(command, place, signals, terminal_, relay).start_error();
  }

  std::list<RankProcess>& all() noexcept { return ranks_; }
  bool any_is_running() const noexcept { return std::ranges::any_of(ranks_, &RankProcess::is_running); }
  bool any_has_processes() noexcept { return std::ranges::any_of(ranks_, &RankProcess::has_processes); }

  bool is_running(int number) const noexcept {
    return std::ranges::any_of(
        ranks_, [number](const RankProcess& rank) { return rank.place().rank == number && rank.is_running(); });
  }

  /// The interactive rank, as long as it runs; or null.
  const RankPlace* interactive() const noexcept {
    const auto found = std::ranges::find_if(
        ranks_, [](const RankProcess& rank) { return rank.place().is_interactive && rank.is_running(); });
    return found != ranks_.end() ? &found->place() : nullptr;
  }

  void signal(int number) noexcept {
    for (RankProcess& rank : ranks_) {
      rank.signal(number);
    }
  }

  /// Leaves out a rank that has had it from the terminal.
  void forward(const Signal& signal) noexcept {
    for (RankProcess& rank : ranks_) {
      if (!terminal_.has_passed_on(signal) || !rank.place().gets_input) {
        rank.signal(signal.number);
      }
    }
  }

  /// Stops the ranks and the launcher until the job is continued. False if it cannot be stopped.
  bool suspend(int number) {
    constexpr std::chrono::milliseconds to_restore_the_terminal(100);
    const bool was_lent = terminal_.is_lent();
    const bool stopped = SignalSource::stop_with(number, [&] {
      if (was_lent) {
        std::this_thread::sleep_for(to_restore_the_terminal);  // as an editor does in its handler of SIGTSTP
      }
      signal(SIGSTOP);  // the kernel drops SIGTSTP for a group that is alone in its session
    });
    terminal_.offer();
    signal(SIGCONT);
    return stopped;
  }

  /// Has a process tell the ranks that wait at the rendezvous that this one will not come.
  void stand_in_for(const RankPlace& place, const std::string& reason) {
    stand_ins_.emplace_back([&] {
      close_inherited_descriptors();
      place.set_variables();
      set_log_level(LogLevel::off);
      call_off_start_up(reason);
      return 0;
    });
  }

  /// Reaps children until it comes to the first process of a rank.
  std::optional<Exit> next_exit() {
    siginfo_t child{};
    while (::waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid != 0) {
      const auto is_it = [&child](const RankProcess& rank) {
        return rank.is_running() && rank.group() == child.si_pid;
      };
      if (const auto rank = std::ranges::find_if(ranks_, is_it); rank != ranks_.end()) {
        const bool had_keyboard = rank->place().is_interactive && terminal_.is_lent();
        if (terminal_.is_attached_to(rank->group())) {
          terminal_.detach(child.si_code != CLD_EXITED);
        }
        const ExitStatus status = *rank->reap();
        return Exit{rank->place().rank, status, had_keyboard && status.signal == SIGINT};
      }
      reap_other(child.si_pid);
    }
    return std::nullopt;
  }

  /// Kills whatever is left.
  void clear() {
    terminal_.detach();
    stand_ins_.clear();
    ranks_.clear();
  }

 private:
  void reap_other(pid_t child) {
    if (const auto stand_in = std::ranges::find(stand_ins_, child, &ChildProcess::id); stand_in != stand_ins_.end()) {
      stand_ins_.erase(stand_in);
    } else if (!terminal_.reap(child)) {
      ::waitpid(child, nullptr, 0);
    }
  }

  Terminal& terminal_;
  std::list<RankProcess> ranks_;
  std::list<ChildProcess> stand_ins_;
};

}  // namespace rankmesh::cli
