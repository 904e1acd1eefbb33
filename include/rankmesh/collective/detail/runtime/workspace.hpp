// The memory that one running collective works in. It is reused, so that a warm collective allocates nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <rankmesh/collective/detail/boundary/parts.hpp>
#include <rankmesh/collective/detail/runtime/halo_messages.hpp>
#include <rankmesh/collective/detail/runtime/partition.hpp>
#include <rankmesh/mesh/detail/protocol/completion.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

/// One rank's side of a broadcast by messages: the bytes that it passes on, and on other ranks than the root the sink
/// that they come from.
class Relay final : public Sink {
 public:
  Relay(ConstBytes source, Sink& sink) noexcept : bytes(source), sink_(sink) {}

  /// An empty message announces that the size follows.
  Bytes prepare(std::size_t size) override { return size == 0 ? Bytes() : accept(size); }

  Bytes accept(std::size_t size) {
    target = sink_.prepare(size);
    bytes = target;
    return target;
  }

  ConstBytes bytes;
  Bytes target;
  std::uint64_t announced_size = 0;

 private:
  Sink& sink_;
};

/// Remembers where a long part of an allgather has gone, so that it can be passed on from there.
struct ForwardedPart final : Sink {
  Bytes prepare(std::size_t size) override {
    const Bytes target = sink->prepare(size);
    bytes = target;
    return target;
  }

  Sink* sink = nullptr;  // null for a part that is short
  ConstBytes bytes;
};

struct Workspace {
  /// Either a send or a receive.
  struct Message {
    Send send;
    Receive receive;
    ExactSink sink;
  };

  std::vector<std::unique_ptr<Message>> messages;
  BufferSink incoming;
  ByteBuffer outgoing;
  ByteBuffer scratch;
  std::vector<Bytes> targets;
  std::vector<HaloMessages> halo_messages;
  InputPartition input;
  OutputPartition output;
  ExactSink whole_output;
  Sink* only_sink = nullptr;
  std::optional<Relay> relay;
  std::vector<ForwardedPart> forwarded;
  ByteBuffer pieces;
  std::vector<ExactSink> piece_sinks;
  ByteBuffer partial;  // the result so far, on a rank that has no output for it
  ByteBuffer split_choices;
  // For a collective on two levels.
  std::vector<int> leaders;
  std::vector<BufferSink> staged;
  std::vector<Sink*> team_sinks;
  BufferSink relayed;

  void trim() noexcept {
    constexpr std::size_t kept_bytes = 8 * mebibyte;
    incoming.buffer.trim(kept_bytes);
    outgoing.trim(kept_bytes);
    scratch.trim(kept_bytes);
    relayed.buffer.trim(kept_bytes);
    pieces.trim(kept_bytes);
    partial.trim(kept_bytes);
    for (BufferSink& sink : staged) {
      sink.buffer.trim(kept_bytes / staged.size());
    }
  }
};

}  // namespace rankmesh::detail
