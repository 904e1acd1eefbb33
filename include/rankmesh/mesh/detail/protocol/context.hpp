// A communicator as the message path sees it: a tag space and its members.
//
// Each rank numbers its own contexts, and a frame carries the receiver's number. A rank opens its context before anyone
// can learn that number, so a frame for an unknown one is always for a communicator that has been dropped.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <rankmesh/mesh/detail/protocol/collective_log.hpp>

namespace rankmesh::detail {

struct Member {
  int world_rank = 0;
  std::uint32_t context = 0;
};

struct Context {
  std::uint32_t id = 0;
  std::vector<Member> members;
  std::vector<int> deaths_reported;     // to receives from any source
  std::vector<std::uint32_t> attempts;  // the contexts of the farm tasks that it was made in, and ends with
  FailurePtr revoked;                   // why nothing works here any more
  std::vector<FailurePtr> departures;   // each names a member that has left
  CollectiveLog collective_log;
  std::uint64_t agreements = 0;  // that this rank has begun
  bool has_time_limit = false;   // after which a farm revokes it
  bool was_left = false;         // by this rank, as far as the `FinalAudit` goes

  const Member& member(int rank) const noexcept { return members[static_cast<std::size_t>(rank)]; }

  int rank_of(int world_rank) const noexcept {
    if (static_cast<std::size_t>(world_rank) < members.size() && member(world_rank).world_rank == world_rank) {
      return world_rank;
    }
    return static_cast<int>(std::ranges::find(members, world_rank, &Member::world_rank) - members.begin());
  }
};

}  // namespace rankmesh::detail
