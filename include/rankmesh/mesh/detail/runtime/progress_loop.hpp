// Makes operations wait, as cheaply as each allows.
//
// An operation is first polled by its own caller, which spins and then yields the core; most end there, without a trip
// through the executor. Otherwise the loop polls for it in short turns among the program's other handlers. When nothing
// has moved for a while, it sleeps on the transport's descriptor.
#pragma once

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <coroutine>
#include <cstdint>
#include <utility>

#include <rankmesh/mesh/detail/protocol/protocol.hpp>
#include <rankmesh/mesh/detail/recycled_promise.hpp>
#include <rankmesh/mesh/detail/runtime/alarms.hpp>
#include <rankmesh/mesh/detail/runtime/driven_operations.hpp>
#include <rankmesh/mesh/detail/runtime/long_waits.hpp>
#include <rankmesh/mesh/detail/runtime/spin_policy.hpp>
#include <rankmesh/mesh/detail/runtime/waiters.hpp>
#include <rankmesh/mesh/detail/runtime/wakeup.hpp>

namespace rankmesh::detail {

class ProgressLoop {
 public:
  ProgressLoop(Protocol& protocol, Wakeup& wakeup, RankStatus& status, Clock::duration wait_warning) noexcept
      : protocol_(protocol),
        wakeup_(wakeup),
        alarms_(wait_warning),
        waiters_(wakeup),
        long_waits_({protocol, wakeup, alarms_, waiters_, driven_, spin_policy_}, status) {}

  SpinPolicy& spin_policy() noexcept { return spin_policy_; }
  Waiters& waiters() noexcept { return waiters_; }
  LongWaits& long_waits() noexcept { return long_waits_; }

  /// Advances `operation` whenever anything may have changed, until it ends.
  void drive(EngineOperation& operation) noexcept { driven_.add(operation); }
  void wake(EngineOperation& operation) noexcept { driven_.wake(operation); }

  /// Has the next turn end at once, since a handler that is queued behind it is urgent.
  void hurry() noexcept { hurried_ = true; }

  /// Serves every link and driven operation once; true if anything moved.
  [[gnu::noinline]] bool poll_all(Clock::duration patience_with_offers = SpinPolicy::spin_time) {
    bool moved = protocol_.poll_all();
    moved = driven_.advance(protocol_.links().setbacks()) || moved;
    return protocol_.mailbox().buffer_offers(patience_with_offers) || moved ||
           protocol_.hand_over_loans(spin_policy_.patience_with_loans());
  }

  /// True if the operation is done, and the caller need not give way to the executor.
  bool try_inline(EngineOperation& operation) {
    const bool turn_is_due = spin_policy_.turn_is_due();
    if (!operation.done() && spin_policy_.may_spin() && operation.traits().worth_spinning) {
      spin(operation);
    }
    wakeup_.rouse();
    return operation.done() && !turn_is_due;
  }

  /// For a call that hopes to need no operation: `SpinPolicy::wait_briefly`.
  template <std::predicate Ready>
  [[gnu::always_inline]] bool wait_briefly(Ready is_ready, int cost = 1) {
    return spin_policy_.wait_briefly(alarms_.empty(), cost, is_ready);
  }

  bool poll_briefly(EngineOperation& operation) {
    for (unsigned left = spin_policy_.brief_polls(); left > 0 && !operation.done(); --left) {
      operation.poll();
    }
    wakeup_.rouse();
    return operation.done();
  }

  /// Polls for `operation` in turns from now on.
  void adopt(EngineOperation& operation) {
    if (!operation.done() && operation.traits().needs_polling) {
      operation.rouse_at_end(wakeup_);
      alarms_.add(operation);
      has_new_work_ = true;
      wakeup_.ring();
    } else {
      wakeup_.rouse();
    }
  }

  void suspend(EngineOperation& operation, Waiters::Handler handler) {
    waiters_.add(operation, std::move(handler));
    adopt(operation);
    if (!operation.done()) {
      spin_policy_.note_suspension();
    }
  }

  /// Runs the event loop, from outside it, until `operation` is done. If it is done already, the handlers that are
  /// ready have a turn.
  [[gnu::noinline]] void run_until_done(EngineOperation& operation) {
    asio::io_context& io = *wakeup_.io();
    Stopper stopper(io, operation);
    const auto blocked = long_waits_.rank().blocked_on(operation);
    adopt(operation);
    if (operation.done()) {
      hurry();
      wakeup_.ring();
      asio::post(io.get_executor(), Stop{{}, &io});
    }
    do {
      const RecallOnReturn recall(operation.mesh());
      io.restart();
      io.run();
    } while (!operation.done());
    io.restart();
    long_waits_.note_activity(Clock::now());
  }

  /// Advances every operation as far as it goes now, and runs the coroutines of those that end; true if any moved.
  bool serve_all() {
    const bool moved = poll_all(Clock::duration::zero());
    check_alarms(Clock::now());
    return resume_from_caller() || moved;
  }

  void take_turn() {
    spin_policy_.note_turn();
    const bool hurried = std::exchange(hurried_, false);
    if (alarms_.empty() && !waiters_.any_woken()) {
      long_waits_.note_activity(Clock::now());
      wakeup_.silence();
      return;
    }
    const Clock::time_point now = poll_for(hurried ? Clock::duration::zero() : turn_time);
    check_alarms(now);
    if (waiters_.any_woken() || now - last_movement_ < spin_policy_.time_before_sleep() || !try_to_sleep(now)) {
      if (waiters_.any_woken()) {
        long_waits_.note_activity(now);
      }
      wakeup_.ring();
      waiters_.resume_woken();
    }
  }

