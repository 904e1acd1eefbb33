// The thread behind `Communicator::progress_in_background`.
//
// The engine has no locks. It belongs to one thread at a time: the program lends all of it to this one, and recalls it
// before touching any part again. This thread holds a mutex only while it is at work, so a recall waits for one pass
// over the operations at most, and not at all while the thread sleeps. It is kept from one guard to the next.
#pragma once

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <exception>
#include <mutex>
#include <ratio>

#include <rankmesh/mesh/detail/runtime/progress_loop.hpp>
#include <rankmesh/mesh/detail/runtime/shutdown.hpp>
#include <rankmesh/mesh/detail/runtime/wakeup.hpp>
#include <rankmesh/util/detail/exceptions.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/posix/threads.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

class ProgressThread {
 public:
  [[gnu::cold]] ProgressThread(int rank, ProgressLoop& loop, Wakeup& wakeup, Shutdown& shutdown)
      : loop_(loop),
        wakeup_(wakeup),
        shutdown_(shutdown),
        rank_(rank),
        news_(wakeup.news_descriptor()),
        bell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd for progress_in_background"),
        thread_(start_without_signals(&ProgressThread::run, this, "progress_in_background")) {}

  ProgressThread(const ProgressThread&) = delete;

  /// A process that the rank has forked has no such thread.
  ~ProgressThread() {
    if (::getpid() == process_) {
      state_ = State::ending;
      ::eventfd_write(bell_.get(), 1);
      ::pthread_join(thread_, nullptr);
    }
  }

  /// Does nothing if the thread has the engine already, or if there is nothing to advance.
  void lend() noexcept {
    if (state_ == State::recalled && !loop_.is_idle()) {
      wakeup_.mute();
      std::fegetenv(&arithmetic_);
      state_ = State::lent;
      ::eventfd_write(bell_.get(), 1);
    }
  }

  /// True if the thread had the engine. The program's code that the thread itself runs has no need to recall it.
  bool recall() noexcept {
    if (::pthread_equal(::pthread_self(), thread_) != 0 || state_ != State::lent) {
      return false;
    }
    state_ = State::recalled;
    const std::lock_guard wait_for_thread(at_work_);
    wakeup_.unmute();
    return true;
  }

 private:
  enum class State { recalled, lent, ending };

  /// What ends a sleep, besides the bell.
  struct Sleep {
    int descriptor = -1;
    Clock::time_point until = Clock::time_point::max();
  };

  /// About what a peer needs for one step of a long collective. Polling for longer would slow the computation down
  /// wherever it shares a core with this thread.
  static constexpr auto longest_poll = std::chrono::microseconds(200);

  static void* run(void* self) noexcept {
    auto& thread = *static_cast<ProgressThread*>(self);
    const LogRankScope log_rank(thread.rank_);
    const LibraryThreads::Membership membership;
    ::pthread_setname_np(::pthread_self(), "rankmesh-bg");
    for (Sleep next; thread.state_ != State::ending; next = thread.work()) {
      thread.sleep(next);
    }
    return nullptr;
  }

  /// Nobody is there to catch what a transport throws, so that fails the rank's operations.
  Sleep work() {
    const std::lock_guard lock(at_work_);
    try {
      return state_ == State::lent ? advance_operations() : Sleep();
    } catch (...) {
      shutdown_.fail_soon(concat("progress_in_background: ", describe_exception(std::current_exception())));
      return {};
    }
  }

  Sleep advance_operations() {
    std::fesetenv(&arithmetic_);  // so that a sum has the same bits on either thread
    const Clock::duration poll_time = std::min<Clock::duration>(longest_poll, loop_.spin_policy().time_before_sleep());
    while (state_ == State::lent && !loop_.is_idle()) {
      const bool moved = loop_.poll_all();
      const Clock::time_point now = Clock::now();
      loop_.check_alarms(now);
      if (moved) {
        last_movement_ = now;
      } else if (now - last_movement_ < poll_time) {
        ::sched_yield();
      } else if (loop_.ask_for_news() && !loop_.poll_before_sleep() && !loop_.is_idle()) {
        return {news_, loop_.end_of_sleep(now, last_movement_)};
      }
    }
    return {};
  }

  /// The bell means new work, so the thread polls afresh after it.
  void sleep(const Sleep& next) noexcept {
    using std::chrono::nanoseconds;
    const auto left = std::clamp<nanoseconds>(next.until - Clock::now(), nanoseconds(0), std::chrono::hours(1));
    const timespec timeout{left.count() / std::nano::den, left.count() % std::nano::den};
    std::array<pollfd, 2> watched{{{bell_.get(), POLLIN, 0}, {next.descriptor, POLLIN, 0}}};
    ::ppoll(watched.data(), watched.size(), &timeout, nullptr);
    if (eventfd_t rings = 0; watched[0].revents != 0 && ::eventfd_read(bell_.get(), &rings) == 0) {
      last_movement_ = Clock::now();
    }
  }

  ProgressLoop& loop_;
  Wakeup& wakeup_;
  Shutdown& shutdown_;
  int rank_;
  int news_;
  pid_t process_ = ::getpid();
  Descriptor bell_;
  std::atomic<State> state_ = State::recalled;
  std::mutex at_work_;
  std::fenv_t arithmetic_{};  // the program's rounding, and its treatment of subnormal numbers
  Clock::time_point last_movement_;
  pthread_t thread_;  // last, since it uses the rest
};

}  // namespace rankmesh::detail
