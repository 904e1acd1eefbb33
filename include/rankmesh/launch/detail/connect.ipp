// Makes a rank's engine over its transport.
#pragma once

#include <utility>

#include <rankmesh/launch/connect.hpp>
#include <rankmesh/launch/detail/greeting.hpp>
#include <rankmesh/launch/detail/rank_report.hpp>

namespace rankmesh::detail {

RANKMESH_DECL asio::awaitable<GroupPtr> connect_world(asio::any_io_executor executor, AnyTransport transport,
                                                      MeshSettings settings) {
  if (!settings.report_abort) {
    RankReporter::from_environment().hear_of_aborts(settings);
  }
  asio::awaitable<GroupPtr> greeting =
      greet_world(Engine::make(executor, std::move(transport), settings), settings, HostFacts::here());
  co_return co_await std::move(greeting);
}

}  // namespace rankmesh::detail
