// split: divides a communicator into smaller ones, over the links that it already has.
#pragma once

#include <utility>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh {
namespace detail {

template <Transport T>
asio::awaitable<BasicCommunicator<T>> split_group(Startable /*kind*/, GroupPtr parent, int color, int key) {
  GroupPtr child;
  const OperationPtr call = parent->collectives->split(color, key, child);
  co_await *call;
  co_return Access::make<T>(std::move(child));
}

}  // namespace detail

template <Transport T>
asio::awaitable<BasicCommunicator<T>> BasicCommunicator<T>::split(int color, int key) const {
  return detail::split_group<T>({}, group(), color, key);
}

}  // namespace rankmesh
