// Has granted messages come by the transport's own bulk transfers, if it has those.
#pragma once

#include <cstddef>
#include <utility>

#include <rankmesh/mesh/detail/protocol/arrival.hpp>
#include <rankmesh/transport/any_transport.hpp>

namespace rankmesh::detail {

class BulkReceiver {
 public:
  explicit BulkReceiver(AnyTransport& transport) noexcept : transport_(transport) {}

  static bool is_in_bulk(const Arrival& arrival) noexcept { return arrival.bulk_target != nullptr; }

  /// Whether the transport is writing to the memory of the arrival's receive, and not to its buffer.
  static bool writes_to_receive(const Arrival& arrival) noexcept {
    return is_in_bulk(arrival) && arrival.bulk_target != arrival.buffer.bytes().data();
  }

  /// False if the body must come in chunks instead.
  bool start(Arrival& arrival) const {
    if (transport_.moves_bulk() && arrival.header.kind == FrameKind::bulk_offer && arrival.target.data() != nullptr) {
      arrival.bulk_target = arrival.target.data();
      transport_.start_receive({arrival.source, arrival.offer, false}, Bytes(arrival.bulk_target, arrival.header.size));
    }
    return is_in_bulk(arrival);
  }

  /// The transfer has ended. A receive that came after it had begun gets its copy now.
  static void finish(Arrival& arrival) noexcept {
    const std::byte* written = std::exchange(arrival.bulk_target, nullptr);
    if (arrival.target.data() != written) {
      arrival.target.write(0, ConstBytes(written, arrival.header.size));
    }
    arrival.filled = arrival.header.size;
  }

  /// The transport stops writing to the memory, and the body is lost.
  void release(const Arrival& arrival) const { transport_.release({arrival.source, arrival.offer, false}); }

 private:
  AnyTransport& transport_;
};

}  // namespace rankmesh::detail
