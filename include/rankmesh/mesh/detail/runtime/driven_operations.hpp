// The operations of several steps, which the engine advances. Those that can rest cost nothing until they are woken.
#pragma once

#include <cstdint>
#include <utility>

#include <rankmesh/mesh/detail/runtime/engine_operation.hpp>

namespace rankmesh::detail {

/// An operation leaves by itself when it ends.
class DrivenOperations {
 public:
  void add(EngineOperation& operation) noexcept { active_.push_back(operation); }

  void wake(EngineOperation& operation) noexcept {
    if (std::exchange(operation.is_resting, false)) {
      woken_.push_back(operation);
    }
  }

  /// True if any moved. A change in the number of `setbacks` wakes them all.
  bool advance(std::uint64_t setbacks) {
    if (std::exchange(setbacks_seen_, setbacks) != setbacks) [[unlikely]] {
      while (EngineOperation* operation = resting_.front()) {
        wake(*operation);
      }
    }
    bool moved = false;
    for (EngineOperation& operation : active_) {
      moved = advance(operation) || moved;
    }
    while (EngineOperation* operation = woken_.front()) {
      active_.push_back(*operation);
      moved = advance(*operation) || moved;
    }
    steps_ += moved ? 1 : 0;
    return moved;
  }

  /// Grows whenever one has moved.
  std::uint64_t steps() const noexcept { return steps_; }

  void before_sleep() noexcept {
    for (EngineOperation& operation : active_) {
      operation.before_sleep();
    }
  }

 private:
  using List = IntrusiveList<EngineOperation, &EngineOperation::drive_hook>;

  bool advance(EngineOperation& operation) {
    const bool moved = operation.advance();
    if (!operation.done() && operation.can_rest()) {
      operation.is_resting = true;
      resting_.push_back(operation);
    }
    return moved;
  }

  List active_;
  List resting_;
  List woken_;
  std::uint64_t setbacks_seen_ = 0;
  std::uint64_t steps_ = 0;
};

}  // namespace rankmesh::detail
