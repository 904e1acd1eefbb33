// Gets the engine its next turn from Asio: at once, when the transport has news, or at a set time.
#pragma once

#include <fcntl.h>

#include <functional>
#include <memory>
#include <optional>
#include <system_error>
#include <utility>

#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>

namespace rankmesh::detail {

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

  /// `descriptor` is borrowed, and may be -1.
  Wakeup(const asio::any_io_executor& executor, int descriptor)
      : executor_(executor), news_(std::in_place, executor), timer_(std::in_place, executor) {
    if (descriptor >= 0) {
      Descriptor copy(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "duplicate the transport's descriptor");
      news_->assign(copy.get());
      copy.release();
    }
  }

  /// The wakeup must be a part of `owner`.
  void set_owner(std::weak_ptr<Owner> owner) noexcept { owner_ = std::move(owner); }

  /// After this, nothing here refers to the io_context.
  void disconnect() noexcept {
    news_.reset();
    timer_.reset();
    executor_ = asio::any_io_executor();
  }

  void check_connected() const {
    if (!executor_) {
      throw Error(Errc::closed, "the communicator has outlived the job that it was made for");
    }
  }

  const asio::any_io_executor& executor() const {
    check_connected();
    return executor_;
  }

  bool hears_news() const noexcept { return news_->is_open(); }

  [[gnu::noinline]] void ring() {
    if (!std::exchange(posted_, true) && executor_) {
      asio::post(executor_, Turn(owner_, &posted_));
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

 private:
  class Turn {
   public:
    Turn(std::weak_ptr<Owner> owner, bool* pending) noexcept : owner_(std::move(owner)), pending_(pending) {}
    Turn(Turn&&) noexcept = default;

    ~Turn() {
      if (const auto owner = owner_.lock()) {
        owner->turns_ended();
      }
    }

    void operator()(std::error_code /*error*/ = {}) {
      if (const auto owner = std::exchange(owner_, {}).lock()) {
        *pending_ = false;
        owner->take_turn();
      }
    }

   private:
    std::weak_ptr<Owner> owner_;
    bool* pending_;
  };

  asio::any_io_executor executor_;
  std::optional<asio::posix::stream_descriptor> news_;
  std::optional<asio::steady_timer> timer_;
  std::weak_ptr<Owner> owner_;
  bool posted_ = false;
  bool awaiting_news_ = false;
  bool awaiting_time_ = false;
};

}  // namespace rankmesh::detail
