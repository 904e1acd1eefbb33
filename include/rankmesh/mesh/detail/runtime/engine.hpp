// Makes operations wait, as cheaply as each allows.
//
// An operation first polls from inside its own coroutine, spinning and then yielding the core; most end there, without
// a trip through the executor. Otherwise the coroutine is suspended, and the engine polls for it in short turns among
// the program's other handlers. When nothing has moved for a while, the engine sleeps on the transport's descriptor.
#pragma once

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <iterator>
#include <memory>
#include <string>
#include <utility>

#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/mesh/detail/protocol/protocol.hpp>
#include <rankmesh/mesh/detail/runtime/operation.hpp>
#include <rankmesh/mesh/detail/runtime/operation_trace.hpp>
#include <rankmesh/mesh/detail/runtime/spinner.hpp>
#include <rankmesh/mesh/detail/runtime/wakeup.hpp>
#include <rankmesh/mesh/detail/settings.hpp>

namespace rankmesh::detail {

/// Gives a variable another value until the end of the scope.
template <class T>
class Override {
 public:
  Override(T& variable, T value) noexcept : variable_(variable), saved_(std::exchange(variable, value)) {}
  Override(const Override&) = delete;
  ~Override() { variable_ = saved_; }

 private:
  T& variable_;
  T saved_;
};

class Engine final : public Wakeup::Owner {
 public:
  static std::shared_ptr<Engine> make(const asio::any_io_executor& executor, AnyTransport transport,
                                      const MeshSettings& settings) {
    auto engine = std::make_shared<Engine>(executor, std::move(transport), settings);
    engine->wakeup_.set_owner(engine);
    return engine;
  }

  Engine(const asio::any_io_executor& executor, AnyTransport transport, const MeshSettings& settings)
      : protocol_(std::move(transport), settings.buffer_bytes),
        wakeup_(executor, protocol_.links().transport().descriptor()),
        wait_warning_(settings.wait_warning) {}

  Protocol& protocol() noexcept { return protocol_; }
  const asio::any_io_executor& executor() const { return wakeup_.executor(); }

  MeshEvents& events() noexcept { return events_; }
  /// Whether the coroutine that is running is a request's, which the program does not wait for.
  bool in_background() const noexcept { return !may_spin_; }

  Spinner& spinner() noexcept { return spinner_; }

  void drive(Driven& operation) noexcept { driven_.push_back(operation); }

  /// Tries to finish `operation` without suspending. After false, the caller must await `suspend(operation)`.
  template <std::derived_from<Operation> Concrete>
  bool complete_inline(Concrete& operation) {
    ++operations_;
    // A rank whose operations never suspend still gives its timers and sockets a turn at every tick.
    const bool turn_is_due = (may_spin_ || operations_ > unbroken_until_) && ticks_.ticked();
    const bool completed = operation.done() || (may_spin_ && crowded_ == 0 && spin(operation));
    if (!waiting_.empty() || !woken_.empty()) {
      wakeup_.ring();  // this call may have consumed the news that they sleep on
    }
    return completed && !turn_is_due;
  }

  /// Resumes once `operation` is done, and never inline.
  asio::awaitable<void> suspend(Operation& operation) {
    wakeup_.check_connected();
    return asio::async_initiate<const asio::use_awaitable_t<>&, void()>(
        [this, &operation](Waiter::Handler handler) { park(operation, std::move(handler)); }, asio::use_awaitable);
  }

  /// Advances every suspended operation as far as it goes now, and runs their coroutines; true if anything moved.
  bool serve_others() {
    const bool moved = poll_all(Clock::duration::zero());
    const auto inline_only = without_spinning();
    check_alarms(Clock::now());
    return resume_woken() || moved;
  }

  /// While the result lives, operations that cannot finish at once suspend at once, and the first few that can finish
  /// do not give way to the executor.
  [[nodiscard]] Override<bool> without_spinning() noexcept {
    unbroken_until_ = may_spin_ ? operations_ + unbroken_operations : unbroken_until_;
    return {may_spin_, false};
  }

