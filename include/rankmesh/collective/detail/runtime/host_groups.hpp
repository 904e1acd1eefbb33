// How a group's members are spread over hosts, for collectives that cross each slow link only once.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include <rankmesh/mesh/detail/boundary/group.hpp>
#include <rankmesh/mesh/detail/protocol/context.hpp>

namespace rankmesh::detail {

/// Ranks here are those of the group. Ranks of one machine that share no memory count as being on different hosts.
struct HostGroups {
  std::vector<int> neighbours;  // on this rank's host, itself included
  std::vector<int> leaders;     // the first rank of each host
  std::vector<int> host_of;     // for each rank, an index into `leaders`
  // Each rank's part of a long allgather goes to one rank of every other host. These take the strangers in turn.
  std::vector<int> strangers;  // the ranks of other hosts
  std::vector<int> importers;  // of this rank's part
  bool in_rank_order = true;   // whether each host is a run of consecutive ranks

  /// Nothing if two levels would gain nothing: there is one host, or each rank is its own.
  static std::optional<HostGroups> of(const std::vector<Member>& members, int rank, const Placement& placement) {
    HostGroups found;
    std::map<int, int> indices;
    for (const Member& member : members) {
      const int name = placement.host_groups[static_cast<std::size_t>(member.world_rank)];
      const auto [entry, is_new] = indices.emplace(name, static_cast<int>(indices.size()));
      if (is_new) {
        found.leaders.push_back(static_cast<int>(found.host_of.size()));
      }
      found.host_of.push_back(entry->second);
    }
    if (found.leaders.size() == 1 || found.leaders.size() == members.size()) {
      return std::nullopt;
    }
    found.in_rank_order = std::ranges::is_sorted(found.host_of);
    std::vector<std::vector<int>> hosts(found.leaders.size());
    for (int peer = 0; peer < static_cast<int>(members.size()); ++peer) {
      hosts[static_cast<std::size_t>(found.index_of(peer))].push_back(peer);
      (found.index_of(peer) == found.index_of(rank) ? found.neighbours : found.strangers).push_back(peer);
    }
    for (const std::vector<int>& host : hosts) {
      if (found.index_of(host.front()) != found.index_of(rank)) {
        const auto place_among_strangers = rank - (std::ranges::lower_bound(host, rank) - host.begin());
        found.importers.push_back(host[static_cast<std::size_t>(place_among_strangers) % host.size()]);
      }
    }
    return found;
  }

  int index_of(int rank) const noexcept { return host_of[static_cast<std::size_t>(rank)]; }
};

}  // namespace rankmesh::detail
