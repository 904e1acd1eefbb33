// Turns a connected transport into the communicator of all its ranks.
#pragma once

#include <utility>

#include <rankmesh/mesh/communicator.hpp>
#include <rankmesh/mesh/detail/settings.hpp>
#include <rankmesh/util/detail/linkage.hpp>

namespace rankmesh {
namespace detail {

RANKMESH_DECL asio::awaitable<GroupPtr> connect_world(asio::any_io_executor executor, AnyTransport transport,
                                                      MeshSettings settings);

template <Transport T>
asio::awaitable<BasicCommunicator<T>> connect_as(asio::awaitable<GroupPtr> connecting) {
  GroupPtr world = co_await std::move(connecting);
  co_return Access::make<T>(std::move(world));
}

}  // namespace detail

/// For a program that owns its io_context. Every rank calls it, and later awaits `close()` on the result.
template <Transport T>
asio::awaitable<BasicCommunicator<T>> connect(const asio::any_io_executor& executor, T transport,
                                              MeshOptions options = {}) {
  return detail::connect_as<T>(
      detail::connect_world(executor, std::move(transport), detail::resolve_settings(options)));
}

}  // namespace rankmesh

#if !defined(RANKMESH_SEPARATE_COMPILATION)
#include <rankmesh/launch/detail/connect.ipp>
#endif
