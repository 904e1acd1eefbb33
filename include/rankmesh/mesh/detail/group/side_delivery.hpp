// Sends the same messages to many ranks of a side channel, without a copy for each.
#pragma once

#include <cstddef>
#include <forward_list>
#include <memory>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/group/side_wait.hpp>

namespace rankmesh::detail {

/// It may outlive its channel. One that is unfinished had better, since some transports cannot let go of a send's
/// bytes before the receiver has them.
class SideDelivery final : private SideTraffic, private Listener {
 public:
  using Message = std::shared_ptr<const ByteBuffer>;

  SideDelivery(const SideChannel& channel, std::vector<Message> messages)
      : mesh_(channel.group_.mesh),
        messages_(std::move(messages)),
        messenger_(channel.group_.engine, channel.group_.context, MessageUse::farm, *this) {}

  SideDelivery(const SideDelivery&) = delete;

  ~SideDelivery() {
    for (Parcel& parcel : parcels_) {
      messenger_.withdraw(parcel.send);
    }
  }

  /// That the rank is lost is no failure.
  void send_to(const SideChannel& channel, int rank) {
    for (const Message& message : messages_) {
      ++pending_;
      channel.start(messenger_, parcels_.emplace_front(rank).send, rank, message->bytes());
    }
  }

  bool is_over() const noexcept { return pending_ == 0; }

  /// Ends when every send has, or when none has moved for `limit`.
  asio::awaitable<void> wait(const SideChannel& channel, Clock::duration limit) {
    constexpr int looks_per_limit = 8;
    StallWatch watch;
    while (!has_news() && !watch.has_stalled_for(limit)) {
      const Clock::time_point start = Clock::now();
      SideChannelWait turn(channel, *this, any_source, limit / looks_per_limit);
      co_await turn.completion();
      const std::size_t left = bytes_left();
      watch.note_wait(Clock::now() - start, left, left);
    }
    if (failure_) {
      channel.raise(*failure_);
    }
  }

  /// Those that have yet to get a message. One may be named more than once.
  std::vector<int> unreached_ranks() const {
    std::vector<int> ranks;
    for (const Parcel& parcel : parcels_) {
      if (parcel.send.outgoing != nullptr) {
        ranks.push_back(parcel.rank);
      }
    }
    return ranks;
  }

 private:
  struct Parcel {
    explicit Parcel(int to) noexcept : rank(to) {}

    int rank;
    Send send;
  };

  bool has_news() const noexcept override { return is_over() || failure_ != nullptr; }

  void completed(const FailurePtr& failure) noexcept override {
    if (failure && failure->code != Errc::peer_lost) {
      failure_ = failure;
    }
    --pending_;
    notify();
  }

  std::size_t bytes_left() const noexcept {
    std::size_t left = 0;
    for (const Parcel& parcel : parcels_) {
      left += parcel.send.outgoing != nullptr ? parcel.send.outgoing->body.size() : 0;
    }
    return left;
  }

  std::shared_ptr<Mesh> mesh_;
  std::vector<Message> messages_;
  std::forward_list<Parcel> parcels_;
  Messenger messenger_;
  std::size_t pending_ = 0;
  FailurePtr failure_;
};

}  // namespace rankmesh::detail
