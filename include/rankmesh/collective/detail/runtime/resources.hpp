// What all the collectives of one group use: how it is spread over hosts, its window, and memory to work in.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/runtime/host_groups.hpp>
#include <rankmesh/collective/detail/runtime/workspace.hpp>
#include <rankmesh/collective/detail/window/window.hpp>
#include <rankmesh/mesh/detail/group/engine_group.hpp>
#include <rankmesh/util/detail/containers/pool.hpp>

namespace rankmesh::detail {

/// A collective's place in the line for the window.
struct TurnWaiter {
  EngineOperation& operation;
  ListHook<TurnWaiter> hook{};
};

/// In a window every rank reads from every other, and each such pair costs a page table.
inline constexpr std::size_t most_ranks_in_a_window = 128;

struct CollectiveResources {
  /// `areas` has one for each member, or is empty if they have leased none.
  CollectiveResources(EngineGroup& owner, AreaPool::Lease lease, std::span<const AreaId> areas) : group(owner) {
    if (group.placement == nullptr) {
      return;
    }
    hosts = HostGroups::of(group.context.members, group.rank, *group.placement);
    std::vector<int> team(static_cast<std::size_t>(group.size));
    std::iota(team.begin(), team.end(), 0);
    team = hosts ? hosts->neighbours : team;
    shares_memory = team.size() > 1 && team.size() <= most_ranks_in_a_window && !areas.empty() &&
                    std::ranges::none_of(team, [&](int rank) {
                      return group.engine.transport().window(group.world_rank(rank)).empty();
                    });
    if (shares_memory) {
      open_window(std::move(lease), team, areas);
    }
  }

  EngineGroup& group;
  std::optional<HostGroups> hosts;
  bool shares_memory = false;      // with all other members, or if there are `hosts` with its neighbours
  std::unique_ptr<Window> window;  // of those, unless one of them had no area to spare
  IntrusiveList<TurnWaiter, &TurnWaiter::hook> turn_waiters;
  Pool<Workspace> workspaces;

 private:
  void open_window(AreaPool::Lease lease, const std::vector<int>& team, std::span<const AreaId> areas) {
    std::vector<MemberArea> members;
    for (const int rank : team) {
      const auto area = lease.pool().find(group.world_rank(rank), areas[static_cast<std::size_t>(rank)]);
      if (!area) {
        return;
      }
      members.push_back(*area);
    }
    const auto place = static_cast<int>(std::ranges::find(team, group.rank) - team.begin());
    window = std::make_unique<Window>(std::move(lease), std::move(members), place);
  }
};

}  // namespace rankmesh::detail
