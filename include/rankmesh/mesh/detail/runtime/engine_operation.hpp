// An operation as the engine sees it: how to poll it, cancel it and time it, and whom to tell when it ends.
#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/mesh/detail/boundary/mesh.hpp>
#include <rankmesh/mesh/detail/protocol/completion.hpp>
#include <rankmesh/mesh/detail/runtime/wakeup.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/containers/intrusive_list.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

/// Whoever waits for an operation: a coroutine, a blocked function, or a wait for requests.
class Watcher {
 public:
  /// The operation is done, or is being destroyed. Must not call back into the mesh.
  virtual void operation_ended() noexcept = 0;

 protected:
  ~Watcher() = default;
};

/// Ranks are world ranks here.
class EngineOperation : public Operation {
 public:
  ListHook<EngineOperation> alarm_hook;
  ListHook<EngineOperation> drive_hook;
  bool is_resting = false;  // among the `DrivenOperations`

  static EngineOperation& of(Operation& operation) noexcept { return static_cast<EngineOperation&>(operation); }

  [[gnu::always_inline]] ~EngineOperation() override {
    if (!done()) [[unlikely]] {
      stop_waiting();
    }
  }

  void set_watcher(Watcher* watcher) noexcept { watcher_ = watcher; }

  /// Makes the cheapest try at getting on; true if anything moved.
  virtual bool poll() = 0;
  /// For an operation of several steps, which the engine drives whenever anything may have changed: goes on as far as
  /// it can; true if it did.
  virtual bool advance() { return false; }
  /// Whether `advance` is of no use until the operation has itself woken, or there is a setback.
  virtual bool can_rest() const noexcept { return false; }
  /// Arranges for a driven operation to be woken.
  virtual void before_sleep() noexcept {}
  /// Asio's cancellation: finishes if that loses nothing.
  virtual void cancel() {
    release();
    finish(cancellation());
  }

  /// Even an operation that has succeeded now fails, so that its coroutine leaves the caller's memory alone too.
  void abandon() {
    release();
    finish(nullptr);
    failure_ = cancellation();
    set_stage(Stage::failed);
  }

  /// What the engine must know to wait for it.
  struct Traits {
    bool needs_polling = true;  // false if only Asio's handlers can advance it
    bool worth_spinning = true;
    bool runs_coroutines = false;  // while it spins, since it may be waiting for one of them
    bool has_time_limit = false;   // so the moment at which its wait begins counts
    bool logs_long_waits = true;
  };

  const Traits& traits() const noexcept { return traits_; }

  /// The engine is to be roused when this ends, since it may be asleep for its sake.
  void rouse_at_end(Wakeup& wakeup) noexcept { wakeup_ = &wakeup; }

  /// Starts the clock, and gives the time at which to call `check_time`.
  Clock::time_point begin_wait(Clock::time_point now, Clock::duration first_warning) noexcept {
    since_ = now;
    warning_ = traits_.logs_long_waits ? first_warning : forever;
    return next_alarm();
  }

  /// Applies the time limits, and gives the time at which to do so again.
  [[gnu::cold]] Clock::time_point check_time(Clock::time_point now) {
    const Clock::duration waited = now - since_;
    if (waited >= reminder()) {
      remind(waited);
    }
    if (!done() && waited >= timeout_) {
      const std::string what = concat("timed out after ", timeout_, " waiting for ", describe_awaited());
      expire(make_failure(Errc::timeout, awaited_peer(), what, concat("rank ", rank(), " ", what, " in ", describe())));
    }
    if (!done() && waited >= warning_) {
      log_message(LogLevel::warning, concat(describe(), " has waited ", waited, " for ", describe_awaited()));
      warning_ = 2 * waited;
    }
    return next_alarm();
  }

 protected:
  EngineOperation(Mesh& owner, Clock::duration timeout) noexcept
      : Operation(owner), traits_{.has_time_limit = timeout != forever}, timeout_(timeout) {}

  Traits& mutable_traits() noexcept { return traits_; }

  void finish(const FailurePtr& failure) noexcept {
    if (done()) {
      return;
    }
    set_stage(failure ? Stage::failed : Stage::succeeded);
    if (failure) [[unlikely]] {
      failure_ = failure;
    }
    stop_waiting();
  }

  /// The operation has a time at which it gives up by itself, in `remind`. The timeout counts only from then.
  void set_patience(Clock::duration patience) noexcept {
    constexpr auto shortest_to_spin_in = std::chrono::milliseconds(1);
    timeout_ += std::min(patience, forever - timeout_);
    traits_.has_time_limit = true;
    traits_.worth_spinning = patience >= shortest_to_spin_in;
    traits_.logs_long_waits = patience == forever;
  }

  /// The one cause for which this rank reports Asio's own code.
  [[gnu::cold, gnu::noinline]] FailurePtr cancellation() const {
    return make_failure(Errc::cancelled, -1, "cancelled", concat("rank ", rank(), " cancelled its ", describe()));
  }

  [[gnu::cold]] void throw_failure() const override { throw error_of(*failure_); }

  /// Like "allreduce #12".
  virtual std::string describe() const = 0;
  /// -1 if it is nobody in particular.
  virtual int awaited_peer() const noexcept { return -1; }
  /// Stops using the caller's memory, at once.
  virtual void release() {}
  /// Finishes with `timeout`.
  virtual void expire(const FailurePtr& timeout) { finish(timeout); }
  /// After how long a wait `remind` should next be called.
  virtual Clock::duration reminder() const noexcept { return forever; }
  virtual void remind(Clock::duration /*waited*/) {}

 private:
  int rank() const noexcept { return mesh().transport().rank(); }

  void stop_waiting() noexcept {
    drive_hook.unlink();
    is_resting = false;
    if (alarm_hook.linked()) {
      alarm_hook.unlink();
      wakeup_->rouse();
    }
    if (watcher_ != nullptr) {
      std::exchange(watcher_, nullptr)->operation_ended();
    }
  }

  [[gnu::cold]] Error in_context(const Error& error) const final {
    return error_of(*failure_from(error, awaited_peer()));
  }

  [[gnu::cold, gnu::noinline]] Error error_of(const Failure& failure) const {
    const bool cancelled_here = failure.code == Errc::cancelled && failure.peer < 0;
    const std::error_code code =
        cancelled_here ? std::error_code(asio::error::operation_aborted) : std::error_code(failure.code);
    return {code, concat("rank ", rank(), ": ", describe(), ": ", failure.text), failure.peer};
  }

  [[gnu::cold, gnu::noinline]] std::string describe_awaited() const {
    return awaited_peer() < 0 ? std::string("any rank") : concat("rank ", awaited_peer());
  }

  Clock::time_point next_alarm() const noexcept {
    return deadline_after(done() ? forever : std::min({reminder(), timeout_, warning_}), since_);
  }

  Traits traits_;
  Clock::duration timeout_;
  FailurePtr failure_;
  Watcher* watcher_ = nullptr;
  Wakeup* wakeup_ = nullptr;
  Clock::time_point since_;
  Clock::duration warning_{};
};

}  // namespace rankmesh::detail
