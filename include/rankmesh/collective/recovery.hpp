// shrink and agree: what the survivors of a failure need to go on together.
#pragma once

#include <utility>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh {
namespace detail {

template <Transport T>
asio::awaitable<BasicCommunicator<T>> shrink_group(Startable start, GroupPtr parent) {
  parent->calls.note("shrink", start.site);
  GroupPtr child;
  const OperationPtr call = parent->collectives->shrink(child);
  co_await *call;
  co_return Access::make<T>(std::move(child));
}

inline asio::awaitable<bool> agree_on(Startable start, GroupPtr group, bool flag) {
  group->calls.note("agree", start.site);
  bool result = false;
  const OperationPtr call = group->collectives->agree(flag, result);
  co_await *call;
  co_return result;
}

}  // namespace detail

/// Revokes `comm`, and gives all its survivors one new communicator, in their old order.
template <Transport T>
asio::awaitable<BasicCommunicator<T>> shrink(const BasicCommunicator<T>& comm,
                                             detail::Site site = detail::Site::current()) {
  return detail::shrink_group<T>({site}, detail::Access::group(comm));
}

/// Gives all survivors the same answer: true if no member has said false, and none was lost before it took part.
template <Transport T>
asio::awaitable<bool> agree(const BasicCommunicator<T>& comm, bool flag, detail::Site site = detail::Site::current()) {
  return detail::agree_on({site}, detail::Access::group(comm), flag);
}

}  // namespace rankmesh
