// split: divides a communicator into smaller ones, over the links that it already has.
#pragma once

#include <utility>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh {
namespace detail {

template <Transport T>
asio::awaitable<BasicCommunicator<T>> split_group(Startable start, GroupPtr parent, int color, int key) {
  parent->calls.note("split", start.site);
  GroupPtr child;
  const OperationPtr call = parent->collectives->split(color, key, child);
  co_await *call;
  co_return Access::make<T>(std::move(child));
}

}  // namespace detail

template <Transport T>
asio::awaitable<BasicCommunicator<T>> BasicCommunicator<T>::split(detail::WithSite<int> color, int key) const {
  return detail::split_group<T>({color.site}, group(), color.value, key);
}

}  // namespace rankmesh
