// Times the program's waits, and shows those that last to `rankmesh status`, to the trace and to the other ranks.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include <rankmesh/mesh/detail/hangs/hang_watch.hpp>
#include <rankmesh/mesh/detail/hangs/status_page.hpp>
#include <rankmesh/mesh/detail/runtime/long_wait_trace.hpp>
#include <rankmesh/mesh/detail/runtime/waiting_rank.hpp>

namespace rankmesh::detail {

/// It acts only when the engine is about to sleep, and allocates nothing until a wait has lasted for a period.
class LongWaits {
 public:
  LongWaits(const WaitingRank::Parts& parts, RankStatus& status) noexcept
      : rank_(parts), watch_(parts.protocol.links(), rank_, period_), trace_(parts.protocol, rank_), status_(status) {
    parts.protocol.set_inquiry_listener(watch_);
  }

  LongWaits(const LongWaits&) = delete;

  Clock::duration period() const noexcept { return period_; }
  void set_period(Clock::duration period) noexcept { period_ = period; }
  WaitingRank& rank() noexcept { return rank_; }
  HangWatch& watch() noexcept { return watch_; }
  LongWaitTrace& trace() noexcept { return trace_; }

  /// The program is about to go on, or has just made a call.
  void note_activity(Clock::time_point now) noexcept {
    status_.is_waiting = 0;
    status_.since = now;
    trace_.end_wait(now);
  }

  /// Gives the time at which to call it again, unless a frame comes first.
  Clock::time_point attend(Clock::time_point now) {
    if (const std::uint64_t steps = rank_.program_steps(); std::exchange(steps_, steps) != steps) {
      begin_wait(now);
    }
    status_.attended = now;
    if (now >= next_text_) {
      status_.set_wait_text(describe_wait(rank_.describe_operations()));
      next_text_ = deadline_after(period_, now);
    }
    return std::min({next_text_, trace_.attend(now), watch_.attend(now)});
  }

 private:
  void begin_wait(Clock::time_point now) noexcept {
    const EngineOperation* const awaited = rank_.any_awaited();
    status_.set_wait_text({});
    status_.awaited_peer = awaited != nullptr ? awaited->awaited_peer() : -1;
    status_.since = now;
    status_.is_waiting = awaited != nullptr ? 1 : 0;
    next_text_ = deadline_after(period_, now);
    watch_.begin_wait(now);
    trace_.end_wait(now);
  }

  Clock::duration period_ = std::chrono::seconds(1);
  WaitingRank rank_;
  HangWatch watch_;
  LongWaitTrace trace_;
  RankStatus& status_;
  std::uint64_t steps_ = ~std::uint64_t{0};
  Clock::time_point next_text_;
};

}  // namespace rankmesh::detail
