// Small helpers for the processes that the command forks or looks at.
#pragma once

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "library.hpp"

namespace rankmesh::cli {

inline constexpr Clock::time_point never = Clock::time_point::max();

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

/// For a child that calls no exec, and would otherwise keep the ranks' pipes open. It must never use their owners.
inline void close_inherited_descriptors() {
  std::vector<int> numbers;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", error)) {
    numbers.push_back(std::stoi(entry.path().filename()));
  }
  for (const int number : numbers) {
    if (number > STDERR_FILENO) {
      ::close(number);
    }
  }
}

/// What follows a label such as "State:" in the kernel's account of a process; empty if the process is gone.
inline std::string process_fact(pid_t process, std::string_view label) {
  std::ifstream status(concat("/proc/", process, "/status"));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(label)) {
      return line.substr(label.size() + 1);
    }
  }
  return {};
}

/// 0 if the process is gone.
inline pid_t parent_of(pid_t process) {
  return std::stoi("0" + process_fact(process, "PPid:"));
}

inline bool is_descendant(pid_t process, pid_t of = ::getpid()) {
  pid_t ancestor = parent_of(process);
  while (ancestor != 0 && ancestor != of) {
    ancestor = parent_of(ancestor);
  }
  return ancestor != 0;
}

/// Blocks until one of `events`, such as WEXITED, has happened to the child, and leaves it to be reaped.
inline void await_child(pid_t child, int events) {
  siginfo_t ignored{};
  retry_interrupted([&] { return ::waitid(P_PID, static_cast<id_t>(child), &ignored, events | WNOWAIT); });
}

}  // namespace rankmesh::cli
