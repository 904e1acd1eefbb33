// An operation as the engine sees it: how to poll it, cancel it and time it, and whom to tell when it ends.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/mesh/detail/boundary/mesh.hpp>
#include <rankmesh/mesh/detail/hangs/wait_chain.hpp>
#include <rankmesh/mesh/detail/protocol/completion.hpp>
#include <rankmesh/mesh/detail/runtime/wakeup.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/containers/intrusive_list.hpp>
#include <rankmesh/util/detail/events.hpp>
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

/// What can end an operation, besides the rank that it awaits.
struct Dependence {
  const Context* context = nullptr;     // whose members it awaits, if it awaits no rank in particular
  AwaitedRequests* requests = nullptr;  // that it awaits instead of ranks
  std::optional<MatchKey> wanted{};     // of a message that has yet to come
  int other_peer = -1;                  // of its other half
  bool is_collective = false;           // so any member can fail it
  bool is_unaudited = false;            // the awaited rank has yet to be told what this one has called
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

  Clock::time_point waiting_since() const noexcept { return since_; }

  /// Applies the time limits, and gives the time at which to do so again.
  [[gnu::cold]] Clock::time_point check_time(Clock::time_point now, WaitChain& chain) {
    const Clock::duration waited = now - since_;
    if (waited >= reminder()) {
      remind(waited);
    }
    if (!done() && waited >= next_step()) {
      is_followed_ = !is_followed_;
      if (is_followed_) {
        chain.follow(awaited_peer(), dependence().context, now - lead() / 4);
      } else {
        complain(now, chain);
      }
    }
    return next_alarm();
  }

  /// Like "allreduce #12".
  virtual std::string describe() const = 0;
  /// -1 if it is nobody in particular.
  virtual int awaited_peer() const noexcept { return -1; }
  virtual Dependence dependence() const noexcept { return {}; }
  /// Finishes with a timeout or a deadlock.
  virtual void expire(const FailurePtr& cause) { finish(cause); }

  Site site() const noexcept { return site_; }
  void set_site(Site site) noexcept { site_ = site; }

 protected:
  EngineOperation(Mesh& owner, Clock::duration timeout) noexcept
      : Operation(owner),
        traits_{.has_time_limit = timeout != forever},
        site_(owner.calls().latest_site()),
        timeout_(timeout) {}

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
  [[gnu::cold, gnu::noinline]] FailurePtr cancellation(int culprit = -1) const {
    const std::string text = concat("rank ", own_rank(), " cancelled its ", describe(), after_error_by(culprit));
    return with_culprit(make_failure(Errc::cancelled, -1, "cancelled", text), culprit);
  }

  [[gnu::cold]] void throw_failure() const override {
    mesh().calls().note_failure(failure_->culprit);
    report_event(event_start(), ErrorEvent{failure_->code, failure_->peer}, describe(), site_);
    throw error_of(*failure_);
  }

  /// Stops using the caller's memory, at once.
  virtual void release() {}
  /// After how long a wait `remind` should next be called.
  virtual Clock::duration reminder() const noexcept { return forever; }
  virtual void remind(Clock::duration /*waited*/) {}

 private:
  int own_rank() const noexcept { return mesh().transport().rank(); }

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
    const std::string text = concat("rank ", own_rank(), ": ", describe(), ": ", failure.text);
    // The further lines of a deadlock have sites of their own.
    const std::size_t end = std::min(text.size(), failure.code == Errc::deadlock ? text.find('\n') : text.size());
    return {code, with_site(text.substr(0, end), site_) + text.substr(end), cancelled_here ? -1 : failure.blamed()};
  }

  /// Times out, or warns.
  [[gnu::cold, gnu::noinline]] void complain(Clock::time_point now, const WaitChain& chain) {
    const int peer = awaited_peer();
    const ChainHead head = chain.head_of(peer, dependence().context, since_, now - lead() / 2);
    const std::string awaited = concat(peer < 0 ? "any rank" : concat("rank ", peer), head.text);
    if (now - since_ < timeout_) {
      log_message(LogLevel::warning,
                  with_site(concat(describe(), " has waited ", now - since_, " for ", awaited), site_));
      warning_ = 2 * (now - since_);
      return;
    }
    const std::string what = concat("timed out after ", timeout_, " waiting for ", awaited);
    const std::string for_others =
        concat("rank ", own_rank(), " ", what, head.text.empty() ? "" : ",", " in ", describe());
    expire(with_culprit(make_failure(Errc::timeout, peer, what, for_others), head.rank));
  }

  /// How long before it complains it asks whom the awaited rank waits for.
  Clock::duration lead() const noexcept {
    return std::min<Clock::duration>(std::min(timeout_, warning_) / 2, std::chrono::seconds(2));
  }

  /// After how long a wait it asks that, or complains.
  Clock::duration next_step() const noexcept {
    const Clock::duration limit = std::min(timeout_, warning_);
    return is_followed_ || limit == forever ? limit : limit - lead();
  }

  Clock::time_point next_alarm() const noexcept {
    return deadline_after(done() ? forever : std::min(reminder(), next_step()), since_);
  }

  Traits traits_;
  bool is_followed_ = false;
  Site site_;
  Clock::duration timeout_;
  FailurePtr failure_;
  Watcher* watcher_ = nullptr;
  Wakeup* wakeup_ = nullptr;
  Clock::time_point since_;
  Clock::duration warning_{};
};

}  // namespace rankmesh::detail
