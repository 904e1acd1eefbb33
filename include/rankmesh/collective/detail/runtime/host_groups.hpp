// How a group's members are spread over hosts, for collectives that cross each slow link only once.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include <rankmesh/mesh/detail/protocol/context.hpp>

namespace rankmesh::detail {

/// Where each world rank is. Both lists give the lowest world rank of the same place.
struct Placement {
  std::vector<int> hosts;
  /// Like hosts, except that ranks of one host which share no memory with its others are apart from them.
  std::vector<int> islands;
  bool crowded = false;  // ranks outnumber the cores that rank 0 may use
};

/// Ranks here are those of the group.
struct HostGroups {
  std::vector<int> neighbours;  // on this rank's island, itself included
  std::vector<int> leaders;     // the first rank of each island
  std::vector<int> island_of;   // for each rank, an index into `leaders`
  bool in_rank_order = true;    // whether each island is a run of consecutive ranks

  /// Nothing if two levels would gain nothing: there is one island, or each rank is its own.
  static std::optional<HostGroups> of(const std::vector<Member>& members, int rank, const Placement& placement) {
    HostGroups found;
    std::map<int, int> indices;
    for (const Member& member : members) {
      const int name = placement.islands[static_cast<std::size_t>(member.world_rank)];
      const auto [entry, is_new] = indices.emplace(name, static_cast<int>(indices.size()));
      if (is_new) {
        found.leaders.push_back(static_cast<int>(found.island_of.size()));
      }
      found.island_of.push_back(entry->second);
    }
    if (found.leaders.size() == 1 || found.leaders.size() == members.size()) {
      return std::nullopt;
    }
    found.in_rank_order = std::ranges::is_sorted(found.island_of);
    for (int peer = 0; peer < static_cast<int>(members.size()); ++peer) {
      if (found.index_of(peer) == found.index_of(rank)) {
        found.neighbours.push_back(peer);
      }
    }
    return found;
  }

  int index_of(int rank) const noexcept { return island_of[static_cast<std::size_t>(rank)]; }
};

}  // namespace rankmesh::detail
