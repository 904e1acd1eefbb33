// What a rank brings to the rendezvous.
#pragma once

#include <cstddef>
#include <string>

#include <rankmesh/launch/detail/environment/meeting_place.hpp>
#include <rankmesh/transport/detail/encryption.hpp>
#include <rankmesh/util/bytes.hpp>
#include <rankmesh/util/detail/clock.hpp>

namespace rankmesh::detail {

/// Rank 0 holds a connection to each rank.
inline constexpr int largest_meeting = 1 << 16;
inline constexpr std::size_t max_token_bytes = kibibyte;

/// All that a rank needs to find its job.
struct Ticket {
  int rank = 0;
  int size = 1;
  Spread spread = Spread::unknown;
  MeetingPlace place{};
  std::string token{};
  /// Null for a rendezvous in the clear.
  const Encryption* encryption = nullptr;
  /// From RANKMESH_IFNAME; may be empty.
  std::string chosen_address{};
  /// How long a wait may be before the log says whom it is for.
  Clock::duration wait_warning = forever;
};

}  // namespace rankmesh::detail
