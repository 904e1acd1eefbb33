// The options of one rank's mesh.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>

namespace rankmesh {

/// What is left unset comes from the environment variable named beside it.
struct MeshOptions {
  /// The communicator's first timeout. `RANKMESH_TIMEOUT`; none by default.
  std::optional<std::chrono::milliseconds> timeout{};
  /// How long the ranks may take to meet. `RANKMESH_STARTUP_TIMEOUT`; 5 minutes by default.
  std::optional<std::chrono::milliseconds> startup_timeout{};
  /// How much a rank buffers of messages that it has not asked for. `RANKMESH_BUFFER_BYTES`; 64 MiB by default.
  std::optional<std::size_t> buffer_bytes{};
};

}  // namespace rankmesh
