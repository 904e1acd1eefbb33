// Has the ranks dial and accept by turns, so that no listener's backlog overflows however many they are.
//
// A rank cannot accept while it is in an exchange, and it needs the exchanges to hear of a failure. So in each round a
// rank dials only the next few ranks below it, and between two rounds all empty their backlogs. With the kernel's
// default limit, a thousand ranks need one round.
#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <string>
#include <vector>

#include <rankmesh/transport/bootstrap.hpp>
#include <rankmesh/transport/detail/socket/handshake.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>

namespace rankmesh::detail {

/// How many connections a listener of this host holds until they are accepted.
inline std::int32_t backlog_limit() {
  constexpr std::int32_t lowest_default = 128;  // for a sandbox that hides the setting
  const std::string text = read_kernel_file("/proc/sys/net/core/somaxconn");
  std::int32_t limit = lowest_default;
  std::from_chars(text.data(), text.data() + text.size(), limit);
  return std::min<std::int32_t>(limit, SOMAXCONN);
}

template <class Card>
concept HasBacklog = std::same_as<decltype(Card::backlog), std::int32_t>;

/// Calls `dial_at` with each distance up to `farthest`. Every rank of the job must call it alike. When it returns, all
/// have dialled, and the last round's connections are still in the backlogs.
template <HasBacklog Card, std::invocable<int> Dial>
void dial_in_rounds(const Bootstrap& bootstrap, const std::vector<Card>& cards, Admission& admission, int farthest,
                    Dial dial_at) {
  // A backlog may hold two rounds at once, and strangers too.
  constexpr int share_of_a_backlog = 4;
  const int per_round = std::max(1, std::ranges::min(cards, {}, &Card::backlog).backlog / share_of_a_backlog);
  for (int distance = 1; distance <= farthest; ++distance) {
    dial_at(distance);
    if (distance % per_round == 0 && distance < farthest) {
      await_every_rank(bootstrap);
      admission.take_waiting();
    }
  }
  await_every_rank(bootstrap);
}

}  // namespace rankmesh::detail