  /// Whether no operation is waiting to be polled in turns.
  bool is_idle() noexcept { return alarms_.empty(); }

  void check_alarms(Clock::time_point now) { alarms_.check(now, long_waits_.watch().chain()); }

  // Whoever wants to sleep calls these three in order.

  /// Has whatever comes next make the transport's descriptor readable. False if it is better to go on polling.
  bool ask_for_news() {
    if (spin_policy_.has_own_core() && protocol_.has_fresh_loans()) {
      return false;  // the answer is due, and waking would take longer
    }
    if (alarms_.empty() || (!protocol_.transport_closed() && !protocol_.links().transport().arm())) {
      return false;
    }
    driven_.before_sleep();
    return true;
  }

  /// Does what would otherwise be left for later; true if anything moved.
  bool poll_before_sleep() {
    return poll_all(Clock::duration::zero()) || protocol_.hand_over_loans(Clock::duration::zero());
  }

  /// A transport without a descriptor is polled less often, the longer nothing has moved.
  Clock::time_point end_of_sleep(Clock::time_point now, Clock::time_point last_movement) const noexcept {
    const auto nap = std::min<Clock::duration>((now - last_movement) / 8, longest_nap);
    return wakeup_.hears_news() ? alarms_.next() : std::min(alarms_.next(), now + nap);
  }

 private:
  static constexpr auto turn_time = std::chrono::microseconds(50);
  static constexpr auto longest_nap = std::chrono::milliseconds(10);

  struct Stop : RecycledHandler {
    void operator()() const { io->stop(); }
    asio::io_context* io;
  };

  class Stopper final : public Watcher {
   public:
    Stopper(asio::io_context& io, EngineOperation& operation) noexcept : io_(io), operation_(operation) {
      operation.set_watcher(this);
    }
    Stopper(const Stopper&) = delete;
    ~Stopper() { operation_.set_watcher(nullptr); }

    void operation_ended() noexcept override { io_.stop(); }

   private:
    asio::io_context& io_;
    EngineOperation& operation_;
  };

  [[gnu::noinline]] void spin(EngineOperation& operation) {
    spin_policy_.spin([&](bool thorough) {
      bool moved = operation.poll();
      if (thorough && !operation.done()) {
        moved = poll_all() || moved;
      }
      if (operation.done()) {
        return Polled::done;
      }
      if (waiters_.any_woken()) [[unlikely]] {
        return operation.traits().runs_coroutines && resume_from_caller() ? Polled::moved : Polled::interrupted;
      }
      return moved ? Polled::moved : Polled::nothing;
    });
  }

  /// A coroutine runs only inside the event loop.
  bool resume_from_caller() {
    if (!waiters_.any_woken() || wakeup_.is_outside_event_loop()) {
      return false;
    }
    const auto inline_only = spin_policy_.without_spinning();
    return waiters_.resume_woken();
  }

  /// Ends early once an operation's caller can go on.
  Clock::time_point poll_for(Clock::duration time) {
    const Clock::time_point start = Clock::now();
    last_movement_ = std::exchange(has_new_work_, false) ? start : last_movement_;
    while (true) {
      const std::uint64_t inquiries = long_waits_.watch().frames_taken();
      const bool moved = poll_all();
      const Clock::time_point now = Clock::now();
      note_movement(moved, inquiries, now);
      const bool awaited = waiters_.any_woken() || alarms_.empty() || (moved && is_stopping());
      if (awaited || now - start >= time || now - last_movement_ > spin_policy_.time_before_sleep()) {
        return now;
      }
      if (!moved) {
        ::sched_yield();
      }
    }
  }

  /// No burst of traffic follows an inquiry, so that is no reason to stay awake.
  void note_movement(bool moved, std::uint64_t inquiries_before, Clock::time_point now) noexcept {
    last_movement_ = moved && long_waits_.watch().frames_taken() == inquiries_before ? now : last_movement_;
  }

  bool is_stopping() const noexcept { return wakeup_.io() != nullptr && wakeup_.io()->stopped(); }

  bool try_to_sleep(Clock::time_point now) {
    if (!ask_for_news()) {
      return false;
    }
    const std::uint64_t inquiries = long_waits_.watch().frames_taken();
    if (poll_before_sleep() || waiters_.any_woken()) {
      note_movement(true, inquiries, now);
      return false;
    }
    const Clock::time_point attention = long_waits_.attend(now);
    if (attention <= now || waiters_.any_woken() || alarms_.empty()) {
      return false;
    }
    wakeup_.ring_on_news_or_at(std::min(end_of_sleep(now, last_movement_), attention));
    return true;
  }

  Protocol& protocol_;
  Wakeup& wakeup_;
  SpinPolicy spin_policy_;
  Alarms alarms_;
  Waiters waiters_;
  DrivenOperations driven_;
  LongWaits long_waits_;
  Clock::time_point last_movement_;
  bool has_new_work_ = false;
  bool hurried_ = false;
};

/// Starts `ProgressLoop::suspend` as an asynchronous operation of Asio's.
struct Suspension {
  void operator()(Waiters::Handler handler) const { loop.suspend(operation, std::move(handler)); }

  ProgressLoop& loop;
  EngineOperation& operation;
};

}  // namespace rankmesh::detail

/// Asio makes a coroutine of each asynchronous operation, with what starts it as the first parameter.
template <class... Parameters>
struct std::coroutine_traits<asio::awaitable<void>, rankmesh::detail::Suspension, Parameters...> {
  // NOLINTNEXTLINE(readability-identifier-naming): the language fixes the name
  using promise_type = rankmesh::detail::RecycledPromise<void>;
};
