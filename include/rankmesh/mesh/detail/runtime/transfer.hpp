// A point-to-point operation, whatever its payload's type: a send, a receive, or one of each.
#pragma once

#include <cstdint>
#include <string>

#include <rankmesh/mesh/detail/group/group.hpp>
#include <rankmesh/mesh/detail/runtime/operation.hpp>
#include <rankmesh/mesh/tag.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

/// What a receive takes.
struct Expectation {
  std::uint64_t type = 0;
  std::uint64_t least_count = 0;
  std::uint64_t most_count = Signature::any_count;
};

/// The payload and the sink must outlive it.
class Transfer final : public Operation, private Listener {
 public:
  Transfer(Group& group, const char* call, Tag tag) noexcept
      : Operation(group.own_world_rank(), group.timeout),
        group_(group),
        protocol_(group.engine->protocol()),
        call_(call),
        tag_(tag) {}

  [[gnu::always_inline]] ~Transfer() { Transfer::release(); }

  void check_peer(int peer) const {
    if ((peer < 0 || peer >= group_.size()) && peer != no_peer) [[unlikely]] {
      group_.check_rank(peer, call_, "rank");
    }
  }

  [[gnu::always_inline]] void send(int peer, const Payload& payload) {
    check_peer(peer);
    if (peer != no_peer) {
      const Member& member = group_.context.member(peer);
      FrameHeader header{.context = member.context,
                         .tag = tag_.value(),
                         .signature = {.type = payload.type(), .count = payload.count()}};
      send_.listener = this;
      send_.peer = member.world_rank;
      send_.context = &group_.context;
      sending_ = true;
      ++pending_;
      if (group_.engine->events().are_heard()) [[unlikely]] {
        trace().watch(send_, tag_.value(), payload.bytes().size());
      }
      protocol_.start(send_, header, payload.bytes());
    }
  }

  void receive(int peer, Sink& sink, const Expectation& expectation) {
    check_peer(peer);
    if (peer != no_peer) {
      receive_from(group_.context.member(peer).world_rank, sink, expectation);
    }
  }

  [[gnu::always_inline]] void receive_from(int world_rank, Sink& sink, const Expectation& expectation) {
    if (done()) {
      return;  // the send has failed, and a message received now would be lost
    }
    receive_.listener = this;
    receive_.context = &group_.context;
    receive_.key = {tag_.value(), group_.context.id, Lane::messages};
    receive_.source = world_rank;
    receive_.sink = &sink;
    receive_.type = expectation.type;
    receive_.least_count = expectation.least_count;
    receive_.most_count = expectation.most_count;
    ++pending_;
    if (group_.engine->events().are_heard()) [[unlikely]] {
      trace().watch(receive_);
    }
    protocol_.start(receive_);
  }

  /// To be called once both halves are started. After false, the caller must await `suspend()`.
  [[gnu::flatten, gnu::noinline]] bool complete_inline() {
    completed(nullptr);
    return group_.engine->complete_inline(*this);
  }

  /// The same, for a receive that ends empty-handed if nothing has matched it after `patience`.
  bool complete_inline_within(Clock::duration patience) {
    patience_ = patience;
    delay_timeout(patience);
    if (patience < std::chrono::milliseconds(1)) {
      const auto no_spinning = group_.engine->without_spinning();  // which could outlast the patience
      return complete_inline();
    }
    return complete_inline();
  }

  bool gave_up() const noexcept { return gave_up_; }

  asio::awaitable<void> suspend() { return group_.engine->suspend(*this); }

  /// The rank in the group whose message was received.
  int source() const noexcept { return group_.context.rank_of(receive_.source); }

 private:
  friend class Engine;

  /// Opened late, so that the path without a listener has one branch for each half.
  [[gnu::noinline]] OperationTrace& trace() {
    trace_.open(group_.engine->events(), group_.context, MessageUse::program, group_.engine->in_background());
    return trace_;
  }

  void completed(const FailurePtr& failure) noexcept override {
    if (--pending_ == 0 || failure) {
      receive_.posted.unlink();
      finish(failure);
    }
  }

  bool poll() {
    const bool sent = send_.outgoing != nullptr && protocol_.poll(send_.peer);
    if (!receive_.in_progress()) {
      return sent;
    }
    return (receive_.source == any_source ? protocol_.poll_all() : protocol_.poll(receive_.source)) || sent;
  }

  std::string describe() const override {
    std::string text = call_;
    if (sending_) {
      text += concat(" to rank ", send_.peer);
    }
    if (receive_.sink != nullptr && receive_.source != any_source) {
      text += concat(" from rank ", receive_.source);
    }
    return tag_ == Tag() ? text : concat(text, ", tag ", tag_.value());
  }

  int awaited_peer() const noexcept override {
    return send_.outgoing != nullptr && !receive_.in_progress() ? send_.peer : receive_.source;
  }

  bool withdraw_send() noexcept {
    return send_.outgoing == nullptr || protocol_.links()[send_.peer].outbox.withdraw(send_);
  }

  void cancel() override {
    const bool receive_is_matched = receive_.sink != nullptr && !receive_.posted.linked();
    // The send of a sendrecv that has begun to leave goes on from a copy.
    if (!receive_is_matched && (withdraw_send() || receive_.posted.linked())) {
      release();
      finish(cancellation());
    }
  }

  void release() override {
    if (receive_.in_progress()) {
      protocol_.mailbox().detach(receive_);
    }
    if (send_.outgoing != nullptr) {
      protocol_.links()[send_.peer].outbox.detach(send_);
    }
  }

  /// Half a message cannot be taken back, and later ones must not pass it, so its link fails.
  void expire(const FailurePtr& timeout) override {
    receive_.posted.unlink();
    finish(timeout);
    if (!withdraw_send()) {
      protocol_.sever(send_.peer, timeout->text_for_others);
    }
    if (receive_.arrival != nullptr) {
      protocol_.sever(receive_.source, timeout->text_for_others);
    }
  }

  Clock::duration reminder() const noexcept override { return patience_; }
  bool reports_long_waits() const noexcept override { return patience_ == forever; }

  void remind(Clock::duration /*waited*/) override {
    patience_ = forever;
    if (receive_.posted.linked()) {
      gave_up_ = true;
      receive_.complete(nullptr);
    }
  }

  Group& group_;
  Protocol& protocol_;
  const char* call_;
  Tag tag_;
  int pending_ = 1;  // the halves, and one for starting them
  bool sending_ = false;
  bool gave_up_ = false;
  Clock::duration patience_ = forever;
  Send send_;
  Receive receive_;
  OperationTrace trace_;
};

}  // namespace rankmesh::detail
