// Starts, traces, polls and withdraws the messages of one operation, whichever lane they travel in.
#pragma once

#include <cstddef>
#include <cstdint>

#include <rankmesh/mesh/detail/protocol/context.hpp>
#include <rankmesh/mesh/detail/runtime/engine.hpp>

namespace rankmesh::detail {

/// Every send and receive that it has started must be over or withdrawn before it is destroyed.
class Messenger {
 public:
  /// `listener` hears of the end of each message.
  Messenger(Engine& engine, const Context& context, MessageUse use, Listener& listener)
      : protocol_(engine.protocol()), listener_(listener), trace_(engine.events(), context, use) {}

  Protocol& protocol() const noexcept { return protocol_; }
  OperationTrace& trace() noexcept { return trace_; }

  /// `written` bytes of the frame have left already.
  [[gnu::always_inline]] void start(Send& send, const Member& to, std::uint64_t tag, const Signature& signature,
                                    const Body& body, std::size_t written = 0) {
    FrameHeader header{.context = to.context, .tag = tag, .signature = signature};
    send.listener = &listener_;
    send.peer = to.world_rank;
    trace_.watch(send, tag, body.size());
    if (written == 0) {
      protocol_.start(send, header, body);
    } else {
      protocol_.resume(send, header, body, written);
    }
  }

  /// `source` is a world rank, or `any_source`.
  [[gnu::always_inline]] void start(Receive& receive, Context& context, const MatchKey& key, int source, Sink& sink) {
    receive.listener = &listener_;
    receive.context = &context;
    receive.key = key;
    receive.source = source;
    receive.sink = &sink;
    receive.layout = sink.layout;
    trace_.watch(receive);
    protocol_.start(receive);
  }

  /// Serves the links that the two need, as far as they are in progress; true if anything moved.
  bool poll(const Send& send, const Receive& receive) const {
    const bool sent = send.outgoing != nullptr && protocol_.poll(send.peer);
    if (!receive.in_progress()) {
      return sent;
    }
    return (receive.source == any_source ? protocol_.poll_all() : protocol_.poll(receive.source)) || sent;
  }

  /// An unfinished send goes on from a copy.
  void withdraw(Send& send) const {
    if (send.outgoing != nullptr) {
      protocol_.detach(send);
    }
  }

  /// A message that an unfinished receive had matched is dropped.
  void withdraw(Receive& receive) const {
    if (receive.in_progress()) {
      protocol_.mailbox().detach(receive);
    }
  }

 private:
  Protocol& protocol_;
  Listener& listener_;
  OperationTrace trace_;
};

}  // namespace rankmesh::detail
