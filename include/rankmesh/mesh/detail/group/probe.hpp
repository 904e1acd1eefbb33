// Looks for a message without receiving it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <rankmesh/mesh/detail/protocol/context.hpp>
#include <rankmesh/mesh/detail/runtime/engine.hpp>
#include <rankmesh/mesh/message.hpp>

namespace rankmesh::detail {

class Probe final : public EngineOperation {
 public:
  /// The source, if there is one, is a rank of the context or `no_peer`.
  Probe(Engine& engine, Context& context, Clock::duration timeout, const ProbeOptions& wanted, bool waits,
        std::optional<MessageInfo>& found)
      : EngineOperation(engine, timeout),
        protocol_(engine.protocol()),
        context_(context),
        tag_(wanted.tag),
        waits_(waits),
        found_(found) {
    if (wanted.source == no_peer) {
      found = MessageInfo{.tag = wanted.tag.value_or(Tag())};
      finish(nullptr);
      return;
    }
    source_ = wanted.source ? context.member(*wanted.source).world_rank : any_source;
    if (!look() && !waits) {
      engine.loop().poll_all();
    }
    if (!advance() && waits) {
      engine.loop().drive(*this);
    } else {
      finish(nullptr);
    }
  }

  bool poll() override {
    const bool moved = source_ == any_source ? protocol_.poll_all() : protocol_.poll(source_);
    return advance() || moved;
  }

 private:
  bool advance() override {
    if (done() || look()) {
      return true;
    }
    // A loop that drains what has arrived must not fail because the senders have finished since.
    const FailurePtr obstacle =
        protocol_.closed() ? protocol_.closed() : protocol_.links().obstacle_to(context_, source_);
    if (obstacle && (waits_ || !protocol_.links().is_goodbye(*obstacle))) {
      finish(obstacle);
    }
    return done();
  }

  bool look() {
    Matcher& matcher = protocol_.mailbox().matcher();
    if (std::exchange(additions_seen_, matcher.additions()) == matcher.additions()) {
      return false;
    }
    const Arrival* arrival = tag_ ? matcher.find_arrival({tag_->value(), context_.id, Lane::messages}, source_)
                                  : matcher.find_arrival_with_any_tag(context_.id, source_);
    if (arrival != nullptr) {
      found_ = {context_.rank_of(arrival->source), arrival->header.tag,
                static_cast<std::size_t>(arrival->header.signature.count)};
      finish(nullptr);
    }
    return done();
  }

  [[gnu::cold]] std::string describe() const override {
    return concat(waits_ ? "probe" : "try_probe", source_ == any_source ? "" : concat(" from rank ", source_),
                  tag_ ? concat(", tag ", tag_->value()) : "");
  }

  int awaited_peer() const noexcept override { return source_; }

  [[gnu::cold]] Dependence dependence() const noexcept override {
    const MatchKey key{tag_.value_or(Tag()).value(), context_.id, Lane::messages};
    return {.context = &context_, .wanted = tag_ ? std::optional(key) : std::nullopt};
  }

  Protocol& protocol_;
  Context& context_;
  int source_ = any_source;
  std::optional<Tag> tag_;
  bool waits_;
  std::optional<MessageInfo>& found_;
  std::uint64_t additions_seen_ = 0;
};

}  // namespace rankmesh::detail
