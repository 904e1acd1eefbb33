// Decides whether a caller polls for its operation, for how long, and whether it keeps its core meanwhile.
#pragma once

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <utility>

#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/override.hpp>
#include <rankmesh/util/detail/posix/cores.hpp>

namespace rankmesh::detail {

enum class Polled { nothing, moved, done, interrupted };

class SpinPolicy {
 public:
  /// How long a rank with a core to itself polls before it starts to yield.
  static constexpr auto spin_time = std::chrono::microseconds(40);

  /// Every rank on this host can have a core to itself, and this one is the `index`-th of those that want the same
  /// ones.
  void assign_core(int index) noexcept {
    has_own_core_ = may_keep_core_ = true;
    own_core_ = index;
  }

  /// A quota allows this rank less than a whole core, so polling uses up time even where no other process wants it.
  void ration_polling() noexcept { is_rationed_ = true; }

  /// How long the engine goes on polling after the last thing has moved.
  Clock::duration time_before_sleep() const noexcept {
    return is_rationed_ ? rationed_time : std::chrono::microseconds(1000);
  }

  /// While the result lives, operations that cannot finish at once suspend at once, and the first few that can finish
  /// do not give way to the executor.
  Override<bool> without_spinning() noexcept {
    constexpr std::uint64_t unbroken_operations = 256;
    unbroken_until_ = allowed_ ? operations_ + unbroken_operations : unbroken_until_;
    return {allowed_, false};
  }

  bool may_spin() const noexcept { return allowed_ && crowded_waits_ == 0; }

  bool has_own_core() const noexcept { return has_own_core_; }

  /// How long a peer may take to read a lent message. One that shares its core may first have to wait for that.
  Clock::duration patience_with_loans() const noexcept {
    return has_own_core_ ? std::chrono::microseconds(200) : std::chrono::microseconds(5000);
  }

  /// How often to poll before setting up a wait.
  unsigned brief_polls() const noexcept {
    constexpr unsigned with_own_core = 32;
    return !may_spin() ? 0 : may_keep_core_ && shared_waits_ == 0 ? with_own_core : 1;
  }

  /// Waits for `is_ready()` for about as long as a prompt peer takes to answer. Nothing else is served meanwhile, so a
  /// rank that shares its core gives it up only if it is otherwise idle. `cost` is how many places each call looks at.
  template <std::predicate Ready>
  [[gnu::always_inline]] bool wait_briefly(bool is_idle, int cost, Ready is_ready) {
    constexpr int polls_with_own_core = 1024;
    constexpr int most_yields = 4;
    const bool keeps_core = may_keep_core_ && shared_waits_ == 0;
    int tries = !may_spin() ? 0 : keeps_core ? polls_with_own_core / cost : is_idle && !has_own_core_ ? most_yields : 0;
    while (!is_ready()) {
      if (tries-- == 0) {
        return false;
      }
      if (!keeps_core) {
        yield();
      }
    }
    return true;
  }

  /// Counts an operation. A rank whose operations never suspend still gives its timers and sockets a turn at every
  /// tick, so this says whether one is due. That holds until `note_turn`.
  bool turn_is_due() noexcept {
    ++operations_;
    if (!allowed_ && operations_ <= unbroken_until_) {
      return false;
    }
    turn_due_ = ticks_.ticked() || turn_due_;
    return turn_due_;
  }

  std::uint64_t operations() const noexcept { return operations_; }

  void note_suspension() noexcept {
    if (allowed_ && operations_at_suspension_ == 0) {
      operations_at_suspension_ = operations_;
    }
  }

  /// If another coroutine started an operation as soon as one suspended, then spinning had held it up.
  void note_turn() noexcept {
    constexpr int waits_without_spinning = 64;
    turn_due_ = false;
    if (const std::uint64_t before = std::exchange(operations_at_suspension_, 0); before != 0) {
      crowded_waits_ = operations_ != before ? waits_without_spinning : std::max(crowded_waits_ - 1, 0);
    }
  }

