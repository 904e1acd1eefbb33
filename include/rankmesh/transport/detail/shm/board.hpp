// The start of a host's shared segment, where its ranks tell each other about themselves.
//
// It is compact, so that a rank can follow all its neighbours without touching the pages of their rings.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include <rankmesh/transport/concepts.hpp>
#include <rankmesh/util/bytes.hpp>

namespace rankmesh::detail {

struct alignas(2 * cache_line) RankFlags {
  std::atomic<std::uint32_t> about_to_sleep;
  /// Goes up when a neighbour first writes to the rank, or ends.
  std::atomic<std::uint32_t> news;
};

/// Of one rank and one neighbour, in that rank's row.
struct PairFlags {
  std::atomic<bool> can_read;      // the neighbour's own memory
  std::atomic<bool> was_written;   // by the neighbour
  std::atomic<bool> was_given_up;  // by the neighbour, whose last words may not have fitted in the ring
};

/// A view of it. Ranks are given by their places on the host. All zeros is a host on which nothing has happened yet.
class ShmBoard {
 public:
  static constexpr std::size_t footprint(std::size_t ranks) noexcept {
    return sizeof(Head) + ranks * (sizeof(RankFlags) + sizeof(State) + ranks * sizeof(PairFlags));
  }

  ShmBoard(std::byte* memory, std::size_t ranks) noexcept
      : head_(reinterpret_cast<Head*>(memory)),
        flags_(reinterpret_cast<RankFlags*>(head_ + 1)),
        states_(reinterpret_cast<State*>(flags_ + ranks)),
        pairs_(reinterpret_cast<PairFlags*>(states_ + ranks)),
        ranks_(ranks) {}

  RankFlags& flags(std::size_t place) const noexcept { return flags_[place]; }
  PairFlags& pair(std::size_t place, std::size_t neighbour) const noexcept {
    return pairs_[place * ranks_ + neighbour];
  }
  LinkState state(std::size_t place) const noexcept { return states_[place].load(); }

  /// False if the rank's end has been noted already.
  bool note_end(std::size_t place, LinkState how) const noexcept {
    LinkState before = LinkState::open;
    return states_[place].compare_exchange_strong(before, how);
  }

  /// True for the first caller in each second.
  bool claim_roll_call(std::int64_t second) const noexcept {
    return head_->roll_call.load() != second && head_->roll_call.exchange(second) != second;
  }

 private:
  using State = std::atomic<LinkState>;

  struct alignas(RankFlags) Head {
    std::atomic<std::int64_t> roll_call;
  };

  Head* head_;
  RankFlags* flags_;
  State* states_;
  PairFlags* pairs_;
  std::size_t ranks_;
};

}  // namespace rankmesh::detail
