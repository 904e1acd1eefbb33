// What a transport is given to find its peers with.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh {

/// One rank's settings for its transport, by name.
using TransportOptions = std::map<std::string, std::string, std::less<>>;

/// Given to a transport factory inside each rank.
struct Bootstrap {
  int rank = 0;
  int size = 1;
  /// Gives every rank's string, in rank order. It blocks, and all ranks must call it equally often.
  std::function<std::vector<std::string>(const std::string& mine)> exchange{};
  /// The address of this host on which peers can reach this rank.
  std::string address = "127.0.0.1";
  TransportOptions options{};
  /// When start-up must give up.
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
};

namespace detail {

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
  const std::vector<std::string_view> known{"address", "keepalive", "ring_bytes", "shared_memory"};
  for (const auto& [name, value] : bootstrap.options) {
    if (std::ranges::find(known, name) == known.end()) {
      throw Error(Errc::invalid_argument, concat("unknown transport option \"", name, "\"; known are ", known));
    }
  }
}

}  // namespace detail
}  // namespace rankmesh
