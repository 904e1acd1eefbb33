// Cuts one peer's byte stream into frames, however the transport has fragmented it.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstring>

#include <rankmesh/transport/any_transport.hpp>
#include <rankmesh/transport/detail/shm/link.hpp>
#include <rankmesh/wire/detail/frame.hpp>

namespace rankmesh::detail {

/// Where a body is going. The target may change between reads; a null one discards.
struct Inflow {
  Destination target;
  std::size_t filled = 0;
};

class FrameReader {
 public:
  struct Outcome {
    bool moved = false;
    bool frame_ended = false;
    LinkState state = LinkState::open;
  };

  /// The header of the frame being read, or just ended.
  const FrameHeader& header() const noexcept { return header_; }

  bool is_between_frames() const noexcept { return staged_ == 0 && inflow_ == nullptr; }

  /// Reads to the end of one frame, or until the transport has no more. `on_header(start_of_body)` says where the body
  /// goes; it may instead deal with a body that is all there, and give null.
  template <std::invocable<ConstBytes> OnHeader>
  Outcome read(AnyTransport& transport, int peer, OnHeader on_header) {
    bool moved = false;
    while (inflow_ == nullptr) {
      const IoResult result = transport.read(peer, Bytes(stage_).subspan(staged_));
      if (result.bytes == 0) {
        return {moved, false, result.state};
      }
      moved = true;
      staged_ += result.bytes;
      if (staged_ >= sizeof(header_)) {
        std::memcpy(&header_, stage_.data(), sizeof(header_));
        ConstBytes rest = ConstBytes(stage_).first(staged_).subspan(sizeof(header_));
        const ConstBytes body = take_front(rest, header_.body_size());
        inflow_ = on_header(body);
        if (inflow_ != nullptr) {
          start_body(body);
        }
        copy_bytes(stage_.data(), rest);
        staged_ = rest.size();
        break;
      }
    }
    while (body_left_ > 0) {
      std::byte* const target = inflow_->target.data();
      const IoResult result = target != nullptr ? transport.read(peer, Bytes(target + inflow_->filled, body_left_))
                                                : unpack(transport, peer);
      if (result.bytes == 0) {
        return {moved, false, result.state};
      }
      moved = true;
      inflow_->filled += result.bytes;
      body_left_ -= result.bytes;
    }
    inflow_ = nullptr;
    return {true, true, LinkState::open};
  }

 private:
  void start_body(ConstBytes start) noexcept {
    inflow_->target.write(inflow_->filled, start);
    inflow_->filled += start.size();
    body_left_ = header_.body_size() - start.size();
  }

  /// For a body that is scattered or discarded.
  [[gnu::noinline]] IoResult unpack(AnyTransport& transport, int peer) const {
    if (ShmLink* ring = transport.shm_link(peer)) {
      return ring->unpack(inflow_->target, inflow_->filled, body_left_);
    }
    std::array<std::byte, unpacked_piece_bytes> buffer;
    const IoResult result = transport.read(peer, slice(Bytes(buffer), 0, body_left_));
    inflow_->target.write(inflow_->filled, ConstBytes(buffer).first(result.bytes));
    return result;
  }

  FrameHeader header_;
  // One read gets a header and a short body. It cannot get two headers, so no frame is ever stranded here.
  std::array<std::byte, 2 * sizeof(FrameHeader) - 1> stage_{};
  std::size_t staged_ = 0;
  std::size_t body_left_ = 0;
  Inflow* inflow_ = nullptr;
};

}  // namespace rankmesh::detail
