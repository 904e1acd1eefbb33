// The state behind a communicator, shared by its copies and its running operations.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/runtime/host_groups.hpp>
#include <rankmesh/collective/detail/runtime/workspace.hpp>
#include <rankmesh/collective/detail/window/window.hpp>
#include <rankmesh/mesh/detail/protocol/context.hpp>
#include <rankmesh/mesh/detail/runtime/engine.hpp>

namespace rankmesh::detail {

/// What all farms on one communicator share, since their calls are one sequence.
struct FarmHistory {
  std::uint64_t calls = 0;
  bool in_call = false;
  std::vector<int> stuck_ranks;  // on the root
};

struct Group {
  /// Opens the tag space at once, since messages may come before the members are known.
  Group(std::shared_ptr<Engine> shared_engine, Clock::duration first_timeout)
      : engine(std::move(shared_engine)), timeout(first_timeout) {
    engine->protocol().contexts().open(context);
  }
  Group(const Group&) = delete;
  ~Group() { engine->protocol().contexts().drop(context); }

  int size() const noexcept { return static_cast<int>(context.members.size()); }
  int own_world_rank() const noexcept { return engine->protocol().rank(); }

  void set_members(std::vector<Member> members) {
    context.members = std::move(members);
    rank = context.rank_of(own_world_rank());
  }

  void set_placement(std::shared_ptr<const Placement> shared_placement) {
    placement = std::move(shared_placement);
    islands = HostGroups::of(context.members, rank, *placement);
    const auto is_local = [&](const Member& member) {
      return placement->hosts[static_cast<std::size_t>(member.world_rank)] ==
             placement->hosts[static_cast<std::size_t>(own_world_rank())];
    };
    local_rank = static_cast<int>(std::count_if(context.members.begin(), context.members.begin() + rank, is_local));
    local_size = static_cast<int>(std::ranges::count_if(context.members, is_local));
  }

  /// Tells the transport early of a send to `peer`, which has not been checked yet.
  void expect_send(int peer) const {
    if (peer >= 0 && peer < size() && peer != rank && !engine->protocol().closed()) {
      engine->protocol().links().transport().expect_write(context.member(peer).world_rank);
    }
  }

  /// Throws unless `value`, which `call` was given as its `role`, is a rank of this group.
  void check_rank(int value, std::string_view call, std::string_view role) const {
    if (value < 0 || value >= size()) {
      reject(call, concat(role, " ", value, " is out of range; the communicator has ranks 0 to ", size() - 1));
    }
  }

  [[noreturn, gnu::cold, gnu::noinline]] void reject(std::string_view call, std::string_view reason,
                                                     Errc code = Errc::invalid_argument) const {
    throw Error(code, concat("rank ", own_world_rank(), ": ", call, ": ", reason));
  }

  std::shared_ptr<Engine> engine;
  Context context;
  std::shared_ptr<const Placement> placement;
  std::optional<HostGroups> islands;
  int rank = 0;
  int local_rank = 0;
  int local_size = 1;
  bool is_world = false;
  Clock::duration timeout;
  FarmHistory farms;
  Pool<Workspace> workspaces;
  std::unique_ptr<Window> window;
  std::shared_ptr<void> native_handle;  // what an adapter has made for this group, such as an MPI_Comm
};

using GroupPtr = std::shared_ptr<Group>;

}  // namespace rankmesh::detail
