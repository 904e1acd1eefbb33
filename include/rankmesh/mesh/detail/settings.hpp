// One rank's mesh options with the environment variables and the defaults filled in.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include <rankmesh/mesh/detail/protocol/budget.hpp>
#include <rankmesh/mesh/options.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/settings.hpp>
#include <rankmesh/wire/detail/frame.hpp>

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
  std::size_t buffer_bytes = default_buffer_bytes;
  /// Tells the launcher of an abort, on each rank that learns of it. If it is empty, the aborting rank logs the text.
  std::function<void(const JobAbort&)> report_abort{};
  /// Whether an abort ends the process. A rank that is a thread only fails every operation.
  bool owns_process = true;
};

inline MeshSettings resolve_settings(const MeshOptions& options) {
  const auto choose = [](Clock::duration& setting, std::optional<std::chrono::milliseconds> option, const char* name,
                         const char* variable) {
    if (option) {
      setting = checked_time_limit(name, *option);
    } else if (const auto text = environment_variable(variable)) {
      setting = parse_time_limit(variable, *text);
    }
  };
  MeshSettings settings;
  choose(settings.timeout, options.timeout, "the timeout", "RANKMESH_TIMEOUT");
  choose(settings.startup_timeout, options.startup_timeout, "the start-up timeout", "RANKMESH_STARTUP_TIMEOUT");
  choose(settings.wait_warning, std::nullopt, "", "RANKMESH_WAIT_WARNING");
  if (options.buffer_bytes) {
    settings.buffer_bytes = *options.buffer_bytes;
  } else if (const auto text = environment_variable("RANKMESH_BUFFER_BYTES")) {
    settings.buffer_bytes = parse_size("RANKMESH_BUFFER_BYTES", *text, 0, max_message_bytes);
  }
  return settings;
}

}  // namespace rankmesh::detail
