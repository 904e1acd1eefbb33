// Shows how far a long piece of work has come: as a bar on a terminal, and as occasional plain lines anywhere else.
#pragma once

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <optional>
#include <string>
#include <utility>

#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/settings.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

struct Progress {
  std::size_t total = 0;
  std::size_t done = 0;  // failures included
  std::size_t failures = 0;
  std::size_t done_at_start = 0;  // which says nothing of the rate

  /// Like "120/400 (30%), 12.5/s, 0:22 left, 2 failed".
  std::string describe(std::chrono::duration<double> elapsed) const {
    const double rate = static_cast<double>(done - done_at_start) / std::max(elapsed.count(), 1e-9);
    std::string text = concat(done, "/", total, " (", total == 0 ? 100 : 100 * done / total, "%)");
    if (rate > 0) {
      text += concat(", ", describe_rate(rate), ", ");
      text += done < total ? clock_time(static_cast<double>(total - done) / rate) + " left"
                           : "took " + clock_time(elapsed.count());
    }
    return failures == 0 ? text : concat(text, ", ", failures, " failed");
  }

 private:
  static std::string describe_rate(double per_second) {
    constexpr double hour = 3600;
    const double shown = per_second < 0.1 ? per_second * hour : per_second;
    std::array<char, 32> text{};
    std::snprintf(text.data(), text.size(), "%.*f/%s", shown < 100 ? 1 : 0, shown, per_second < 0.1 ? "h" : "s");
    return text.data();
  }

  static std::string clock_time(double time) {
    const auto seconds = std::llround(std::min(time, 1e12));
    const auto two_digits = [](long long number) { return concat(number < 10 ? ":0" : ":", number); };
    const std::string start =
        seconds < 3600 ? concat(seconds / 60) : concat(seconds / 3600, two_digits(seconds / 60 % 60));
    return start + two_digits(seconds % 60);
  }
};

/// Writes to standard error, from one thread. Work that ends soon shows nothing. `RANKMESH_PROGRESS` is the time
/// between plain lines, or `off`.
class ProgressBar {
 public:
  ProgressBar(std::string label, std::size_t total, std::size_t done_at_start = 0)
      : label_(std::move(label)), progress_{total, done_at_start, 0, done_at_start} {
    if (const std::optional<std::string> text = environment_variable("RANKMESH_PROGRESS")) {
      interval_ = *text == "off" ? forever : parse_time_limit("RANKMESH_PROGRESS", *text);
    }
    if (on_terminal_ && interval_ != forever) {
      interval_ = redraw_interval;
    }
    next_ = deadline_after(interval_, start_);
  }

  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  ~ProgressBar() {
    if (shown_) {
      show(Clock::now());
      logging::write_to_standard_error(on_terminal_ ? "\n" : "");
    }
  }

  /// Cheap enough to call for every item. `done` includes the failures.
  void update(std::size_t done, std::size_t failures = 0) {
    progress_.done = done;
    progress_.failures = failures;
    if (ticks_.ticked()) {
      if (const Clock::time_point now = Clock::now(); now >= next_) {
        show(now);
        next_ = deadline_after(interval_, now);
      }
    }
  }

 private:
  static constexpr auto redraw_interval = std::chrono::milliseconds(250);

  void show(Clock::time_point now) {
    shown_ = true;
    const std::string text = progress_.describe(now - start_);
    logging::write_to_standard_error(on_terminal_ ? bar_beside(text) : concat(label_, ": ", text, "\n"));
  }

  /// A line that wrapped could not be drawn over, so it is cut to the terminal's width.
  std::string bar_beside(const std::string& text) const {
    constexpr std::size_t usual_columns = 80;
    constexpr std::size_t cells = 20;
    winsize window{};
    const bool measured = ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    std::string bar(progress_.total == 0 ? cells : cells * progress_.done / progress_.total, '#');
    bar.resize(cells, '.');
    const std::string line = concat(label_, " [", bar, "] ", text);
    return concat("\r", line.substr(0, (measured ? window.ws_col : usual_columns) - 1), "\x1b[K");
  }

  std::string label_;
  Progress progress_;
  bool on_terminal_ = ::isatty(STDERR_FILENO) == 1;
  bool shown_ = false;
  TickDetector ticks_;
  Clock::duration interval_ = std::chrono::seconds(30);
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_;
};

}  // namespace rankmesh::detail
