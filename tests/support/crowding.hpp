// Lets a test choose between the algorithms for ranks that share cores and for those that do not, on any machine.
#pragma once

#include <memory>

#include <rankmesh/rankmesh.hpp>

/// Has `comm`, and what is split from it, take its ranks to outnumber the cores, or not to. Every member must do so
/// between the same two collectives.
inline void set_crowding(rankmesh::Communicator& comm, bool crowded) {
  rankmesh::detail::Group& group = *rankmesh::detail::Access::group(comm);
  auto placement = std::make_shared<rankmesh::detail::Placement>(*group.placement);
  placement->crowded = crowded;
  group.placement = placement;
}

inline asio::awaitable<rankmesh::Communicator> with_crowding(rankmesh::Communicator& world, bool crowded) {
  rankmesh::Communicator comm = co_await world.split(0);
  set_crowding(comm, crowded);
  co_return comm;
}
