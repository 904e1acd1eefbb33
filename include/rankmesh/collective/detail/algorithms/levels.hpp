// Runs a collective on two levels: within each host, and among one leader from each.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include <rankmesh/collective/detail/runtime/call.hpp>
#include <rankmesh/collective/detail/runtime/host_groups.hpp>

namespace rankmesh::detail {

/// Switches a call between its two teams, in each of which any flat algorithm can run. A root leads its own host.
/// The call must have had its turn at the window.
class Levels {
 public:
  /// `root` is -1 for a collective without one.
  Levels(Call& call, int root) : call_(call), hosts_(*call.hosts()), rank_(call.group().rank) {
    std::vector<int>& leaders = call.workspace().leaders;
    leaders = hosts_.leaders;
    if (root >= 0) {
      root_host_ = hosts_.index_of(root);
      leaders[static_cast<std::size_t>(root_host_)] = root;
    }
    leader_ = leaders[static_cast<std::size_t>(hosts_.index_of(rank_))];
  }

  bool is_leader() const noexcept { return leader_ == rank_; }

  /// Gives the leader's rank in the team.
  int enter_host() const noexcept {
    call_.join_team(hosts_.neighbours, place_on_host(rank_), true);
    return place_on_host(leader_);
  }

  /// Gives the root's rank in the team.
  int enter_leaders() const noexcept {
    call_.join_team(call_.workspace().leaders, hosts_.index_of(rank_), false);
    return root_host_;
  }

  int place_on_host(int rank) const noexcept {
    return static_cast<int>(std::ranges::lower_bound(hosts_.neighbours, rank) - hosts_.neighbours.begin());
  }

 private:
  Call& call_;
  const HostGroups& hosts_;
  int rank_;
  int leader_ = 0;
  int root_host_ = 0;
};

}  // namespace rankmesh::detail
