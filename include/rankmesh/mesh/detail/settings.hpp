// One rank's mesh options with the environment variables and the defaults filled in.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>

#include <rankmesh/mesh/detail/protocol/budget.hpp>
#include <rankmesh/mesh/options.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/linkage.hpp>

namespace rankmesh::detail {

/// A call of `Communicator::abort`, on this rank or another.
struct JobAbort {
  int rank = 0;
  int status = 0;
  std::string text;
};

struct MeshSettings {
  Clock::duration timeout = forever;
  Clock::duration startup_timeout = std::chrono::minutes(5);
  Clock::duration wait_warning = std::chrono::minutes(1);
  Clock::duration linger = std::chrono::seconds(10);  // of a rank that has failed
  std::size_t buffer_bytes = default_buffer_bytes;
  /// Tells the launcher of an abort, on each rank that learns of it. If it is empty, the aborting rank logs the text.
  std::function<void(const JobAbort&)> report_abort{};
  /// Whether an abort ends the process. A rank that is a thread only fails every operation.
  bool owns_process = true;
  /// How many descriptors the launcher awaits in the rank's event loop.
  int launcher_descriptors = 0;
};

RANKMESH_DECL MeshSettings resolve_settings(const MeshOptions& options);

}  // namespace rankmesh::detail

#if !defined(RANKMESH_SEPARATE_COMPILATION)
#include <rankmesh/mesh/detail/settings.ipp>
#endif
