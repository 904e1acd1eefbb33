// Flow control's arithmetic: how much a rank buffers for messages that nobody has asked for yet.
//
// Up to half of the budget is lent to the peers in equal shares, as credit on which they send short messages unasked.
// Any other message is only offered, by its header. An offer is granted when a receive matches it, or when it fits in
// the rest of the budget; until then its sender waits.
#pragma once

#include <algorithm>
#include <cstddef>

#include <rankmesh/util/bytes.hpp>

namespace rankmesh::detail {

inline constexpr std::size_t default_buffer_bytes = 64 * mebibyte;

/// The credit that every link starts with, before the ranks have told each other their budgets.
inline constexpr std::size_t least_credit = 4 * kibibyte;

/// What a buffered message counts as: its body and its bookkeeping.
constexpr std::size_t cost_of_message(std::size_t body_size) noexcept {
  return body_size + 256;
}

constexpr std::size_t credit_per_peer(std::size_t budget, int ranks) noexcept {
  return std::clamp(budget / 2 / static_cast<std::size_t>(ranks), least_credit, mebibyte);
}

constexpr std::size_t room_for_offers(std::size_t budget, int ranks) noexcept {
  return budget - std::min(budget, credit_per_peer(budget, ranks) * static_cast<std::size_t>(ranks - 1));
}

}  // namespace rankmesh::detail
