// How a service waits for the messages of its side channel. They outlast each wait, so that no peer can prolong one.
#pragma once

#include <chrono>
#include <cstddef>
#include <limits>
#include <string>
#include <utility>

#include <rankmesh/mesh/detail/group/side_channel.hpp>
#include <rankmesh/mesh/detail/typed/any_awaitable.hpp>

namespace rankmesh::detail {

/// Messages in progress.
class SideTraffic {
 public:
  /// Whether a wait for them should end.
  virtual bool has_news() const noexcept = 0;

 protected:
  ~SideTraffic() = default;

  /// To be called whenever one of them ends.
  void notify() const noexcept {
    if (wait_ != nullptr) {
      wait_->advance();
    }
  }

 private:
  friend class SideChannelWait;

  EngineOperation* wait_ = nullptr;
};

/// Serves the links until the traffic has news, or `patience` is over.
class SideChannelWait final : public EngineOperation {
 public:
  /// `peer` is the world rank whose link the traffic needs, or `any_source`.
  SideChannelWait(const SideChannel& channel, SideTraffic& traffic, int peer, Clock::duration patience)
      : EngineOperation(channel.group_.engine, forever),
        channel_(channel),
        traffic_(traffic),
        peer_(peer),
        patience_(patience) {
    mutable_traits().logs_long_waits = false;
    mutable_traits().has_time_limit = patience != forever;
    set_site(channel.site());
    traffic.wait_ = this;
    channel.group_.engine.loop().drive(*this);
    advance();
  }

  ~SideChannelWait() override { traffic_.wait_ = nullptr; }

  asio::awaitable<void> completion() { return completion_of({}, *this); }

 private:
  bool advance() override {
    if (done() || !traffic_.has_news()) {
      return false;
    }
    finish(nullptr);
    return true;
  }

  bool poll() override {
    const bool moved = peer_ == any_source ? channel_.protocol().poll_all() : channel_.protocol().poll(peer_);
    return advance() || moved;
  }

  std::string describe() const override { return std::string(channel_.name()); }
  int awaited_peer() const noexcept override { return peer_; }
  Dependence dependence() const noexcept override { return {.context = &channel_.group_.context}; }
  Clock::duration reminder() const noexcept override { return patience_; }
  void remind(Clock::duration /*waited*/) override { finish(nullptr); }

  const SideChannel& channel_;
  SideTraffic& traffic_;
  int peer_;
  Clock::duration patience_;
};

/// Tells a transfer that is slow from one whose peer has stopped. Only time that this rank spends waiting counts.
class StallWatch {
 public:
  /// Of the bytes that are left, `unseen` may be moving without any sign on this rank.
  void note_wait(Clock::duration waited, std::size_t left, std::size_t unseen) noexcept {
    constexpr auto slowest_byte = std::chrono::nanoseconds(10);
    if (std::exchange(left_, left) == left) {
      stalled_ += waited;
    } else {
      stalled_ = -slowest_byte * static_cast<Clock::rep>(unseen);
    }
  }

  bool has_stalled_for(Clock::duration time) const noexcept { return stalled_ >= time; }

 private:
  std::size_t left_ = std::numeric_limits<std::size_t>::max();
  Clock::duration stalled_{};
};

}  // namespace rankmesh::detail