  /// Calls `poll(thorough)`, spinning and then yielding the core between calls, until it is done or interrupted, or a
  /// short time has passed. Every so many calls are thorough.
  template <std::invocable<bool> Poll>
  void spin(Poll poll) {
    const auto longest = is_rationed_ ? rationed_time : std::chrono::microseconds(250);
    const bool keeps_core = begins_by_spinning();
    const unsigned rounds_per_check = keeps_core ? 64 : 2;  // a power of two
    bool lost_core = false;
    Clock::time_point start;
    Clock::duration spun{};
    for (unsigned round = 1; spun <= longest; ++round) {
      const bool checking = (round & (rounds_per_check - 1)) == 0;
      const Polled polled = poll(checking);
      if (polled == Polled::done || polled == Polled::interrupted) {
        break;
      }
      if (checking || spun > spin_time) {
        const Clock::time_point now = Clock::now();
        start = round == rounds_per_check ? now : start;
        spun = now - start;
      }
      if (polled == Polled::moved) {
        continue;
      }
      if (keeps_core && spun <= spin_time) {
        pause(round);
      } else if (keeps_core) {
        lost_core = yield_gives_core_away() || lost_core || !has_own_core_;
      } else {
        yield();
      }
    }
    if (lost_core) [[unlikely]] {
      note_lost_core();
    }
  }

 private:
  static constexpr auto rationed_time = std::chrono::microseconds(10);  // about what it costs to sleep and wake

  bool begins_by_spinning() noexcept {
    if (shared_waits_ > 0) [[unlikely]] {
      --shared_waits_;
      return false;
    }
    return may_keep_core_;
  }

  /// Ranks may outnumber the cores while most of them sleep. One whose yields have long found no taker stops yielding.
  [[gnu::noinline]] void yield() noexcept {
    constexpr unsigned yields_per_look = 256;
    ::sched_yield();
    if (!has_own_core_ && !is_rationed_ && ++yields_ % yields_per_look == 0) {
      const long preemptions = count_preemptions();
      may_keep_core_ = std::exchange(preemptions_, preemptions) == preemptions;
    }
  }

  /// The first rounds do not pause, which would delay the answer that is about to come.
  static void pause([[maybe_unused]] unsigned round) noexcept {
    constexpr unsigned eager_rounds = 64;
    if (round > eager_rounds) {
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
  }

  [[gnu::noinline]] static bool yield_gives_core_away() noexcept {
    const Clock::time_point before = Clock::now();
    ::sched_yield();
    return Clock::now() - before > spin_time / 2;
  }

  /// The kernel can leave two ranks on one core for a long time while another is idle. If that seems so, this rank goes
  /// to the core that is meant for it. If it is there already, it stops spinning for a while, and the other one moves.
  [[gnu::noinline]] void note_lost_core() noexcept {
    constexpr std::uint64_t recent_operations = 16;
    constexpr int waits_without_spinning = 64;
    if (!has_own_core_) {
      may_keep_core_ = false;
    } else if (operations_ - std::exchange(core_lost_at_, operations_) < recent_operations &&
               !move_to_core(own_core_)) {
      shared_waits_ = waits_without_spinning;
    }
  }

  bool has_own_core_ = false;
  bool may_keep_core_ = false;  // because it is its own, or nobody else seems to want it
  unsigned yields_ = 0;
  long preemptions_ = 0;  // at the latest look
  bool is_rationed_ = false;
  bool allowed_ = true;
  bool turn_due_ = false;
  TickDetector ticks_;
  std::uint64_t operations_ = 0;
  std::uint64_t operations_at_suspension_ = 0;
  std::uint64_t unbroken_until_ = 0;
  int crowded_waits_ = 0;  // for which spinning stays off, since this rank has other coroutines to run
  int shared_waits_ = 0;   // for which it yields at once, since a peer shares its core
  int own_core_ = 0;
  std::uint64_t core_lost_at_ = 0;  // in operations
};

}  // namespace rankmesh::detail
