// All that a service such as the task farm has of the engine: messages in a lane of their own, apart from the user's
// tags, with waits that have no timeout and outlast a peer's death.
#pragma once

#include <cstdint>
#include <forward_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <rankmesh/mesh/detail/group/engine_group.hpp>
#include <rankmesh/mesh/detail/group/messenger.hpp>
#include <rankmesh/mesh/detail/typed/any_awaitable.hpp>

namespace rankmesh::detail {

/// Fails every operation of this rank now, and tells its peers soon after.
inline void fail_rank_soon(Group& group, const std::string& reason) {
  EngineGroup::of(group).engine.shutdown().fail_soon(reason);
}

/// Whether the group was made for, or within, an attempt at a task.
inline bool belongs_to_attempt(Group& group) noexcept {
  return !EngineGroup::of(group).context.attempts.empty();
}

/// Ranks are those of the group, but for a culprit, which is a world rank.
class SideChannel {
 public:
  /// The channels of one group match by `number`, which must grow. What earlier ones have left unread is dropped.
  SideChannel(GroupPtr group, std::string_view name, std::uint64_t number)
      : owner_(std::move(group)), group_(EngineGroup::of(*owner_)), name_(name), number_(number) {
    protocol().mailbox().discard_unmatched(group_.context.id, Lane::farm,
                                           [&](std::uint64_t tag) { return tag < number; });
  }

  std::string_view name() const noexcept { return name_; }
  int world_rank(int rank) const noexcept { return group_.world_rank(rank); }

  /// Whether this rank's mesh has closed or failed.
  bool is_closed() const noexcept { return protocol().closed() != nullptr; }
  /// How many of this rank's links have ended, in this group or not.
  int ended_links() const noexcept { return protocol().links().ended_count(); }
  Ending ending_of(int rank) const noexcept { return protocol().links()[world_rank(rank)].ending; }
  const std::string& why_ended(int rank) const noexcept { return protocol().links()[world_rank(rank)].failure->text; }

  /// Sends without waiting, from a copy if need be. If the peer is lost, its link says so.
  void post(int rank, ConstBytes bytes) const {
    struct Nobody final : Listener {
      void completed(const FailurePtr& /*failure*/) noexcept override {}
    } nobody;
    Send send;
    Messenger messenger(group_.engine, group_.context, MessageUse::farm, nobody);
    start(messenger, send, rank, bytes);
    messenger.withdraw(send);
    messenger.trace().leave_sends();
  }

  /// Takes in what the rank has sent so far.
  void catch_up_with(int rank) const {
    while (!has_message_from(rank) && protocol().poll(world_rank(rank))) {
    }
  }

  bool has_message_from(int rank) const noexcept {
    return protocol().mailbox().matcher().find_arrival(key(), world_rank(rank)) != nullptr;
  }

  /// Opens a group for one attempt at a task. It has no members yet, and the groups split from it end with it.
  std::shared_ptr<EngineGroup> open_attempt() const {
    std::shared_ptr<EngineGroup> opened = group_.open_child();
    opened->context.attempts.push_back(opened->context.id);
    return opened;
  }

  /// Whether the attempt has been revoked, or has lost a member.
  bool is_doomed(const EngineGroup& attempt) const noexcept {
    return attempt.context.revoked || protocol().links().death_among(attempt.context);
  }

  /// Has the members of an attempt fail every operation in it. This rank need not be one of them.
  void revoke(std::span<const Member> members, int culprit, std::string_view reason) const {
    protocol().contexts().revoke(members, culprit, reason);
  }

  /// Tells the members of an attempt not to wait for anything more from this rank.
  void depart(std::span<const Member> members, std::string_view reason) const {
    protocol().contexts().depart(members, reason);
  }

 private:
  friend class SideChannelWait;

  Protocol& protocol() const noexcept { return group_.engine.protocol(); }
  MatchKey key() const noexcept { return {number_, group_.context.id, Lane::farm}; }

