// Stamps the log's lines, and writes them under one lock.
#pragma once

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <rankmesh/util/log.hpp>

namespace rankmesh {
namespace detail::logging {

inline constexpr std::array<const char*, 5> level_names{"DEBUG", "INFO", "WARNING", "ERROR", "OFF"};
inline constexpr LogLevel default_level = LogLevel::warning;

inline constinit std::mutex output_mutex;
inline constinit LogSink* current_sink = nullptr;  // Owned, and guarded by output_mutex. Null means standard error.
inline constinit thread_local int lock_depth = 0;

// A std::recursive_mutex knows its owner by thread id, which changes in a forked child; this depth does not.
inline void lock_output() {
  if (lock_depth++ == 0) {
    output_mutex.lock();
  }
}

inline void unlock_output() {
  if (--lock_depth == 0) {
    output_mutex.unlock();
  }
}

struct OutputLock {
  OutputLock() { lock_output(); }
  OutputLock(const OutputLock&) = delete;
  OutputLock& operator=(const OutputLock&) = delete;
  ~OutputLock() { unlock_output(); }
};

inline bool inside_sink() {
  return lock_depth > 1;
}

RANKMESH_DECL ProcessHooks::ProcessHooks() {
  ::pthread_atfork(lock_output, unlock_output, unlock_output);
}

RANKMESH_DECL ProcessHooks::~ProcessHooks() {
  const OutputLock lock;
  delete std::exchange(current_sink, nullptr);
}

inline std::string line_prefix(LogLevel level) {
  constexpr long nanoseconds_per_microsecond = 1000;
  constexpr std::size_t room_beside_host = 128;
  std::timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  std::array<char, HOST_NAME_MAX + 1> host{};
  ::gethostname(host.data(), HOST_NAME_MAX);

  std::array<char, HOST_NAME_MAX + room_beside_host> stamp{};
  std::snprintf(stamp.data(), stamp.size(), "[%lld.%06ld] [%s:%d] RANKMESH %s ", static_cast<long long>(now.tv_sec),
                now.tv_nsec / nanoseconds_per_microsecond, host.data(), ::getpid(),
                level_names.at(static_cast<std::size_t>(level)));
  std::string prefix = stamp.data();
  if (thread_rank != no_rank) {
    prefix.append("[rank ").append(std::to_string(thread_rank)).append("] ");
  }
  return prefix;
}

// One write() keeps the line apart from those of other processes. The loop is for signals and a full pipe.
RANKMESH_DECL void write_to_standard_error(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(STDERR_FILENO, bytes.data(), bytes.size());
    if (written > 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (written < 0 && errno == EAGAIN) {
      pollfd writable{.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
      ::poll(&writable, 1, -1);
    } else if (written == 0 || errno != EINTR) {
      return;
    }
  }
}

RANKMESH_DECL bool sink_took(const LogSink& sink, LogLevel level, std::string_view line) noexcept {
  try {
    sink(level, line);
    return true;
  } catch (...) {
    return false;
  }
}

RANKMESH_DECL void emit(LogLevel level, std::string_view text) noexcept {
  const int callers_errno = errno;
  try {
    const OutputLock lock;
    const std::string prefix = line_prefix(level);
    do {
      const std::size_t end = text.find('\n');
      std::string line = prefix;
      line += text.substr(0, end);
      if (current_sink == nullptr || inside_sink() || !sink_took(*current_sink, level, line)) {
        line += '\n';
        write_to_standard_error(line);
      }
      text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
    } while (!text.empty());
  } catch (const std::exception&) {
    write_to_standard_error("RANKMESH ERROR a log line could not be formatted\n");
  }
  errno = callers_errno;
}

// Folds case by hand: under a Turkish locale, std::toupper does not turn "info" into "INFO".
inline std::optional<LogLevel> parse_level(std::string text) {
  for (char& letter : text) {
    if (letter >= 'a' && letter <= 'z') {
      letter = static_cast<char>(letter - 'a' + 'A');
    }
  }
  for (std::size_t index = 0; index < level_names.size(); ++index) {
    if (text == level_names[index]) {
      return static_cast<LogLevel>(index);
    }
  }
  return std::nullopt;
}

// Threads may race here. Only the one that stores the level complains about a bad value.
RANKMESH_DECL int read_level_from_environment() {
  const char* const variable = std::getenv("RANKMESH_LOG_LEVEL");
  const std::string text = variable == nullptr ? "" : variable;
  const std::optional<LogLevel> parsed = parse_level(text);
  int unread = level_unread;
  const bool first = least_level.compare_exchange_strong(unread, static_cast<int>(parsed.value_or(default_level)));
  if (first && !parsed && !text.empty()) {
    emit(LogLevel::warning,
         "RANKMESH_LOG_LEVEL is \"" + text + "\", but must be DEBUG, INFO, WARNING, ERROR or OFF; using WARNING");
  }
  return least_level.load();
}

}  // namespace detail::logging

RANKMESH_DECL LogSink set_log_sink(LogSink sink) {
  auto next = sink ? std::make_unique<LogSink>(std::move(sink)) : nullptr;
  const detail::logging::OutputLock lock;
  if (detail::logging::inside_sink()) {
    throw std::logic_error("set_log_sink: a sink cannot be replaced from inside itself");
  }
  const std::unique_ptr<LogSink> previous{std::exchange(detail::logging::current_sink, next.release())};
  return previous ? std::move(*previous) : LogSink{};
}

}  // namespace rankmesh
