// Reads the mesh's environment variables.
#pragma once

#include <chrono>
#include <optional>

#include <rankmesh/mesh/detail/settings.hpp>
#include <rankmesh/util/detail/settings.hpp>
#include <rankmesh/wire/detail/frame.hpp>

namespace rankmesh::detail {

[[gnu::cold]] RANKMESH_DECL MeshSettings resolve_settings(const MeshOptions& options) {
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
  choose(settings.linger, std::nullopt, "", "RANKMESH_LINGER");
  if (options.buffer_bytes) {
    settings.buffer_bytes = *options.buffer_bytes;
  } else if (const auto text = environment_variable("RANKMESH_BUFFER_BYTES")) {
    settings.buffer_bytes = parse_size("RANKMESH_BUFFER_BYTES", *text, 0, max_message_bytes);
  }
  return settings;
}

}  // namespace rankmesh::detail
