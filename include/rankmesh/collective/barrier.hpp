// barrier: no rank leaves before every rank has entered.
#pragma once

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh {
namespace detail {

inline asio::awaitable<void> meet(Startable /*kind*/, GroupPtr group) {
  if (const OperationPtr call = group->collectives->barrier()) {
    co_await *call;
  }
}

}  // namespace detail

/// Completes once every rank has started it.
template <Transport T>
asio::awaitable<void> barrier(const BasicCommunicator<T>& comm) {
  return detail::meet({}, detail::Access::group(comm));
}

}  // namespace rankmesh