  /// Cancels a coroutine so that its operation lets go of the caller's memory, whatever stage it is at, and has it
  /// unwind now, since it may own requests of its own.
  void abandon(asio::cancellation_signal& coroutine) {
    const auto inline_only = without_spinning();
    Waiter::List abandoned;
    {
      const Override collecting(abandoned_, &abandoned);
      coroutine.emit(asio::cancellation_type::terminal);
    }
    while (Waiter* waiter = abandoned.front()) {
      unpark (*waiter)();
    }
  }

  /// Lets the io_context be destroyed before the engine, which must be closed.
  void leave_executor() noexcept { wakeup_.disconnect(); }

  /// Fails this rank's mesh, and every operation in it.
  void abort(std::string_view reason) {
    last_words_.clear();
    protocol_.abort(reason);
    events_.detach();
    wakeup_.ring();
  }

  /// Fails every operation now, but tells the peers only at the next turn. An exception on its way out of the worker
  /// gets to `abort` before that, with a better reason.
  void abort_soon(const std::string& reason) {
    if (!protocol_.closed()) {
      protocol_.stop(make_failure(Errc::closed, -1, concat("this rank has failed: ", reason)));
      last_words_ = reason;
      wakeup_.ring();
    }
  }

  void finish_aborting() {
    if (!last_words_.empty()) {
      abort(std::exchange(last_words_, {}));
    }
  }

 private:
  static constexpr auto inline_time = std::chrono::microseconds(250);
  static constexpr auto turn_time = std::chrono::microseconds(50);
  static constexpr auto time_before_sleep = std::chrono::microseconds(1000);
  static constexpr auto longest_nap = std::chrono::milliseconds(10);
  static constexpr int crowded_waits = 64;
  static constexpr std::uint64_t unbroken_operations = 256;

  [[gnu::noinline]] bool poll_all(Clock::duration patience_with_offers = Spinner::spin_time) {
    bool moved = protocol_.poll_all();
    for (Driven& operation : driven_) {
      moved = operation.advance() || moved;
    }
    return protocol_.mailbox().buffer_offers(patience_with_offers) || moved;
  }

  /// `operation.poll()` makes the cheapest try at getting on, and says whether anything moved.
  template <class Concrete>
  bool spin(Concrete& operation) {
    const bool keeps_core = spinner_.keeps_core();
    const unsigned rounds_per_check = keeps_core ? 64 : 2;  // a power of two
    int yields = 0;
    Clock::time_point start;
    Clock::duration spun{};
    for (unsigned round = 1; woken_.empty(); ++round) {
      bool moved = operation.poll();
      const bool checking = (round & (rounds_per_check - 1)) == 0;
      if (checking && !operation.done()) {
        moved = poll_all() || moved;
      }
      if (operation.done()) {
        if (keeps_core) {
          spinner_.note_wait(yields);
        }
        return true;
      }
      if (checking || spun > Spinner::spin_time) {
        const Clock::time_point now = Clock::now();
        start = round == rounds_per_check ? now : start;
        spun = now - start;
      }
      if (spun > inline_time) {
        break;
      }
      if (moved) {
        continue;
      }
      if (keeps_core && spun <= Spinner::spin_time) {
        Spinner::spin(round);
      } else {
        ++yields;
        ::sched_yield();
      }
    }
    return false;
  }

  void park(Operation& operation, Waiter::Handler handler) {
    if (auto slot = asio::get_associated_cancellation_slot(handler); slot.is_connected()) {
      slot.assign([this, &operation](asio::cancellation_type /*type*/) {
        if (abandoned_ != nullptr) {
          operation.abandon();
          abandoned_->push_back(*operation.waiter_);
        } else if (!operation.done()) {
          operation.cancel();
        }
        wakeup_.ring();
      });
    }
    Waiter& waiter = operation.waiter_.emplace(operation, std::move(handler), woken_, wait_warning_);
    wakeup_.ring();
    if (operation.done()) {
      woken_.push_back(waiter);
      return;
    }
    waiting_.push_back(waiter);
    last_movement_ = waiter.since;
    next_alarm_ = std::min(next_alarm_, operation.next_alarm());
    if (may_spin_ && operations_at_suspension_ == 0) {
      operations_at_suspension_ = operations_;
    }
  }

