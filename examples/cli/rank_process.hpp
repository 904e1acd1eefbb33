// Starts the program as one rank, which leads a process group, with its output piped to the launcher.
#pragma once

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "library.hpp"
#include "placement.hpp"
#include "process.hpp"
#include "relay.hpp"
#include "signals.hpp"
#include "terminal.hpp"

namespace rankmesh::cli {

/// The launcher must adopt orphans, since a rank's processes are found among its children.
class RankProcess {
 public:
  RankProcess(std::vector<std::string> command, const RankPlace& place, const SignalSource& signals, Terminal& terminal,
              Relay& relay)
      : place_(place), lifeline_(open_pipe()) {
    command.insert(command.begin(), place.wrapper.begin(), place.wrapper.end());
    const Descriptor output = open_output(STDOUT_FILENO, relay);
    const Descriptor errors = open_output(STDERR_FILENO, relay);
    const bool gets_terminal = place.gets_input && terminal.exists();
    Pipe outcome = open_pipe();
    process_.emplace([&] {
      signals.restore_in_child();
      if (gets_terminal) {
        Terminal::prepare_rank();
      } else {
        ::setsid();
      }
      arm_lifeline();
      ::dup2(output.get(), STDOUT_FILENO);
      ::dup2(errors.get(), STDERR_FILENO);
      if (!place.gets_input) {
        ::close(STDIN_FILENO);
        ::open("/dev/null", O_RDONLY);
      }
      place.set_variables();
      const int error = execute(command);
      [[maybe_unused]] const ssize_t written = ::write(outcome.writer.get(), &error, sizeof(error));
      return EXIT_FAILURE;
    });
    group_ = process_->id();
    // The pipe ends with a successful exec, by when the process group exists to be signalled.
    outcome.writer = Descriptor();
    if (gets_terminal) {
      terminal.attach(group_, place.is_interactive);
    }
    retry_interrupted([&] { return ::read(outcome.reader.get(), &start_error_, sizeof(start_error_)); });
  }

  const RankPlace& place() const noexcept { return place_; }
  /// Why the program could not be executed, or 0.
  int start_error() const noexcept { return start_error_; }
  pid_t group() const noexcept { return group_; }

  /// Whether the process that was started has yet to be reaped.
  bool is_running() const noexcept { return process_->id() != 0; }
  const ExitStatus* reap() { return process_->status(); }

  /// Whether anything is left of its group, such as the program behind a wrapper that has died. While a child of the
  /// launcher is in the group, no other group can get its number.
  bool has_processes() noexcept {
    siginfo_t ignored{};
    is_gone_ = is_gone_ || (!is_running() &&
                            ::waitid(P_PGID, static_cast<id_t>(group_), &ignored, WEXITED | WNOHANG | WNOWAIT) != 0);
    return !is_gone_;
  }

  void signal(int number) noexcept {
    if (has_processes()) {
      ::kill(-group_, number);
    }
  }

 private:
  /// A debugger edits its line and draws whole screens, for which it needs the terminal itself.
  Descriptor open_output(int target, Relay& relay) const {
    if (place_.is_interactive && ::isatty(target) != 0) {
      return Descriptor(::fcntl(target, F_DUPFD_CLOEXEC, 0), "duplicate a descriptor");
    }
    return relay.open(target, place_.prefix, place_.gets_input);
  }

  static int execute(std::vector<std::string>& command) {
    std::vector<char*> words;
    words.reserve(command.size() + 1);
    for (std::string& word : command) {
      words.push_back(word.data());
    }
    words.push_back(nullptr);
    ::execvp(words.front(), words.data());
    return errno;
  }

  /// Has the kernel kill the rank's whole process group when the launcher's end of the pipe closes, even by SIGKILL.
  /// The parent-death signal alone would miss a program that a wrapper script has started.
  void arm_lifeline() const noexcept {
    const int reader = lifeline_.reader.get();
    ::fcntl(reader, F_SETOWN, -::getpid());
    ::fcntl(reader, F_SETSIG, SIGKILL);
    ::fcntl(reader, F_SETFL, O_ASYNC);
    ::fcntl(reader, F_SETFD, 0);
  }

  RankPlace place_;
  Pipe lifeline_;  // its writer is destroyed first
  std::optional<ChildProcess> process_;
  pid_t group_ = 0;
  int start_error_ = 0;
  bool is_gone_ = false;
};

}  // namespace rankmesh::cli
