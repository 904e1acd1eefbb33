// The log: whole lines stamped with time, host, process and rank, sent to standard error or to the program's sink.
#pragma once

#include <atomic>
#include <functional>
#include <string_view>
#include <utility>

#include <rankmesh/util/detail/linkage.hpp>

namespace rankmesh {

/// How much a message matters. As a threshold, `off` hides every message.
enum class LogLevel { debug, info, warning, error, off };

/// Receives each finished line, without its newline. Calls never overlap, so a sink needs no lock of its own.
using LogSink = std::function<void(LogLevel, std::string_view line)>;

namespace detail::logging {

inline constexpr int level_unread = -1;
inline constexpr int no_rank = -1;

// All of the log's state is ready before any constructor runs, and has no first-use guard that fork() could copy while
// held.
inline constinit std::atomic<int> least_level{level_unread};
inline constinit thread_local int thread_rank = no_rank;

// Holds the log's lock across every fork(), so that no child inherits it from a thread that the child lacks. At exit it
// destroys the sink, which may have a file to flush; later lines go to standard error.
struct ProcessHooks {
  RANKMESH_DECL ProcessHooks();
  ProcessHooks(const ProcessHooks&) = delete;
  ProcessHooks& operator=(const ProcessHooks&) = delete;
  RANKMESH_DECL ~ProcessHooks();
};

// In the header, so that it outlives every static object that can log.
inline const ProcessHooks process_hooks;

RANKMESH_DECL void write_to_standard_error(std::string_view bytes);

// Lines are logged from destructors, so a sink's exception only means that the line must go elsewhere.
RANKMESH_DECL bool sink_took(const LogSink& sink, LogLevel level, std::string_view line) noexcept;

// Logs whatever the threshold is. Each line of the text gets the prefix, so that a search by rank finds them all.
RANKMESH_DECL void emit(LogLevel level, std::string_view text) noexcept;

[[gnu::cold]] RANKMESH_DECL int read_level_from_environment();

}  // namespace detail::logging

namespace detail {

// While it lives, the lines that the calling thread logs show this rank. Scopes nest.
class LogRankScope {
 public:
  explicit LogRankScope(int rank) noexcept : outer_rank_(std::exchange(logging::thread_rank, rank)) {}
  LogRankScope(const LogRankScope&) = delete;
  LogRankScope& operator=(const LogRankScope&) = delete;
  ~LogRankScope() { logging::thread_rank = outer_rank_; }

 private:
  int outer_rank_;
};

}  // namespace detail

/// Whether a message of this level would be logged. Ask first when the text is costly to build.
[[nodiscard]] inline bool log_enabled(LogLevel level) noexcept {
  int least = detail::logging::least_level.load(std::memory_order_relaxed);
  if (least == detail::logging::level_unread) {
    least = detail::logging::read_level_from_environment();
  }
  return static_cast<int>(level) >= least && level < LogLevel::off;
}

/// Hides messages below `level`, overriding `RANKMESH_LOG_LEVEL`.
inline void set_log_level(LogLevel level) noexcept {
  detail::logging::least_level.store(static_cast<int>(level), std::memory_order_relaxed);
}

/// Sends later lines to `sink`, or to standard error if it is empty. Gives back the previous sink, which is no longer
/// running. A line that the sink throws on, or logs itself, goes to standard error.
RANKMESH_DECL LogSink set_log_sink(LogSink sink);

/// Logs `text` if its level is enabled. Safe from any thread and after `fork()`; leaves `errno` as it was.
inline void log_message(LogLevel level, std::string_view text) noexcept {
  if (log_enabled(level)) {
    detail::logging::emit(level, text);
  }
}

}  // namespace rankmesh

#if !defined(RANKMESH_SEPARATE_COMPILATION)
#include <rankmesh/util/detail/log.ipp>
#endif
