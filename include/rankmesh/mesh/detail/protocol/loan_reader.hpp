// Reads the messages that peers have lent, from where they lie in those peers' memory.
#pragma once

#include <algorithm>
#include <cstddef>

#include <rankmesh/mesh/detail/protocol/arrival.hpp>
#include <rankmesh/transport/detail/peer_memory.hpp>

namespace rankmesh::detail {

class LoanReader {
 public:
  enum class Outcome { unfinished, whole, unreadable };

  /// `memory` may be null.
  explicit LoanReader(PeerMemory* memory) noexcept : memory_(memory) {}

  /// Takes on a message that has somewhere to go; false if it must be sent instead.
  bool add(Arrival& arrival) noexcept {
    if (arrival.loan.key == 0 || memory_ == nullptr) {
      return false;
    }
    waiting_.push_back(arrival);
    return true;
  }

  /// The message is to be sent after all, from its start.
  static void give_up(Arrival& arrival) noexcept {
    arrival.to_be_read.unlink();
    arrival.filled = 0;
  }

  /// The oldest, or null.
  Arrival* next() const noexcept { return waiting_.front(); }

  /// Reads a piece at a time, so that a huge message holds up nothing else for long. The kernel would be slow to
  /// scatter one, so that is sent instead.
  Outcome read_on(Arrival& arrival) const noexcept {
    constexpr std::size_t longest_piece = 4 * mebibyte;
    const std::size_t left = arrival.header.size - arrival.filled;
    std::byte* const target = arrival.target.data();
    const std::size_t piece = target != nullptr ? std::min(left, longest_piece) : left;
    if (arrival.target.is_scattered() ||
        (target != nullptr &&
         !memory_->read(arrival.source, arrival.loan, arrival.filled, {target + arrival.filled, piece}))) {
      give_up(arrival);
      return Outcome::unreadable;
    }
    arrival.filled += piece;
    if (piece < left) {
      return Outcome::unfinished;
    }
    arrival.to_be_read.unlink();
    return Outcome::whole;
  }

 private:
  PeerMemory* memory_;
  IntrusiveList<Arrival, &Arrival::to_be_read> waiting_;
};

}  // namespace rankmesh::detail
