// Gives a worker its tasks one by one, for a loop of its own.
#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>

#include <rankmesh/farm/detail/typed_call.hpp>

namespace rankmesh {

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

  TaskLoop(const std::shared_ptr<detail::FarmState>& farm, Tasks tasks)
      : comm_(detail::Access::make<AnyTransport>(farm->group)),
        tasks_(std::forward<Tasks>(tasks)),
        call_(std::in_place, farm, detail::describe_work<void>(*farm, detail::FarmForm::of<"iterate">, tasks_)) {}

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
  std::optional<Task> next_at_hand() {
    detail::FarmWorker* worker = call_ ? call_->worker() : nullptr;
    if (worker != nullptr && worker->in_attempt()) {
      worker->succeed(detail::encode_no_result);
    }
    if (worker == nullptr || !worker->begin_attempt()) {
      return std::nullopt;
    }
    return detail::decode_whole<Task>(worker->task().bytes);
  }

  Communicator comm_;
  Tasks tasks_;
  std::optional<detail::FarmCall> call_;  // until the end
  std::optional<Task> current_;
};

}  // namespace rankmesh
