// Starts the ranks of a benchmark whose library has no launcher.
#pragma once

#include <concepts>
#include <vector>

#include <rankmesh/launch/detail/local/child.hpp>

namespace bench {

/// Calls `body(rank)` in each of `ranks` new processes, and gives the status to exit with.
template <std::invocable<int> Body>
int on_forked_ranks(int ranks, Body body) {
  std::vector<rankmesh::detail::ChildProcess> children;
  children.reserve(static_cast<std::size_t>(ranks));
  for (int rank = 0; rank < ranks; ++rank) {
    children.emplace_back([&] { return body(rank), 0; });
  }
  for (rankmesh::detail::ChildProcess& child : children) {
    rankmesh::detail::poll_until(child.exit_event(), POLLIN, rankmesh::detail::Clock::time_point::max());
    if (const auto* status = child.status(); status->signal != 0 || status->code != 0) {
      return 1;
    }
  }
  return 0;
}

}  // namespace bench
