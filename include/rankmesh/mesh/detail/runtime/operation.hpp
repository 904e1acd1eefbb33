// Something that a coroutine waits for. It lives in that coroutine's frame.
#pragma once

#include <algorithm>
#include <concepts>
#include <optional>
#include <string>
#include <utility>

#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/mesh/detail/protocol/completion.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/containers/intrusive_list.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

class Operation;

/// What is kept of an operation only while its coroutine is suspended.
struct Waiter {
  using Handler = asio::async_result<asio::use_awaitable_t<>, void()>::handler_type;

  ListHook<Waiter> hook;
  using List = IntrusiveList<Waiter, &Waiter::hook>;

  Waiter(Operation& parked, Handler resumer, List& woken_list, Clock::duration first_warning)
      : operation(parked), handler(std::move(resumer)), woken(woken_list), warning(first_warning) {}

  Operation& operation;
  Handler handler;
  List& woken;
  Clock::time_point since = Clock::now();
  Clock::duration warning;
};

/// An operation of several steps, which the engine advances whenever anything may have changed.
class Driven {
 public:
  ListHook<Driven> drive_hook;

  /// Goes on as far as it can; true if it did.
  virtual bool advance() = 0;
  /// Arranges to be woken.
  virtual void before_sleep() noexcept {}

 protected:
  ~Driven() = default;
};

class Operation {
 public:
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;

  bool done() const noexcept { return done_; }

  /// Throws if the operation failed.
  void check() const {
    if (failure_) {
      raise(*failure_);
    }
  }

  /// Checks, then calls `produce`, and says in any `Error` from it which operation this was.
  template <std::invocable Produce>
  auto conclude(Produce produce) const {
    check();
    try {
      return produce();
    } catch (const Error& error) {
      raise(*failure_from(error, awaited_peer()));
    }
  }

 protected:
  /// Ranks are world ranks here.
  Operation(int rank, Clock::duration timeout) noexcept : rank_(rank), timeout_(timeout) {}
  ~Operation() = default;

  void finish(const FailurePtr& failure) noexcept {
    if (!done_) {
      done_ = true;
      failure_ = failure;
      if (waiter_) {
        waiter_->woken.push_back(*waiter_);
      }
    }
  }

  /// Makes the timeout count only from the end of a wait that the caller has asked for.
  void delay_timeout(Clock::duration delay) noexcept { timeout_ += std::min(delay, forever - timeout_); }

  /// The one cause for which this rank reports Asio's own code.
  FailurePtr cancellation() const {
    return make_failure(Errc::cancelled, -1, "cancelled", concat("rank ", rank_, " cancelled its ", describe()));
  }

  /// Like "allreduce #12".
  virtual std::string describe() const = 0;
  /// -1 if it is nobody in particular.
  virtual int awaited_peer() const noexcept = 0;
  /// Asio's cancellation: finishes if that loses nothing.
  virtual void cancel() = 0;
  /// Stops using the caller's memory, at once.
  virtual void release() = 0;
  /// Finishes with `timeout`.
  virtual void expire(const FailurePtr& timeout) = 0;

  /// After how long a wait `remind` should next be called.
  virtual Clock::duration reminder() const noexcept { return forever; }
  virtual void remind(Clock::duration /*waited*/) {}
  /// Whether the engine should log a long wait.
  virtual bool reports_long_waits() const noexcept { return true; }

 private:
  friend class Engine;

  [[noreturn, gnu::cold, gnu::noinline]] void raise(const Failure& failure) const {
    const bool cancelled_here = failure.code == Errc::cancelled && failure.peer < 0;
    const std::error_code code =
        cancelled_here ? std::error_code(asio::error::operation_aborted) : std::error_code(failure.code);
    throw Error(code, concat("rank ", rank_, ": ", describe(), ": ", failure.text), failure.peer);
  }

  /// Even an operation that has succeeded now fails, so that its coroutine leaves the caller's memory alone too.
  void abandon() {
    release();
    finish(nullptr);
    failure_ = cancellation();
  }

  std::string describe_awaited() const {
    return awaited_peer() < 0 ? std::string("any rank") : concat("rank ", awaited_peer());
  }

  /// Applies the time limits, and gives the time at which to do so again.
  Clock::time_point check_time(Clock::time_point now) {
    const Clock::duration waited = now - waiter_->since;
    if (waited >= reminder()) {
      remind(waited);
    }
    if (!done_ && waited >= timeout_) {
      const std::string what = concat("timed out after ", timeout_, " waiting for ", describe_awaited());
      expire(make_failure(Errc::timeout, awaited_peer(), what, concat("rank ", rank_, " ", what, " in ", describe())));
    }
    if (!done_ && waited >= waiter_->warning) {
      if (reports_long_waits()) {
        log_message(LogLevel::warning, concat(describe(), " has waited ", waited, " for ", describe_awaited()));
      }
      waiter_->warning = 2 * waited;
    }
    return next_alarm();
  }

  Clock::time_point next_alarm() const noexcept {
    return deadline_after(done_ ? forever : std::min({reminder(), timeout_, waiter_->warning}), waiter_->since);
  }

  int rank_;
  bool done_ = false;
  Clock::duration timeout_;
  FailurePtr failure_;
  std::optional<Waiter> waiter_;
};

}  // namespace rankmesh::detail
