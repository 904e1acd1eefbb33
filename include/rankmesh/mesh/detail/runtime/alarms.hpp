// The operations that are under way without a caller polling them, and their timeouts, reminders and warnings.
#pragma once

#include <algorithm>

#include <rankmesh/mesh/detail/runtime/engine_operation.hpp>

namespace rankmesh::detail {

/// An operation leaves by itself when it ends.
class Alarms {
 public:
  explicit Alarms(Clock::duration wait_warning) noexcept : wait_warning_(wait_warning) {}

  bool empty() const noexcept { return timed_.empty() && untimed_.empty(); }
  Clock::time_point next() const noexcept { return next_; }

  /// Most requests end before anything is checked, so the clock is read now only for one that has a time limit.
  void add(EngineOperation& operation) noexcept {
    if (operation.traits().has_time_limit) {
      begin_wait(operation, Clock::now());
    } else {
      untimed_.push_back(operation);
    }
  }

  void check(Clock::time_point now) {
    while (EngineOperation* operation = untimed_.front()) {
      begin_wait(*operation, now);
    }
    if (now < next_) {
      return;
    }
    next_ = Clock::time_point::max();
    // One expiry can end other operations too, which takes them out of whichever list they are in.
    List unchecked;
    for (EngineOperation& operation : timed_) {
      unchecked.push_back(operation);
    }
    while (EngineOperation* operation = unchecked.front()) {
      timed_.push_back(*operation);
      next_ = std::min(next_, operation->check_time(now));
    }
  }

 private:
  using List = IntrusiveList<EngineOperation, &EngineOperation::alarm_hook>;

  void begin_wait(EngineOperation& operation, Clock::time_point now) noexcept {
    timed_.push_back(operation);
    next_ = std::min(next_, operation.begin_wait(now, wait_warning_));
  }

  Clock::duration wait_warning_;
  List untimed_;
  List timed_;
  Clock::time_point next_ = Clock::time_point::max();
};

}  // namespace rankmesh::detail
