// Reads and checks what a built-in transport finds in its `Bootstrap`.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/transport/bootstrap.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail {

inline std::optional<std::string> find_option(const Bootstrap& bootstrap, std::string_view name) {
  const auto found = bootstrap.options.find(name);
  return found == bootstrap.options.end() ? std::nullopt : std::optional(found->second);
}

/// Checks what a built-in transport was given, so that a misspelt option does not pass in silence.
inline void check_bootstrap(const Bootstrap& bootstrap) {
  if (bootstrap.rank < 0 || bootstrap.rank >= bootstrap.size) {
    throw Error(Errc::invalid_argument, concat("rank ", bootstrap.rank, " is not in a job of ", bootstrap.size));
  }
  if (!bootstrap.exchange) {
    throw Error(Errc::invalid_argument, "the Bootstrap has no exchange function");
  }
  // The built-in transports accept each other's options, so that switching between them needs no other change.
  const std::vector<std::string_view> known{"address", "keepalive", "ring_bytes", "shared_memory", "single_copy"};
  for (const auto& [name, value] : bootstrap.options) {
    if (std::ranges::find(known, name) == known.end()) {
      throw Error(Errc::invalid_argument, concat("unknown transport option \"", name, "\"; known are ", known));
    }
  }
}

inline std::vector<int> other_ranks(const Bootstrap& bootstrap) {
  std::vector<int> peers;
  for (int peer = 0; peer < bootstrap.size; ++peer) {
    if (peer != bootstrap.rank) {
      peers.push_back(peer);
    }
  }
  return peers;
}

}  // namespace rankmesh::detail
