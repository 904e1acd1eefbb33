// The operations that are under way without a caller polling them, and their timeouts, reminders and warnings.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include <rankmesh/mesh/detail/runtime/engine_operation.hpp>

namespace rankmesh::detail {

/// An operation leaves by itself when it ends. Until then it is in a list of those whose alarms were about as far off,
/// within a factor of two. A list is walked only when one of its alarms is due, so it sees each operation twice at
/// most.
class Alarms {
 public:
  explicit Alarms(Clock::duration wait_warning) noexcept : wait_warning_(wait_warning) {}

  bool empty() noexcept {
    while (used_levels_ != 0 && levels_[lowest_used_level()].operations.empty()) {
      used_levels_ &= used_levels_ - 1;
    }
    return used_levels_ == 0 && untimed_.empty();
  }

  Clock::time_point next() const noexcept { return next_; }

  /// Most requests end before anything is checked, so the clock is read now only for one that has a time limit.
  void add(EngineOperation& operation) noexcept {
    if (operation.traits().has_time_limit) {
      begin_wait(operation, Clock::now());
    } else {
      untimed_.push_back(operation);
    }
  }

  void check(Clock::time_point now, WaitChain& chain) {
    while (EngineOperation* operation = untimed_.front()) {
      begin_wait(*operation, now);
    }
    if (now < next_) {
      return;
    }
    // One expiry can end other operations too, which takes them out of whichever list they are in.
    List unchecked;
    next_ = never;
    for (Level& level : levels_) {
      if (level.earliest <= now) {
        level.earliest = never;
        unchecked.take_all(level.operations);
      }
      next_ = std::min(next_, level.earliest);
    }
    while (EngineOperation* operation = unchecked.front()) {
      if (const Clock::time_point alarm = operation->check_time(now, chain); !operation->done()) {
        place(*operation, alarm, now);
      }
    }
  }

  template <std::invocable<const EngineOperation&> Visit>
  void for_each(Visit visit) {
    for (const EngineOperation& operation : untimed_) {
      visit(operation);
    }
    for (Level& level : levels_) {
      for (const EngineOperation& operation : level.operations) {
        visit(operation);
      }
    }
  }

 private:
  using List = IntrusiveList<EngineOperation, &EngineOperation::alarm_hook>;

  static constexpr Clock::time_point never = Clock::time_point::max();

  struct Level {
    List operations;
    Clock::time_point earliest = never;  // or earlier
  };

  std::size_t lowest_used_level() const noexcept { return static_cast<std::size_t>(std::countr_zero(used_levels_)); }

  void begin_wait(EngineOperation& operation, Clock::time_point now) noexcept {
    place(operation, operation.begin_wait(now, wait_warning_), now);
  }

  void place(EngineOperation& operation, Clock::time_point alarm, Clock::time_point now) noexcept {
    const auto index = std::bit_width(static_cast<std::uint64_t>((std::max(alarm, now) - now).count()));
    Level& level = levels_[static_cast<std::size_t>(index)];
    level.operations.push_back(operation);
    level.earliest = std::min(level.earliest, alarm);
    used_levels_ |= std::uint64_t{1} << index;
    next_ = std::min(next_, alarm);
  }

  Clock::duration wait_warning_;
  List untimed_;
  std::uint64_t used_levels_ = 0;  // a bit for each that may have operations
  Clock::time_point next_ = never;
  std::array<Level, 64> levels_;
};

}  // namespace rankmesh::detail
