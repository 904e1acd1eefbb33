// What a rank says of its wait when another asks. Ranks are world ranks in this folder.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <rankmesh/util/detail/containers/intrusive_multimap.hpp>

namespace rankmesh::detail {

/// In rising order.
using Ranks = std::vector<int>;

/// The ranks that one operation waits for. Any of them would do.
using Need = Ranks;

/// What one coroutine, or the blocked function, waits for. It needs them all.
using Wait = std::vector<Need>;

/// While this stays the same, the rank has done nothing that could end another's wait.
struct WaitState {
  std::uint64_t steps = 0;  // of the program and the engine, so far
  std::vector<Wait> waits;  // the program goes on when any ends; none if it is not waiting for a rank
  Ranks entangled;          // are not waited for, but could end or advance an operation, as by giving up a collective
  Ranks busy_with;          // an exchange with each is under way, and goes on as long as both serve their links

  bool operator==(const WaitState&) const = default;
};

/// Why a rank might go on although no other rank does anything.
enum class Doubt : std::uint8_t { none, timeout, asio_work, thread, own_event_loop };

struct AwaitedOperation {
  std::string call;                      // like "recv from rank 1, tag 5 at solver.cpp:12"
  int peer = -1;                         // -1 for any
  std::vector<std::string> near_misses;  // messages that are queued, and nearly match
};

struct WaitReport {
  WaitState state;
  bool has_lasted = true;  // ranks that exchange messages briskly can seem to wait for each other, but not for long
  // These are left out unless details were asked for.
  Doubt doubt = Doubt::none;
  std::vector<AwaitedOperation> operations{};  // the first few
  std::uint64_t operations_left_out = 0;
};

/// The reports at hand, by rank.
using WaitReports = std::map<int, const WaitReport*>;

/// Of the ranks in a deadlock, the first in this order finds it. The order is scattered, so that the others, which look
/// no further than to a rank before them, stop early in any usual chain of waits.
inline bool precedes(int rank, int other) noexcept {
  return static_cast<std::uint64_t>(rank) * golden_ratio < static_cast<std::uint64_t>(other) * golden_ratio;
}

}  // namespace rankmesh::detail
