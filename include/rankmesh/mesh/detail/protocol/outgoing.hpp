// A message or control frame that could not be written at once.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>

#include <rankmesh/mesh/detail/protocol/completion.hpp>
#include <rankmesh/util/detail/containers/intrusive_list.hpp>
#include <rankmesh/wire/detail/frame.hpp>

namespace rankmesh::detail {

struct Outgoing {
  Body frame_body() const noexcept {
    return header.kind == FrameKind::loan ? Body(bytes_of(loan)) : body.first(header.body_size());
  }

  OfferName name() const noexcept { return {peer, offer}; }
  bool awaits_answer() const noexcept { return offer != 0 && header.is_offer() && !in_bulk; }

  /// Lets the receiver read the body where it lies.
  void lend(std::uint64_t key) noexcept {
    header.kind = FrameKind::loan;
    loan = {reinterpret_cast<std::uintptr_t>(body.bytes().data()), reinterpret_cast<std::uintptr_t>(&loan_key), key};
    loan_key.store(key);
  }

  /// After this the body may change, since the receiver will not trust what it has read.
  void end_loan() noexcept {
    if (loan_key.load(std::memory_order_relaxed) != 0) {
      loan_key.exchange(0);  // unlike a store, it keeps later writes from being seen first
    }
  }

  /// Stops borrowing the body. False, with nothing changed, if there is no memory for that.
  bool keep_copy() noexcept {
    try {
      body.copy_to(copy.reset(body.size()));
    } catch (const std::bad_alloc&) {
      return false;
    }
    end_loan();
    body = copy.bytes();
    return true;
  }

  ListHook<Outgoing> hook;
  ListHook<Outgoing> by_name;  // once it has been offered
  int peer = 0;
  FrameHeader header;       // of its next frame
  Body body;                // what is left of the message
  std::size_t written = 0;  // of that frame
  std::uint64_t offer = 0;
  bool in_bulk = false;  // the transport is reading the body
  Send* owner = nullptr;
  ByteBuffer copy;  // of the body, if it has no owner to borrow from
  Loan loan;
  std::atomic<std::uint64_t> loan_key = 0;
};

}  // namespace rankmesh::detail
