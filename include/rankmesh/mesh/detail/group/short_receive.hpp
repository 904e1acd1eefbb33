// Takes a message straight from a shared ring to a caller that waits for it, with no operation in between.
#pragma once

#include <cstddef>
#include <exception>

#include <rankmesh/mesh/detail/boundary/group.hpp>
#include <rankmesh/mesh/detail/protocol/context.hpp>
#include <rankmesh/mesh/detail/runtime/engine.hpp>

namespace rankmesh::detail {

/// It acts only on the very next frame of a link, and only if no other receive or message could come first. In any
/// other case, and in any error, it leaves everything as it was for a `Transfer`.
class ShortReceiver {
 public:
  ShortReceiver(Engine& engine, const Context& context) noexcept : engine_(engine), context_(context) {}

  /// The reception's peer has been checked.
  [[gnu::always_inline]] bool receive(Reception& reception) {
    Protocol& protocol = engine_.protocol();
    const MatchKey key{reception.tag.value(), context_.id, Lane::messages};
    if (reception.peer == no_peer || protocol.closed() || !protocol.links().are_sound(context_) ||
        protocol.mailbox().matcher().find_arrival(key, any_source) != nullptr) {
      return false;
    }
    const int sender = reception.peer ? await_frame_from(*reception.peer) : await_frame_from_any();
    if (sender == no_peer || !take(reception, key, context_.member(sender).world_rank)) {
      return false;
    }
    reception.sender = sender;
    return true;
  }

 private:
  const ShmLink* ring_from(int rank) const noexcept {
    const Link& link = engine_.protocol().links()[context_.member(rank).world_rank];
    return link.ending == Ending::none ? link.shm : nullptr;
  }

  /// Both give the sender, or `no_peer`.
  [[gnu::always_inline]] int await_frame_from(int rank) const {
    const ShmLink* ring = ring_from(rank);
    return ring != nullptr && engine_.loop().wait_briefly([&] { return ring->reader.readable(); }) ? rank : no_peer;
  }

  /// The members take turns, so that none is starved. One that has no ring is heard only by a `Transfer`, so then this
  /// does not wait.
  int await_frame_from_any() {
    const auto size = static_cast<int>(context_.members.size());
    int sender = no_peer;
    const auto look = [&] {
      int rings = 0;
      for (int tried = 0; tried < size && sender == no_peer; ++tried) {
        last_sender_ = last_sender_ + 1 < size ? last_sender_ + 1 : 0;
        if (const ShmLink* ring = ring_from(last_sender_)) {
          ++rings;
          sender = ring->reader.readable() ? last_sender_ : no_peer;
        }
      }
      return sender != no_peer || rings + 1 < size;
    };
    engine_.loop().wait_briefly(look, size);
    return sender;
  }

  [[gnu::always_inline]] bool take(const Reception& reception, const MatchKey& key, int source) const {
    const Link& link = engine_.protocol().links()[source];
    MessageInRing message;
    if (!link.peek(message) || MatchKey::of(message.header) != key ||
        engine_.protocol().mailbox().matcher().find_receive(key, source) != nullptr) {
      return false;
    }
    if (const Signature& sent = message.header.signature;
        sent.type != reception.type || sent.count < reception.least_count || sent.count > reception.most_count) {
      return false;
    }
    try {
      Destination(reception.sink.prepare(message.body.size()), reception.sink.layout).fill(message.body);
    } catch (const std::exception&) {
      return false;
    }
    link.skip(message);
    engine_.protocol().mailbox().count_unbuffered(source, message.body.size());
    engine_.wakeup().rouse();
    return true;
  }

  Engine& engine_;
  const Context& context_;
  int last_sender_ = 0;
};

}  // namespace rankmesh::detail
