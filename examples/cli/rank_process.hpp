// Starts the program as one rank, in a session of its own, with its output piped to the launcher.
#pragma once

#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "library.hpp"
#include "output.hpp"
#include "signals.hpp"

namespace rankmesh::cli {

struct Pipe {
  Descriptor reader;
  Descriptor writer;
};

inline Pipe open_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw_system_error("open a pipe");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

/// A terminal if `target` is one, so that the rank's C library writes each line at once, as it would have there.
inline Pipe open_stream_to(int target) {
  Pipe stream;
  if (::isatty(target) != 0) {
    stream.reader = Descriptor(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  }
  if (const char* name = ::unlockpt(stream.reader.get()) == 0 ? ::ptsname(stream.reader.get()) : nullptr) {
    stream.writer = Descriptor(::open(name, O_WRONLY | O_NOCTTY | O_CLOEXEC));
  }
  if (termios mode{}; ::tcgetattr(stream.writer.get(), &mode) == 0) {
    ::cfmakeraw(&mode);
    ::tcsetattr(stream.writer.get(), TCSANOW, &mode);
  } else {
    stream = open_pipe();
  }
  ::fcntl(stream.reader.get(), F_SETFL, O_NONBLOCK);
  return stream;
}

struct RankPlace {
  int rank = 0;
  int local_rank = 0;
  std::string prefix;
};

class RankProcess {
 public:
  RankProcess(std::vector<std::string> command, const RankPlace& place, const SignalSource& signals)
      : rank_(place.rank), lifeline_(open_pipe()) {
    Pipe output = open_stream_to(STDOUT_FILENO);
    Pipe errors = open_stream_to(STDERR_FILENO);
    Pipe outcome = open_pipe();
    process_.emplace([&] {
      ::setsid();
      arm_lifeline();
      ::dup2(output.writer.get(), STDOUT_FILENO);
      ::dup2(errors.writer.get(), STDERR_FILENO);
      if (place.rank != 0) {
        ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
      }
      ::setenv("RANK", std::to_string(place.rank).c_str(), 1);
      ::setenv("LOCAL_RANK", std::to_string(place.local_rank).c_str(), 1);
      signals.unblock_in_child();
      const int error = execute(command);
      [[maybe_unused]] const ssize_t written = ::write(outcome.writer.get(), &error, sizeof(error));
      return EXIT_FAILURE;
    });
    // The pipe ends with a successful exec, by when the process group exists to be signalled.
    outcome.writer = Descriptor();
    retry_interrupted([&] { return ::read(outcome.reader.get(), &start_error_, sizeof(start_error_)); });
    streams_.emplace_back(std::move(output.reader), STDOUT_FILENO, place.prefix);
    streams_.emplace_back(std::move(errors.reader), STDERR_FILENO, place.prefix);
  }

  int rank() const noexcept { return rank_; }
  /// Why the program could not be executed, or 0.
  int start_error() const noexcept { return start_error_; }
  ChildProcess& process() noexcept { return *process_; }
  std::vector<LineSource>& streams() noexcept { return streams_; }

 private:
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

  int rank_;
  Pipe lifeline_;  // its writer is destroyed first
  std::optional<ChildProcess> process_;
  std::vector<LineSource> streams_;
  int start_error_ = 0;
};

}  // namespace rankmesh::cli
