// The clocks that waits and deadlines are measured on.
#pragma once

#include <time.h>

#include <algorithm>
#include <chrono>
#include <string_view>
#include <utility>

#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail {

using Clock = std::chrono::steady_clock;

/// A time limit that never passes.
inline constexpr Clock::duration forever = Clock::duration::max();

/// Converts any duration, saturating at zero and at `forever`.
template <class Rep, class Period>
Clock::duration to_time_limit(std::chrono::duration<Rep, Period> time) noexcept {
  const std::chrono::duration<double> seconds = time;
  if (seconds >= std::chrono::duration<double>(forever) / 2) {
    return forever;
  }
  return seconds.count() > 0 ? std::chrono::ceil<Clock::duration>(time) : Clock::duration::zero();
}

template <class Rep, class Period>
Clock::duration checked_time_limit(std::string_view name, std::chrono::duration<Rep, Period> limit) {
  if (!(limit > limit.zero())) {
    throw Error(Errc::invalid_argument, concat(name, " is ", limit, "; it must be positive"));
  }
  return to_time_limit(limit);
}

inline Clock::time_point deadline_after(Clock::duration limit, Clock::time_point start = Clock::now()) noexcept {
  return limit >= Clock::time_point::max() - start ? Clock::time_point::max() : start + limit;
}

/// The time left until `deadline`, as an argument for poll().
inline int milliseconds_until(Clock::time_point deadline) noexcept {
  using std::chrono::milliseconds;
  const auto left = std::clamp<Clock::duration>(deadline - Clock::now(), milliseconds(0), std::chrono::hours(1));
  return static_cast<int>(std::chrono::ceil<milliseconds>(left).count());
}

/// Notices the kernel's timer tick (1 to 10 ms), at a fraction of the cost of reading the real clock.
class TickDetector {
 public:
  /// True if a tick has passed since the last call.
  bool ticked() noexcept {
    timespec now{};
    ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    const long stamp = now.tv_nsec + now.tv_sec;
    return std::exchange(last_, stamp) != stamp;
  }

 private:
  long last_ = 0;
};

}  // namespace rankmesh::detail
