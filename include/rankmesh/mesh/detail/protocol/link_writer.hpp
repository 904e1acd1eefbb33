// Hands the bytes of one link's frames to the transport, and packs a scattered body on the way.
#pragma once

#include <cstddef>

#include <rankmesh/transport/any_transport.hpp>
#include <rankmesh/transport/detail/shm/link.hpp>
#include <rankmesh/wire/detail/body.hpp>

namespace rankmesh::detail {

class LinkWriter {
 public:
  LinkWriter(AnyTransport& transport, int peer) noexcept
      : transport_(transport), shm_(transport.shm_link(peer)), peer_(peer) {}

  /// Whether the transport refused a write for good.
  bool broken() const noexcept { return broken_; }

  /// A hint that a message is being put together.
  void expect_message() { shm_ != nullptr ? shm_->writer.claim_cell() : transport_.expect_write(peer_); }

  /// To be called before a scattered message begins to leave, since half a frame cannot be taken back.
  void get_memory_for_packing() {
    if (shm_ == nullptr) {
      buffer_.resize(piece_bytes);
    }
  }

  /// Writes what the transport will take of `head` and then `body`, and gives how much that was. Without a head, it
  /// goes on with the frame of the call before.
  [[gnu::always_inline]] std::size_t write(ConstBytes head, const Body& body) {
    if (body.is_scattered()) [[unlikely]] {
      return shm_ != nullptr ? count(shm_->pack(head, body)) : write_in_pieces(head, body);
    }
    return count(shm_ != nullptr ? shm_->write(head, body.bytes()) : transport_.write(peer_, head, body.bytes()));
  }

 private:
  static constexpr std::size_t piece_bytes = 128 * kibibyte;

  [[gnu::always_inline]] std::size_t count(const IoResult& result) noexcept {
    if (result.state != LinkState::open) [[unlikely]] {
      broken_ = true;
    }
    return result.bytes;
  }

  [[gnu::noinline]] std::size_t write_in_pieces(ConstBytes head, Body body) {
    const std::size_t total = head.size() + body.size();
    do {
      if (unwritten_.empty() || !head.empty()) {
        const Bytes piece = slice(buffer_.bytes(), 0, body.size());
        body.copy_to(piece);
        unwritten_ = piece;
      }
      const std::size_t written = count(transport_.write(peer_, head, unwritten_));
      const std::size_t of_body = written - take_front(head, written).size();
      body = body.after(take_front(unwritten_, of_body).size());
    } while (unwritten_.empty() && !body.empty());
    return total - head.size() - body.size();
  }

  AnyTransport& transport_;
  ShmLink* shm_;
  int peer_;
  bool broken_ = false;
  ByteBuffer buffer_;
  ConstBytes unwritten_;  // of the piece in the buffer
};

}  // namespace rankmesh::detail
