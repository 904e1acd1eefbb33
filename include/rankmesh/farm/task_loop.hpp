// Gives a worker its tasks one by one, for a loop of its own.
#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>

#include <rankmesh/farm/detail/typed/typed_call.hpp>

namespace rankmesh {

class TaskManager;

/// What `TaskManager::iterate` gives. A task is done when the loop asks for the next one.
///
/// On the root, and on a rank that is left over, the loop is empty and lasts until all tasks are over. Destroying it
/// earlier is the same as `leave()`.
template <class Tasks>
class [[nodiscard]] TaskLoop {
 public:
  using Task = detail::TaskOf<Tasks>;

  class Iterator {
   public:
    using value_type = Task;                 // NOLINT(readability-identifier-naming): the standard's name
    using difference_type = std::ptrdiff_t;  // NOLINT(readability-identifier-naming)

    explicit Iterator(TaskLoop& loop) : loop_(&loop) { ++*this; }
    Task& operator*() const { return loop_->current_.value(); }
    bool operator==(std::default_sentinel_t /*end*/) const noexcept { return !loop_->current_; }
    void operator++(int) { ++*this; }

    Iterator& operator++() {
      loop_->current_.reset();
      std::optional<Task> task = loop_->next_at_hand();
      std::optional<Task> next = task ? std::move(task) : loop_->comm_.wait(loop_->next());
      if (next) {
        loop_->current_.emplace(std::move(*next));
      }
      return *this;
    }

   private:
    TaskLoop* loop_;
  };

  TaskLoop(const TaskLoop&) = delete;

  /// For a coroutine: this rank's next task, or nothing at the end.
  asio::awaitable<std::optional<Task>> next() {
    std::optional<Task> task = next_at_hand();
    try {
      while (!task && call_) {
        const bool more = co_await call_->fetch();
        if (more) {
          task = next_at_hand();
        } else {
          call_->take_outcome();
          call_.reset();
        }
      }
    } catch (...) {
      call_.reset();
      throw;
    }
    co_return task;
  }

  /// Retires this rank's group from the call; the other groups do the rest. Until then they wait for this rank's task.
  void leave() noexcept { call_.reset(); }

  /// For a range-for in a plain worker. It blocks, and so throws inside a coroutine.
  Iterator begin() { return Iterator(*this); }
  std::default_sentinel_t end() const noexcept { return {}; }

 private:
  friend class TaskManager;

  TaskLoop(const std::shared_ptr<detail::FarmState>& farm, const detail::FarmRequest& request, Tasks tasks)
      : comm_(detail::Access::make<AnyTransport>(farm->group)),
        tasks_(std::forward<Tasks>(tasks)),
        call_(detail::begin_farm_call(farm, detail::describe_work<void>(*farm, request, tasks_))) {}

  std::optional<Task> next_at_hand() {
    if (call_ == nullptr) {
      return std::nullopt;
    }
    if (attempt_ != nullptr) {
      attempt_->succeed(detail::encode_no_result);
    }
    attempt_ = call_->begin_attempt();
    if (attempt_ == nullptr) {
      return std::nullopt;
    }
    return detail::decode_whole<Task>(attempt_->task().bytes);
  }

  Communicator comm_;
  Tasks tasks_;
  std::unique_ptr<detail::FarmCall> call_;  // until the end
  detail::Attempt* attempt_ = nullptr;
  std::optional<Task> current_;
};

}  // namespace rankmesh

#if !defined(RANKMESH_SEPARATE_COMPILATION)
#include <rankmesh/farm/detail/core.ipp>
#endif
