// Gets the engine its next turn from Asio: at once, when the transport has news, or at a set time.
#pragma once

#include <fcntl.h>

#include <memory>
#include <optional>
#include <system_error>
#include <typeinfo>
#include <utility>

#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/mesh/detail/runtime/asio_work.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/containers/recycler.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>

namespace rankmesh::detail {

/// Asio recycles a handler's memory only inside the event loop, and a plain worker is mostly outside.
struct RecycledHandler {
  using allocator_type = RecyclingAllocator<void>;  // NOLINT(readability-identifier-naming): Asio's name
  static allocator_type get_allocator() noexcept { return {}; }
};

class Wakeup {
 public:
  class Owner {
   public:
    virtual void take_turn() = 0;
    /// The io_context is being destroyed, so no turn will ever come.
    virtual void turns_ended() noexcept = 0;

   protected:
    ~Owner() = default;
  };

  /// `descriptor` is borrowed, and may be -1. The launcher awaits `launcher_descriptors` others.
  [[gnu::cold]] Wakeup(const asio::any_io_executor& executor, int descriptor, int launcher_descriptors)
      : executor_(executor),
        news_(std::in_place, executor),
        timer_(std::in_place, executor),
        launcher_descriptors_(launcher_descriptors) {
    using Direct = asio::io_context::executor_type;
    if (executor.target_type() == typeid(Direct)) {  // Asio 1.22 does not check the type in target()
      io_ = &executor.target<Direct>()->context();
    }
    if (descriptor >= 0) {
      Descriptor copy(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "duplicate the transport's descriptor");
      news_->assign(copy.get());
      copy.release();
    }
  }

  /// The wakeup must be a part of `owner`.
  void set_owner(std::weak_ptr<Owner> owner) noexcept { owner_ = std::move(owner); }

  /// After this, nothing here refers to the io_context.
  [[gnu::cold]] void disconnect() noexcept {
    news_.reset();
    timer_.reset();
    executor_ = asio::any_io_executor();
    io_ = nullptr;
    connected_ = false;
  }

  void check_connected() const {
    if (!connected_) [[unlikely]] {
      throw Error(Errc::closed, "the communicator has outlived the job that it was made for");
    }
  }

  const asio::any_io_executor& executor() const {
    check_connected();
    return executor_;
  }

  bool runs_on(const asio::any_io_executor& other) const noexcept { return other == executor_; }

  /// The io_context, if the executor is its own one. Only then can a plain function run the event loop.
  asio::io_context* io() const noexcept { return io_; }
  bool is_outside_event_loop() const noexcept {
    return io_ != nullptr && !io_->get_executor().running_in_this_thread();
  }

  bool hears_news() const noexcept { return news_->is_open(); }
  /// -1 if the transport has none.
  int news_descriptor() noexcept { return news_->native_handle(); }

  /// While another thread has the engine, ringing does nothing, and reads nothing that a handler writes.
  void mute() noexcept { muted_ = true; }

  /// That thread may have consumed news, or ended operations, so a turn is due.
  void unmute() {
    muted_ = false;
    ring();
  }

  void ring() {
    if (!muted_ && !posted_) {
      post_turn();
    }
  }

  /// Rings if the engine is asleep, for a caller that may have consumed the news that it sleeps on.
  void rouse() {
    if (!muted_ && (awaiting_time_ || awaiting_news_)) {
      ring();
    }
  }

  void ring_on_news_or_at(Clock::time_point time) {
    if (hears_news() && !std::exchange(awaiting_news_, true)) {
      news_->async_wait(asio::posix::stream_descriptor::wait_read, Turn(owner_, &awaiting_news_));
    }
    if (!std::exchange(awaiting_time_, true)) {
      timer_->expires_at(time);
      timer_->async_wait(Turn(owner_, &awaiting_time_));
    } else if (time < timer_->expiry()) {
      timer_->cancel();  // which gives a turn, in which the owner asks again
    }
  }

  /// Withdraws the waits, so that the io_context can run out of work.
  void silence() {
    if (awaiting_news_) {
      news_->cancel();
    }
    if (awaiting_time_) {
      timer_->cancel();
    }
  }

  /// Whether the program has work of its own in the io_context. It gives nothing while this object's handlers may be
  /// among those that are queued, which lasts for a few turns. No other thread may touch the io_context.
  [[gnu::cold]] std::optional<bool> finds_other_work() {
    constexpr int most_looks = 32;
    if (awaiting_time_) {
      timer_->cancel();
      return std::nullopt;
    }
    const AsioWork work = work_in(*io_);
    if (work.has_ready_handlers && ++crowded_looks_ < most_looks) {
      return std::nullopt;
    }
    crowded_looks_ = 0;
    return work.has_ready_handlers || work.has_timers ||
           work.awaited_descriptors > launcher_descriptors_ + (awaiting_news_ ? 1 : 0);
  }

  /// To be called when the turns have ended.
  void stop_ringing() noexcept { posted_ = true; }

 private:
  class Turn : public RecycledHandler {
   public:
    Turn(std::weak_ptr<Owner> owner, bool* pending) noexcept : owner_(std::move(owner)), pending_(pending) {}
    Turn(Turn&&) noexcept = default;

    ~Turn() {
      if (!owner_.expired()) {
        report_end();
      }
    }

    [[gnu::noinline]] void operator()(std::error_code /*error*/ = {}) {
      if (const auto owner = std::exchange(owner_, {}).lock()) {
        *pending_ = false;
        owner->take_turn();
      }
    }

   private:
    [[gnu::cold, gnu::noinline]] void report_end() const noexcept {
      if (const auto owner = owner_.lock()) {
        owner->turns_ended();
      }
    }

    std::weak_ptr<Owner> owner_;
    bool* pending_;
  };

  [[gnu::noinline]] void post_turn() {
    posted_ = true;
    if (io_ != nullptr) {
      asio::post(io_->get_executor(), Turn(owner_, &posted_));  // any_io_executor would ignore the allocator
    } else if (connected_) {
      asio::post(executor_, Turn(owner_, &posted_));
    }
  }

  asio::any_io_executor executor_;
  asio::io_context* io_ = nullptr;
  std::optional<asio::posix::stream_descriptor> news_;
  std::optional<asio::steady_timer> timer_;
  std::weak_ptr<Owner> owner_;
  int launcher_descriptors_;
  int crowded_looks_ = 0;
  bool connected_ = true;
  bool muted_ = false;
  bool posted_ = false;
  bool awaiting_news_ = false;
  bool awaiting_time_ = false;
};

}  // namespace rankmesh::detail
