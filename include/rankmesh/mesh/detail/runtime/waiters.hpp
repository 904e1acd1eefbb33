// The coroutines that are suspended on operations: wakes them, passes on their cancellation, and resumes them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/mesh/detail/runtime/engine_operation.hpp>
#include <rankmesh/mesh/detail/runtime/wakeup.hpp>
#include <rankmesh/util/detail/override.hpp>

namespace rankmesh::detail {

class Waiters {
 public:
  using Handler = asio::async_result<asio::use_awaitable_t<>, void()>::handler_type;

  explicit Waiters(Wakeup& wakeup) noexcept : wakeup_(wakeup) {}

  bool any_woken() const noexcept { return !woken_.empty(); }
  std::uint64_t resumptions() const noexcept { return resumptions_; }

  /// Null if no coroutine is suspended.
  const EngineOperation* first_awaited() const noexcept {
    return suspended_.empty() ? nullptr : &suspended_.front()->operation;
  }

  [[gnu::cold]] std::vector<EngineOperation*> awaited() {
    std::vector<EngineOperation*> operations;
    for (const Waiter& waiter : suspended_) {
      operations.push_back(&waiter.operation);
    }
    return operations;
  }

  void add(EngineOperation& operation, Handler handler) {
    Waiter& waiter = *new Waiter(*this, operation, std::move(handler));
    suspended_.push_back(waiter);
    if (auto slot = asio::get_associated_cancellation_slot(waiter.handler); slot.is_connected()) {
      slot.assign([this, &waiter](asio::cancellation_type /*type*/) { cancel(waiter); });
    }
    if (operation.done()) {
      waiter.operation_ended();
    } else {
      operation.set_watcher(&waiter);
    }
  }

  /// Resumes those that are done now; true if there were any. One that suspends again waits for the next call.
  bool resume_woken() {
    std::size_t count = 0;
    for ([[maybe_unused]] const Waiter& waiter : woken_) {
      ++count;
    }
    for (std::size_t left = count; left > 0 && !woken_.empty() && !is_guarded(*woken_.front()); --left) {
      resume(*woken_.front());
    }
    return count > 0;
  }

  /// Cancels a coroutine so that its operation lets go of the caller's memory, whatever stage it is at, and has it
  /// unwind now, since it may own requests of its own.
  void abandon(asio::cancellation_signal& coroutine) {
    List abandoned;
    {
      const Override collecting(abandoned_, &abandoned);
      coroutine.emit(asio::cancellation_type::terminal);
    }
    while (Waiter* waiter = abandoned.front()) {
      resume(*waiter);
    }
  }

  /// Destroying a handler destroys its coroutine, and with that the operation.
  void destroy_all() noexcept {
    while (Waiter* waiter = suspended_.empty() ? woken_.front() : suspended_.front()) {
      remove(*waiter);
    }
  }

 private:
  /// Its list owns it.
  struct Waiter final : Watcher, Recycled {
    Waiter(Waiters& all, EngineOperation& awaited, Handler resumer) noexcept
        : waiters(all), operation(awaited), handler(std::move(resumer)) {}

    void operation_ended() noexcept override {
      waiters.woken_.push_back(*this);
      waiters.wakeup_.ring();
    }

    ListHook<Waiter> hook;
    Waiters& waiters;
    EngineOperation& operation;
    Handler handler;
  };

  using List = IntrusiveList<Waiter, &Waiter::hook>;

  /// Its coroutine could only fail in its next call, so it stays woken until the guard has ended.
  static bool is_guarded(const Waiter& waiter) noexcept { return waiter.operation.mesh().calls().is_guarded(); }

  void cancel(Waiter& waiter) {
    const BackgroundPause pause(waiter.operation.mesh());
    if (abandoned_ != nullptr) {
      waiter.operation.abandon();
      abandoned_->push_back(waiter);
    } else if (!waiter.operation.done()) {
      waiter.operation.cancel();
    }
  }

  [[gnu::noinline]] static Handler remove(Waiter& waiter) noexcept {
    const std::unique_ptr<Waiter> owned(&waiter);
    waiter.operation.set_watcher(nullptr);
    asio::get_associated_cancellation_slot(waiter.handler).clear();
    return std::move(waiter.handler);
  }

  /// A coroutine on another executor, such as a strand, goes back to it.
  [[gnu::noinline]] void resume(Waiter& waiter) {
    ++resumptions_;
    Mesh& mesh = waiter.operation.mesh();
    Handler handler = remove(waiter);
    if (const asio::any_io_executor own = handler.get_executor(); wakeup_.runs_on(own)) {
      const RecallOnReturn recall(mesh);
      handler();
    } else {
      asio::post(own, [&mesh, resume = std::move(handler)]() mutable {
        mesh.recall();  // since a guard may have begun on the way
        resume();
      });
    }
  }

  Wakeup& wakeup_;
  List suspended_;
  List woken_;
  List* abandoned_ = nullptr;  // set during `abandon`
  std::uint64_t resumptions_ = 0;
};

}  // namespace rankmesh::detail
