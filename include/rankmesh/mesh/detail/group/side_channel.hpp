// All that a service such as the task farm has of the engine: messages in a lane of their own, apart from the user's
// tags, with waits that have no timeout and outlast a peer's death.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <rankmesh/mesh/detail/group/engine_group.hpp>
#include <rankmesh/mesh/detail/group/messenger.hpp>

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
  SideChannel(GroupPtr group, std::string_view name, std::uint64_t number, Site site)
      : owner_(std::move(group)), group_(EngineGroup::of(*owner_)), name_(name), number_(number), site_(site) {
    note_call();
    drop_stale_messages();
  }

  std::string_view name() const noexcept { return name_; }
  Site site() const noexcept { return site_; }

  /// Makes the service's own call the rank's latest again, after those of a task.
  void note_call() const { group_.calls.note(name_, site_); }
  int world_rank(int rank) const noexcept { return group_.world_rank(rank); }

  /// Whether this rank's mesh has closed or failed.
  bool is_closed() const noexcept { return protocol().closed() != nullptr; }
  /// How many of this rank's links have ended, in this group or not.
  int ended_links() const noexcept { return protocol().links().ended_count(); }
  Ending ending_of(int rank) const noexcept { return protocol().links().ending_of(world_rank(rank)); }
  const std::string& why_ended(int rank) const noexcept {
    return protocol().links().find(world_rank(rank))->failure->text;
  }

  /// Sends without waiting, from a copy if need be. If the peer is lost, its link says so.
  void post(int rank, ConstBytes bytes) const {
    note_call();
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
  std::shared_ptr<EngineGroup> open_attempt(bool has_time_limit) const {
    std::shared_ptr<EngineGroup> opened = group_.open_child();
    opened->context.attempts.push_back(opened->context.id);
    opened->context.has_time_limit = opened->context.has_time_limit || has_time_limit;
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
  friend class SideDelivery;
  friend class SideInbox;

  struct NextSearch {
    std::uint64_t number = 0;
  };

  Protocol& protocol() const noexcept { return group_.engine.protocol(); }
  MatchKey key() const noexcept { return {number_, group_.context.id, Lane::farm}; }

  void start(Messenger& messenger, Send& send, int rank, ConstBytes bytes) const {
    messenger.trace().set_site(site_);
    messenger.start(send, group_.context.member(rank), number_, {.call = CallKind::farm}, bytes);
  }

  /// The search passes the messages of later channels too, so the more there are, the fewer channels make it.
  void drop_stale_messages() const {
    constexpr std::size_t messages_per_channel = 16;
    NextSearch& next = group_.attachments.get<NextSearch>();
    if (number_ < next.number) {
      return;
    }
    std::size_t kept = 0;
    protocol().mailbox().discard_unmatched(group_.context.id, Lane::farm, [&](std::uint64_t tag) {
      kept += tag < number_ ? 0 : 1;
      return tag < number_;
    });
    next.number = number_ + kept / messages_per_channel;
  }

  /// Words it as the failure of an operation is worded.
  [[noreturn]] void raise(const Failure& failure) const {
    group_.calls.note_failure(failure.culprit);
    report_event(event_start(), ErrorEvent{failure.code, failure.peer}, name_, site_);
    throw Error(failure.code, with_site(concat("rank ", group_.own_world_rank, ": ", name_, ": ", failure.text), site_),
                failure.blamed());
  }

  GroupPtr owner_;
  EngineGroup& group_;
  std::string_view name_;
  std::uint64_t number_;
  Site site_;
};

}  // namespace rankmesh::detail
