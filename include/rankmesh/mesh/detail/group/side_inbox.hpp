// Receives the messages of a side channel, from one rank or from all.
//
// It takes one at a time, which bounds its memory. But if a sender stops in the middle of one, the messages of the
// other ranks go past it.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <list>
#include <optional>
#include <utility>

#include <rankmesh/mesh/detail/group/side_wait.hpp>

namespace rankmesh::detail {

/// Each rank's messages are given in the order in which it sent them.
class SideInbox final : private SideTraffic {
 public:
  /// `source` is a rank, or `any_source`. Only in the first case is the loss of a rank a failure.
  SideInbox(const SideChannel& channel, int source)
      : channel_(channel), source_(source == any_source ? any_source : channel.world_rank(source)) {}

  SideInbox(const SideInbox&) = delete;

  /// Gives the sender of the next message. It may give nothing at any time, and does so after `patience`. From any
  /// source, it also does so once more than `ended_links` links have ended.
  asio::awaitable<std::optional<int>> next(Clock::duration patience, int ended_links = 0) {
    if (slots_.empty() || (hears_all() && std::ranges::none_of(slots_, &Slot::is_active))) {
      slots_.emplace_back(*this);
    }
    ended_links_ = ended_links;
    was_listening_ = slots_.back().is_posted();
    const bool is_watching = hears_all() && slots_.front().receive.arrival != nullptr;
    const Clock::time_point start = is_watching ? Clock::now() : Clock::time_point();
    const bool holds_up_others = hears_all() && !was_listening_;
    SideChannelWait wait(channel_, *this, source_, holds_up_others ? std::min(patience, longest_hold_up) : patience);
    co_await wait.completion();
    if (is_watching) {
      note_wait(Clock::now() - start);
    }
    co_return take();
  }

  /// What `next` has announced. It lasts until `next` is called again.
  ByteBuffer& message() noexcept { return message_; }

  /// Whether a message from the rank waits, or is on its way and has not stalled for `limit`.
  bool expects_message_from(int rank, Clock::duration limit = forever) const noexcept {
    const auto slot = std::ranges::find(slots_, channel_.world_rank(rank), &Slot::source);
    if (slot == slots_.end()) {
      return channel_.has_message_from(rank);
    }
    return slot->is_over() || !slot->watch.has_stalled_for(limit);
  }

 private:
  /// For how long a message may stand still before others go past it.
  static constexpr Clock::duration longest_hold_up = std::chrono::milliseconds(20);

  /// One receive.
  struct Slot final : Listener {
    explicit Slot(SideInbox& owner)
        : inbox(owner), messenger(owner.group().engine, owner.group().context, MessageUse::farm, *this) {
      sink.buffer = std::move(owner.message_);
      // From any source not the communicator's context, where news of a death is for the user's own receives to take.
      Context& context = owner.hears_all() ? messenger.protocol().contexts().nowhere() : owner.group().context;
      messenger.trace().set_site(owner.channel_.site());
      messenger.start(receive, context, owner.channel_.key(), owner.source_, sink);
    }

    Slot(const Slot&) = delete;
    ~Slot() { messenger.withdraw(receive); }

    int source() const noexcept { return receive.source; }
    bool is_posted() const noexcept { return receive.posted.linked(); }
    bool is_over() const noexcept { return !receive.in_progress(); }
    bool is_active() const noexcept { return !is_over() && !watch.has_stalled_for(longest_hold_up); }

    void completed(const FailurePtr& cause) noexcept override {
      failure = cause;
      inbox.notify();
    }

    SideInbox& inbox;
    BufferSink sink;
    Receive receive;
    Messenger messenger;
    StallWatch watch;
    FailurePtr failure;
  };

  using Slots = std::list<Slot>;

  EngineGroup& group() const noexcept { return channel_.group_; }
  bool hears_all() const noexcept { return source_ == any_source; }

  /// The first that is over, and not behind another from the same rank.
  Slots::const_iterator first_over() const noexcept {
    auto slot = slots_.begin();
    while (slot != slots_.end() &&
           !(slot->is_over() && std::ranges::find(slots_, slot->source(), &Slot::source) == slot)) {
      ++slot;
    }
    return slot;
  }

  bool has_news() const noexcept override {
    if (first_over() != slots_.end()) {
      return true;
    }
    const bool has_begun_to_come = was_listening_ && !slots_.back().is_posted();
    return hears_all() && (has_begun_to_come || group().context.revoked || channel_.ended_links() > ended_links_);
  }

  void note_wait(Clock::duration waited) noexcept {
    for (Slot& slot : slots_) {
      if (const Arrival* arrival = slot.receive.arrival) {
        const std::size_t left = arrival->header.size - arrival->filled;
        slot.watch.note_wait(waited, left, channel_.protocol().links().transport().moves_bulk() ? left : 0);
      }
    }
  }

  std::optional<int> take() {
    const auto over = first_over();
    if (over == slots_.end()) {
      if (hears_all() && group().context.revoked) {
        channel_.raise(*group().context.revoked);
      }
      return std::nullopt;
    }
    Slots taken;
    taken.splice(taken.end(), slots_, over);
    Slot& slot = taken.front();
    if (!slot.failure) {
      message_ = std::move(slot.sink.buffer);
      return group().context.rank_of(slot.source());
    }
    if (!hears_all() || slot.failure->code != Errc::peer_lost) {
      channel_.raise(*slot.failure);
    }
    return std::nullopt;
  }

  const SideChannel& channel_;
  int source_;
  ByteBuffer message_;
  Slots slots_;  // oldest first; only the last can be without a message
  int ended_links_ = 0;
  bool was_listening_ = false;
};

}  // namespace rankmesh::detail
