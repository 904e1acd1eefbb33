// Chooses the ranks that keep the copies of one rank's blocks.
//
// The ranks stand in a ring, host by host. Each copy goes as far along it as the largest host is long, and so lands on
// another host while giving every rank as many copies to keep. Where hosts differ so much in size that this fails,
// keeping the copies apart comes first.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <span>
#include <vector>

namespace rankmesh::detail {

/// `hosts` has each rank's host. The result starts with `owner`, and is shorter than `copies` if ranks are too few.
inline std::vector<int> choose_holders(std::span<const int> hosts, int owner, int copies) {
  const auto host_of = [&](int rank) { return hosts[static_cast<std::size_t>(rank)]; };
  std::map<int, std::vector<int>> ranks_by_host;
  for (int rank = 0; rank < std::ssize(hosts); ++rank) {
    ranks_by_host[host_of(rank)].push_back(rank);
  }
  std::vector<int> ring;
  std::size_t stride = 0;
  for (const auto& [host, ranks] : ranks_by_host) {
    ring.insert(ring.end(), ranks.begin(), ranks.end());
    stride = std::max(stride, ranks.size());
  }
  const auto place = static_cast<std::size_t>(std::ranges::find(ring, owner) - ring.begin());

  std::vector<int> holders{owner};
  while (std::ssize(holders) < copies && holders.size() < ring.size()) {
    std::map<std::ptrdiff_t, std::vector<int>> others_by_copies_on_host;
    for (const int rank : ring) {
      if (std::ranges::count(holders, rank) == 0) {
        others_by_copies_on_host[std::ranges::count(holders, host_of(rank), host_of)].push_back(rank);
      }
    }
    const std::vector<int>& eligible = others_by_copies_on_host.begin()->second;
    const std::size_t distance = holders.size() * stride;
    const std::size_t laps = distance / ring.size();  // each moves on by one, so as not to end at the owner
    const int next = ring[(place + distance + laps) % ring.size()];
    holders.push_back(std::ranges::count(eligible, next) > 0 ? next : eligible[place % eligible.size()]);
  }
  return holders;
}

}  // namespace rankmesh::detail