  void start(Messenger& messenger, Send& send, int rank, ConstBytes bytes) const {
    messenger.start(send, group_.context.member(rank), number_, {.call = CallKind::farm}, bytes);
  }

  GroupPtr owner_;
  EngineGroup& group_;
  std::string_view name_;
  std::uint64_t number_;
};

/// Waits for one message, or for sends to end. The sink and the bytes must outlive it.
class SideChannelWait final : public EngineOperation, private Listener {
 public:
  explicit SideChannelWait(const SideChannel& channel)
      : EngineOperation(channel.group_.engine, forever),
        channel_(channel),
        group_(channel.group_),
        messenger_(group_.engine, group_.context, MessageUse::farm, *this) {
    mutable_traits().logs_long_waits = false;
  }

  ~SideChannelWait() override { release(); }

  void receive_from(int rank, Sink& sink) { receive(channel_.world_rank(rank), group_.context, sink); }

  /// Also ends, empty-handed, after `patience`, or once more than `ended_links` links have ended.
  void receive_from_any(Sink& sink, Clock::duration patience, int ended_links) {
    patience_ = patience;
    ended_links_ = ended_links;
    // Not the communicator's context, where news of a death is for the user's own receives to take.
    receive(any_source, channel_.protocol().contexts().nowhere(), sink);
    group_.engine.loop().drive(*this);
    advance();
  }

  /// That the peer is lost is no failure.
  void send(int rank, ConstBytes bytes) {
    ++pending_;
    channel_.start(messenger_, sends_.emplace_front(), rank, bytes);
  }

  /// To be awaited once the messages have been started.
  asio::awaitable<void> completion() {
    settle();
    return completion_of({}, *this);
  }

  /// The rank whose message came, if one did.
  std::optional<int> sender() const noexcept {
    return empty_handed_ ? std::nullopt : std::optional(group_.context.rank_of(receive_.source));
  }

 private:
  void receive(int world_rank, Context& context, Sink& sink) {
    ++pending_;
    messenger_.start(receive_, context, channel_.key(), world_rank, sink);
  }

  bool awaits_one_rank() const noexcept { return receive_.sink != nullptr && ended_links_ < 0; }

  void completed(const FailurePtr& failure) noexcept override {
    if (failure && (awaits_one_rank() || failure->code != Errc::peer_lost)) {
      finish(failure);
    }
    empty_handed_ = empty_handed_ || failure;
    settle();
  }

  void settle() noexcept {
    if (--pending_ == 0) {
      finish(nullptr);
    }
  }

  void give_up() noexcept {
    if (receive_.posted.linked()) {
      empty_handed_ = true;
      receive_.complete(nullptr);
    }
  }

  bool advance() override {
    if (done() || !receive_.posted.linked()) {
      return false;
    }
    if (const FailurePtr& revoked = group_.context.revoked) {
      receive_.complete(revoked);
    } else if (channel_.ended_links() > ended_links_) {
      give_up();
    }
    return !receive_.posted.linked();
  }

  bool poll() override {
    return awaits_one_rank() ? channel_.protocol().poll(receive_.source) : channel_.protocol().poll_all();
  }

  std::string describe() const override { return std::string(channel_.name()); }
  int awaited_peer() const noexcept override { return receive_.source; }
  Clock::duration reminder() const noexcept override { return patience_; }

  void remind(Clock::duration /*waited*/) override {
    patience_ = forever;
    give_up();
  }

  void release() override {
    messenger_.withdraw(receive_);
    for (Send& send : sends_) {
      messenger_.withdraw(send);
    }
  }

  const SideChannel& channel_;
  EngineGroup& group_;
  Receive receive_;
  std::forward_list<Send> sends_;
  Messenger messenger_;
  int pending_ = 1;  // the messages, and one for starting them
  int ended_links_ = -1;
  bool empty_handed_ = false;
  Clock::duration patience_ = forever;
};

}  // namespace rankmesh::detail
