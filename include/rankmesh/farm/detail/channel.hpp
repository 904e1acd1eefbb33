// Carries the messages of one call of a farm. Its waits have no timeout, since tasks may take hours.
#pragma once

#include <cstdint>
#include <forward_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <rankmesh/mesh/detail/group/group.hpp>
#include <rankmesh/mesh/detail/runtime/operation.hpp>

namespace rankmesh::detail {

/// Ranks are those of the farm's communicator.
class FarmChannel {
 public:
  /// Like collectives, calls match in the order in which they start.
  FarmChannel(GroupPtr group, std::string_view name)
      : group_(std::move(group)), name_(name), number_(++group_->farms.calls) {
    protocol().mailbox().discard_unmatched([&](const FrameHeader& header) {
      const MatchKey stale = MatchKey::of(header);
      return stale.lane == Lane::farm && stale.context == group_->context.id && stale.tag < number_;
    });
  }

  Group& group() const noexcept { return *group_; }
  Protocol& protocol() const noexcept { return group_->engine->protocol(); }
  std::string_view name() const noexcept { return name_; }
  std::uint64_t number() const noexcept { return number_; }
  MatchKey key() const noexcept { return {number_, group_->context.id, Lane::farm}; }
  int world_rank(int rank) const noexcept { return group_->context.member(rank).world_rank; }

  OperationTrace trace() const {
    return {group_->engine->events(), group_->context, MessageUse::farm, group_->engine->in_background()};
  }

  void start(Send& send, int rank, ConstBytes bytes, OperationTrace& trace) const {
    FrameHeader header{
        .context = group_->context.member(rank).context, .tag = number_, .signature = {.call = CallKind::farm}};
    send.peer = world_rank(rank);
    trace.watch(send, number_, bytes.size());
    protocol().start(send, header, bytes);
  }

  /// Sends without waiting, from a copy if need be. If the peer is lost, its link says so.
  void post(int rank, ConstBytes bytes) const {
    struct Nobody final : Listener {
      void completed(const FailurePtr& /*failure*/) noexcept override {}
    } nobody;
    Send send{.listener = &nobody};
    OperationTrace watching = trace();
    start(send, rank, bytes, watching);
    let_go_of(send);
    watching.leave_sends();
  }

  void let_go_of(Send& send) const {
    if (send.outgoing != nullptr) {
      protocol().links()[send.peer].outbox.detach(send);
    }
  }

  /// Takes in what the rank has sent so far.
  void catch_up_with(int rank) const {
    while (!has_message_from(rank) && protocol().poll(world_rank(rank))) {
    }
  }

  bool has_message_from(int rank) const noexcept {
    return protocol().mailbox().matcher().find_arrival(key(), world_rank(rank)) != nullptr;
  }

 private:
  GroupPtr group_;
  std::string_view name_;
  std::uint64_t number_;
};

/// Waits for one message, or for sends to end. The sink and the bytes must outlive it.
class FarmWait final : public Operation, private Driven, private Listener {
 public:
  explicit FarmWait(const FarmChannel& channel)
      : Operation(channel.group().own_world_rank(), forever), channel_(channel), trace_(channel.trace()) {}

  ~FarmWait() { release(); }

  void receive_from_root(Sink& sink) { receive(channel_.world_rank(0), channel_.group().context, sink); }

  /// Also ends, empty-handed, after `patience`, or once more than `ended_links` links have ended.
  void receive_from_any(Sink& sink, Clock::duration patience, int ended_links) {
    patience_ = patience;
    ended_links_ = ended_links;
    // Not the communicator's context, where news of a death is for the user's own receives to take.
    receive(any_source, channel_.protocol().contexts().nowhere(), sink);
    channel_.group().engine->drive(*this);
    advance();
  }

  /// That the peer is lost is no failure.
  void send(int rank, ConstBytes bytes) {
    ++pending_;
    channel_.start(sends_.emplace_front(Send{.listener = this}), rank, bytes, trace_);
  }

  /// After false, the caller must await `suspend()`.
  bool complete_inline() {
    settle();
    return channel_.group().engine->complete_inline(*this);
  }

  asio::awaitable<void> suspend() { return channel_.group().engine->suspend(*this); }

  /// The rank whose message came, if one did.
  std::optional<int> sender() const noexcept {
    return empty_handed_ ? std::nullopt : std::optional(channel_.group().context.rank_of(receive_.source));
  }

 private:
  friend class Engine;

  void receive(int world_rank, Context& context, Sink& sink) {
    receive_.listener = this;
    receive_.context = &context;
    receive_.key = channel_.key();
    receive_.source = world_rank;
    receive_.sink = &sink;
    ++pending_;
    trace_.watch(receive_);
    channel_.protocol().start(receive_);
  }

  bool awaits_root() const noexcept { return receive_.sink != nullptr && ended_links_ < 0; }

  void completed(const FailurePtr& failure) noexcept override {
    if (failure && (awaits_root() || failure->code != Errc::peer_lost)) {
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
    if (const FailurePtr& revoked = channel_.group().context.revoked) {
      receive_.complete(revoked);
    } else if (channel_.protocol().links().ended_count() > ended_links_) {
      give_up();
    }
    return !receive_.posted.linked();
  }

  bool poll() { return awaits_root() ? channel_.protocol().poll(receive_.source) : channel_.protocol().poll_all(); }
  std::string describe() const override { return std::string(channel_.name()); }
  int awaited_peer() const noexcept override { return receive_.source; }
  bool reports_long_waits() const noexcept override { return false; }
  void expire(const FailurePtr& timeout) override { finish(timeout); }
  Clock::duration reminder() const noexcept override { return patience_; }

  void remind(Clock::duration /*waited*/) override {
    patience_ = forever;
    give_up();
  }

  void cancel() override {
    release();
    finish(cancellation());
  }

  void release() override {
    drive_hook.unlink();
    channel_.protocol().mailbox().detach(receive_);
    for (Send& send : sends_) {
      channel_.let_go_of(send);
    }
  }

  const FarmChannel& channel_;
  Receive receive_;
  std::forward_list<Send> sends_;
  OperationTrace trace_;
  int pending_ = 1;  // the messages, and one for starting them
  int ended_links_ = -1;
  bool empty_handed_ = false;
  Clock::duration patience_ = forever;
};

}  // namespace rankmesh::detail
