// Takes the place of the real header, so that the benchmark's peer holds no recorder either.
#pragma once

#include <optional>

#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/mesh/detail/boundary/group.hpp>

namespace rankmesh::detail {

inline std::optional<bool> trace_folder_setting() noexcept {
  return std::nullopt;
}

inline asio::awaitable<void> start_tracing(GroupPtr /*lobby*/) {
  co_return;
}

}  // namespace rankmesh::detail