  /// If another coroutine started an operation as soon as one suspended, then spinning had held it up.
  void notice_crowding() noexcept {
    if (const std::uint64_t before = std::exchange(operations_at_suspension_, 0); before != 0) {
      crowded_ = operations_ != before ? crowded_waits : std::max(crowded_ - 1, 0);
    }
  }

  void take_turn() override {
    finish_aborting();
    notice_crowding();
    if (waiting_.empty() && woken_.empty()) {
      next_alarm_ = Clock::time_point::max();
      wakeup_.silence();
      return;
    }
    const Clock::time_point now = poll_for_a_turn();
    check_alarms(now);
    if (!woken_.empty() || now - last_movement_ < time_before_sleep || !try_to_sleep(now)) {
      wakeup_.ring();
      resume_woken();
    }
  }

  Clock::time_point poll_for_a_turn() {
    const Clock::time_point start = Clock::now();
    while (true) {
      const bool moved = poll_all();
      const Clock::time_point now = Clock::now();
      last_movement_ = moved ? now : last_movement_;
      if (!woken_.empty() || now - start > turn_time || now - last_movement_ > time_before_sleep) {
        return now;
      }
      if (!moved) {
        ::sched_yield();
      }
    }
  }

  bool try_to_sleep(Clock::time_point now) {
    if (!protocol_.transport_closed() && !protocol_.links().transport().arm()) {
      return false;
    }
    for (Driven& operation : driven_) {
      operation.before_sleep();
    }
    if (poll_all(Clock::duration::zero()) || !woken_.empty()) {
      last_movement_ = now;
      return false;
    }
    const auto nap = std::min<Clock::duration>((now - last_movement_) / 8, longest_nap);
    wakeup_.ring_on_news_or_at(wakeup_.hears_news() ? next_alarm_ : std::min(next_alarm_, now + nap));
    return true;
  }

  void check_alarms(Clock::time_point now) {
    if (now >= next_alarm_) {
      next_alarm_ = Clock::time_point::max();
      // One expiry can finish other operations too, which moves them to the other list.
      Waiter::List unchecked;
      for (Waiter& waiter : waiting_) {
        unchecked.push_back(waiter);
      }
      while (Waiter* waiter = unchecked.front()) {
        waiting_.push_back(*waiter);
        next_alarm_ = std::min(next_alarm_, waiter->operation.check_time(now));
      }
    }
  }

  static Waiter::Handler unpark(Waiter& waiter) noexcept {
    Waiter::Handler handler = std::move(waiter.handler);
    asio::get_associated_cancellation_slot(handler).clear();
    waiter.operation.waiter_.reset();
    return handler;
  }

  /// Resumes those that are done now. One that suspends again waits for the next turn.
  bool resume_woken() {
    std::size_t count = 0;
    for ([[maybe_unused]] const Waiter& waiter : woken_) {
      ++count;
    }
    for (std::size_t left = count; left > 0 && !woken_.empty(); --left) {
      unpark (*woken_.front())();
    }
    return count > 0;
  }

  /// Destroying a handler destroys its coroutine, which owns the operation that owned the handler.
  void turns_ended() noexcept override {
    for (Waiter::List* list : {&waiting_, &woken_}) {
      while (Waiter* waiter = list->front()) {
        unpark(*waiter);
      }
    }
  }

  Protocol protocol_;
  Wakeup wakeup_;
  Clock::duration wait_warning_;
  IntrusiveList<Driven, &Driven::drive_hook> driven_;
  Waiter::List waiting_;
  Waiter::List woken_;
  Waiter::List* abandoned_ = nullptr;  // set during `abandon`
  std::string last_words_;
  TickDetector ticks_;
  Clock::time_point last_movement_;
  Clock::time_point next_alarm_ = Clock::time_point::max();
  std::uint64_t operations_ = 0;
  std::uint64_t operations_at_suspension_ = 0;
  std::uint64_t unbroken_until_ = 0;
  int crowded_ = 0;  // the number of waits for which spinning stays off
  Spinner spinner_;
  bool may_spin_ = true;
  MeshEvents events_;
};

}  // namespace rankmesh::detail
