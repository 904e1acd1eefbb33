// A scoped timer that logs how long a region took, and warns when it took too long.
#pragma once

#include <array>
#include <charconv>
#include <chrono>
#include <cstddef>
#include <memory>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <rankmesh/util/detail/events.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh {

namespace detail::timing {

// Every duration converts to this implicitly and without overflow, `1.5s` and `hours::max()` included.
using Nanoseconds = std::chrono::duration<double, std::nano>;

// A copy of a name. Allocating is a large part of a quiet timer's cost, and std::string does it past 15 bytes.
class RegionName {
 public:
  explicit RegionName(std::string_view name) : size_(name.size()) {
    if (size_ > short_name_.size()) {
      long_name_ = std::make_unique_for_overwrite<char[]>(size_);
    }
    name.copy(long_name_ ? long_name_.get() : short_name_.data(), size_);
  }

  std::string_view view() const noexcept { return {long_name_ ? long_name_.get() : short_name_.data(), size_}; }

 private:
  static constexpr std::size_t short_capacity = 64;

  std::array<char, short_capacity> short_name_{};
  std::unique_ptr<char[]> long_name_;
  std::size_t size_;
};

// Three decimals in the largest unit that fits, such as "12.500 ms", whatever the locale.
inline std::string format_duration(Nanoseconds duration) {
  constexpr std::array units{" ns", " us", " ms", " s"};
  constexpr double unit_ratio = 1000;
  constexpr int decimals = 3;
  constexpr std::size_t longest_fixed_double = 320;

  double count = duration.count();
  std::size_t unit = 0;
  while ((count >= unit_ratio || count <= -unit_ratio) && unit + 1 < units.size()) {
    count /= unit_ratio;
    ++unit;
  }
  std::array<char, longest_fixed_double> digits{};
  char* const first = digits.data();
  char* const last = std::to_chars(first, first + digits.size(), count, std::chars_format::fixed, decimals).ptr;
  return std::string(first, last) + units[unit];
}

[[noreturn]] inline void reject_threshold(std::string_view name, Nanoseconds threshold) {
  throw std::invalid_argument("PerfTimer \"" + std::string{name} + "\": the threshold must be zero or more, but is " +
                              format_duration(threshold));
}

inline void report(std::string_view name, Nanoseconds elapsed, Nanoseconds threshold, const LogSink& sink) noexcept {
  // Being verbose is a request to see the line, so even the INFO one shows whenever warnings do.
  if (!sink && !log_enabled(LogLevel::warning)) {
    return;
  }
  try {
    const bool slow = elapsed > threshold;
    const LogLevel level = slow ? LogLevel::warning : LogLevel::info;
    std::string text = slow ? "[PERF WARN] " : "[PERF] ";
    text.append(name).append(" took ").append(format_duration(elapsed));
    if (slow) {
      text.append(", over its threshold of ").append(format_duration(threshold));
    }
    if (!sink || !logging::sink_took(sink, level, text)) {
      logging::emit(level, text);
    }
  } catch (const std::bad_alloc&) {
    log_message(LogLevel::error, "no memory to report a PerfTimer");
  }
}

}  // namespace detail::timing

/// `PerfTimer` on any clock that has `duration`, `time_point` and a static `now()` that does not throw.
template <class Clock>
class BasicPerfTimer {
 public:
  /// Copies the name and starts timing. A `sink` gets the message in place of the log, at any log level.
  /// Throws `std::invalid_argument` if the threshold is negative or not a number.
  [[nodiscard]] explicit BasicPerfTimer(std::string_view name,
                                        std::chrono::duration<double, std::nano> threshold = std::chrono::seconds{10},
                                        bool verbose = true, LogSink sink = {})
      : name_(name), sink_(std::move(sink)), threshold_(threshold), verbose_(verbose) {
    if (!(threshold.count() >= 0)) {
      detail::timing::reject_threshold(name, threshold);
    }
  }

  /// Takes over the region; `other` is left stopped, and logs nothing.
  BasicPerfTimer(BasicPerfTimer&& other) noexcept
      : name_(std::move(other.name_)),
        sink_(std::move(other.sink_)),
        threshold_(other.threshold_),
        verbose_(other.verbose_),
        total_(std::exchange(other.total_, other.elapsed())),
        start_(other.start_) {}

  BasicPerfTimer& operator=(BasicPerfTimer&&) = delete;

  ~BasicPerfTimer() { stop(); }

  /// The time since the start; once stopped, the time from start to stop.
  [[nodiscard]] typename Clock::duration elapsed() const noexcept { return total_ ? *total_ : Clock::now() - start_; }

  /// Whether `elapsed()` is more than the threshold.
  [[nodiscard]] bool above_threshold() const noexcept { return elapsed() > threshold_; }

  /// Ends the region, logs it, and gives its duration. Later calls, and the destructor, log nothing.
  typename Clock::duration stop() noexcept {
    if (!total_) {
      total_ = elapsed();
      if (detail::Audience::present()) {
        report_region();
      }
      if (verbose_ || above_threshold()) {
        detail::timing::report(name_.view(), *total_, threshold_, sink_);
      }
    }
    return *total_;
  }

 private:
  void report_region() const noexcept {
    const auto length = std::chrono::duration_cast<detail::EventTime::duration>(*total_);
    detail::EventTime start;
    if constexpr (std::is_same_v<typename Clock::time_point, detail::EventTime>) {
      start = start_;
    } else {
      start = detail::EventTime::clock::now() - length;
    }
    detail::Audience::tell({start, start + length, detail::MarkEvent{}}, name_.view());
  }

  detail::timing::RegionName name_;
  LogSink sink_;
  detail::timing::Nanoseconds threshold_;
  bool verbose_;
  std::optional<typename Clock::duration> total_;
  typename Clock::time_point start_ = Clock::now();  // Last, so that setting up the timer is not timed.
};

/// Times its own scope on the steady clock. Logs `[PERF WARN]` over the threshold, and `[PERF]` under it if verbose.
using PerfTimer = BasicPerfTimer<std::chrono::steady_clock>;

}  // namespace rankmesh
