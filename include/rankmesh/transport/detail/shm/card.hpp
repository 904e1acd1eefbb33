// What each rank tells the others, so that those of one host can find each other and share memory.
#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <rankmesh/transport/detail/options.hpp>
#include <rankmesh/transport/detail/shm/process_memory.hpp>
#include <rankmesh/transport/detail/socket/handshake.hpp>
#include <rankmesh/transport/detail/socket/rounds.hpp>
#include <rankmesh/util/detail/settings.hpp>

namespace rankmesh::detail {

struct ShmCard {
  std::uint64_t socket_name;  // 0 if the rank shares no memory
  Secret secret;
  ReadableProcess process;
  std::uint64_t room_for_windows;
  std::uint32_t ring_bytes;  // 0 for the default
  std::int32_t backlog;
};

/// How much address space the windows of all this host's ranks may take. Only what is used of it takes memory.
inline std::uint64_t room_for_windows() noexcept {
  constexpr std::uint64_t most = 2048 * mebibyte;
  constexpr std::uint64_t share_of_a_limit = 16;
  rlimit space{};
  rlimit file{};
  ::getrlimit(RLIMIT_AS, &space);
  ::getrlimit(RLIMIT_FSIZE, &file);
  return std::min(most, std::min(space.rlim_cur, file.rlim_cur) / share_of_a_limit);
}

inline bool is_switched_on(std::string_view setting, const std::optional<std::string>& text) {
  if (text && *text != "on" && *text != "off") {
    throw_bad_setting(setting, *text, "on or off");
  }
  return text != "off";
}

inline ShmCard make_shm_card(const Bootstrap& bootstrap) {
  const bool sharing = is_switched_on("the option shared_memory", find_option(bootstrap, "shared_memory"));
  const std::optional<std::string> option = find_option(bootstrap, "single_copy");
  const bool single_copy = option
                               ? is_switched_on("the option single_copy", option)
                               : is_switched_on("RANKMESH_SINGLE_COPY", environment_variable("RANKMESH_SINGLE_COPY"));
  std::size_t ring_bytes = 0;
  if (const auto text = find_option(bootstrap, "ring_bytes")) {
    ring_bytes = std::bit_ceil(parse_size("the option ring_bytes", *text, 4 * kibibyte, 256 * mebibyte));
  }
  return {sharing ? random_secret()[0] | 1 : 0,
          random_secret(),
          single_copy ? ReadableProcess::here() : ReadableProcess(),
          room_for_windows(),
          static_cast<std::uint32_t>(ring_bytes),
          backlog_limit()};
}

}  // namespace rankmesh::detail
