// barrier: no rank leaves before every rank has entered.
#pragma once

#include <type_traits>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh {
namespace detail {

inline asio::awaitable<void> meet(Startable start, GroupPtr group) {
  group->calls.note("barrier", start.site);
  if (const OperationPtr call = group->collectives->barrier()) {
    co_await *call;
  }
}

}  // namespace detail

/// Completes once every rank has started it.
template <int = 0, Transport T>
asio::awaitable<void> barrier(const BasicCommunicator<T>& comm, detail::Site site = detail::Site::current()) {
  return detail::meet({site}, detail::Access::group(comm));
}

/// The same, as `barrier<T>`: a function of the communicator alone, which can be passed as a worker.
template <Transport T>
asio::awaitable<void> barrier(const std::type_identity_t<BasicCommunicator<T>>& comm) {
  return detail::meet({}, detail::Access::group(comm));
}

}  // namespace rankmesh
