// A point-to-point operation, whatever its payload's type: a send, a receive, or one of each.
#pragma once

#include <bit>
#include <cstddef>
#include <exception>
#include <optional>
#include <string>
#include <utility>

#include <rankmesh/mesh/detail/boundary/group.hpp>
#include <rankmesh/mesh/detail/group/messenger.hpp>

namespace rankmesh::detail {

/// Used as: `send`, `receive` or both, and then `all_started`. Peers are ranks of the group, and have been checked.
class Transfer final : public EngineOperation, private Listener {
 public:
  Transfer(Engine& engine, Context& context, Clock::duration timeout, const char* call, Tag tag)
      : EngineOperation(engine, timeout),
        context_(context),
        call_(call),
        tag_(tag),
        messenger_(engine, context, MessageUse::program, *this) {}

  [[gnu::flatten]] ~Transfer() override {
    if (!collected()) [[unlikely]] {
      release();
    }
  }

  static Signature signature_of(const Payload& payload) noexcept {
    return {.type = payload.type(), .count = payload.count()};
  }

  /// `written` bytes of the frame have left already. `is_alone` says that no receive follows.
  void send(int peer, Source& source, std::size_t written, bool is_alone) {
    if (peer == no_peer) {
      return;
    }
    const Member& to = context_.member(peer);
    source_ = engine().is_starting_request() ? &source : nullptr;
    send_ = {.context = &context_, .sender_is_idle = is_alone && engine().has_idle_core()};
    ++pending_;
    messenger_.start(send_, to, tag_.value(), signature_of(source.payload), source.payload.body(), written);
  }

  [[gnu::always_inline]] void receive(Reception& reception) {
    if (reception.peer == no_peer || done()) {
      return;  // once the send has failed, a message is better left where it is
    }
    if (reception.patience) {
      set_patience(*reception.patience);
    }
    reception_ = &reception;
    receive_.type = reception.type;
    receive_.least_count = reception.least_count;
    receive_.most_count = reception.most_count;
    ++pending_;
    messenger_.start(receive_, context_, {tag_.value(), context_.id, Lane::messages},
                     reception.peer ? context_.member(*reception.peer).world_rank : any_source, reception.sink);
  }

  void all_started() noexcept { completed(nullptr); }

  [[gnu::flatten]] bool poll() override { return messenger_.poll(send_, receive_) || (send_failure_ && advance()); }

 private:
  Engine& engine() const noexcept { return Engine::of(mesh()); }
  bool has_matched() const noexcept { return receive_.match.sequence != 0; }

  [[gnu::flatten]] void completed(const FailurePtr& failure) noexcept override {
    --pending_;
    if (failure) [[unlikely]] {
      fail(failure);
    } else if (pending_ == 0 && !send_failure_) {
      succeed();
    }
  }

  void succeed() noexcept {
    if (has_matched()) {
      reception_->sender = reception_->peer ? *reception_->peer : context_.rank_of(receive_.source);
    }
    if (source_ != nullptr) {
      source_->free_value();
    }
    finish(nullptr);
  }

  /// A message that the other half has matched must be put back first, which cannot be done from in here.
  [[gnu::cold, gnu::noinline]] void fail(const FailurePtr& failure) noexcept {
    receive_.posted.unlink();
    if (!done() && has_matched()) {
      send_failure_ = failure;
      engine().loop().drive(*this);
      engine().wakeup().rouse();
    } else {
      finish(failure);
    }
  }

  [[gnu::cold, gnu::noinline]] bool advance() override {
    finish(send_failure_);
    put_message_back(true);
    return true;
  }

  /// `is_borrowed` says that the caller's memory is still as this operation has left it.
  [[gnu::noinline]] void put_message_back(bool is_borrowed) {
    receive_.posted.unlink();
    if (!has_matched()) {
      return;
    }
    Protocol& protocol = messenger_.protocol();
    const bool is_wanted = !protocol.closed() && !context_.revoked;
    const bool is_at_hand = is_borrowed || !reception_->into_callers_memory;
    if (is_wanted && is_at_hand && protocol.mailbox().put_back(receive_)) {
      engine().wakeup().rouse();
    } else {
      messenger_.withdraw(receive_);
      if (is_wanted && std::uncaught_exceptions() == 0) {
        warn_of_loss();
      }
    }
    receive_.match = {};
  }

  [[gnu::cold, gnu::noinline]] void warn_of_loss() const {
    constexpr unsigned always_logged = 8;
    static thread_local unsigned losses = 0;
    ++losses;
    if (losses <= always_logged || std::has_single_bit(losses)) {
      log_message(LogLevel::warning,
                  concat(describe(), ": it was dropped without being awaited, after it had taken a message that no ",
                         "other receive can get now", losses > 1 ? concat(" (", losses, " such so far)") : ""));
    }
  }

  [[gnu::noinline]] void release() override {
    put_message_back(!done());
    messenger_.withdraw(send_);
  }

  [[gnu::cold]] std::string describe() const override {
    std::string text = call_;
    if (send_.context != nullptr) {
      text += concat(" to rank ", send_.peer);
    }
    if (reception_ != nullptr && receive_.source != any_source) {
      text += concat(" from rank ", receive_.source);
    }
    return tag_ == Tag() ? text : concat(text, ", tag ", tag_.value());
  }

  int awaited_peer() const noexcept override {
    return send_.outgoing != nullptr && !receive_.in_progress() ? send_.peer : receive_.source;
  }

  [[gnu::cold]] Dependence dependence() const noexcept override {
    return {.context = &context_,
            .wanted = receive_.posted.linked() ? std::optional(receive_.key) : std::nullopt,
            .other_peer = send_.outgoing != nullptr && receive_.in_progress() ? send_.peer : -1};
  }

  bool take_send_back() noexcept {
    return send_.outgoing == nullptr || messenger_.protocol().links()[send_.peer].outbox.withdraw(send_);
  }

  /// The send of a sendrecv that has begun to leave goes on from a copy.
  [[gnu::cold]] void cancel() override {
    const bool receive_is_matched = reception_ != nullptr && !receive_.posted.linked();
    if (!receive_is_matched && (take_send_back() || receive_.posted.linked())) {
      EngineOperation::cancel();
    }
  }

  /// Half a message cannot be taken back, and later ones must not pass it, so its link fails.
  [[gnu::cold]] void expire(const FailurePtr& timeout) override {
    const bool was_receiving = receive_.arrival != nullptr;
    finish(timeout);
    if (!was_receiving) {
      put_message_back(true);
    }
    if (!take_send_back()) {
      messenger_.protocol().sever(send_.peer, timeout->text_for_others, timeout->culprit);
    }
    if (receive_.arrival != nullptr) {
      messenger_.protocol().sever(receive_.source, timeout->text_for_others, timeout->culprit);
    }
  }

  Clock::duration reminder() const noexcept override {
    return receive_.posted.linked() ? reception_->patience.value_or(forever) : forever;
  }

  void remind(Clock::duration /*waited*/) override { receive_.complete(nullptr); }

  Context& context_;
  const char* call_;
  Tag tag_;
  int pending_ = 1;  // the halves, and one for starting them
  Source* source_ = nullptr;
  Reception* reception_ = nullptr;
  FailurePtr send_failure_;
  Send send_;
  Receive receive_;
  Messenger messenger_;
};

}  // namespace rankmesh::detail
