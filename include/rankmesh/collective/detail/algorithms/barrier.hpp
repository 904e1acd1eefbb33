// The algorithms of barrier, and the choice among them.
#pragma once

#include <rankmesh/collective/detail/algorithms/levels.hpp>
#include <rankmesh/collective/detail/runtime/call.hpp>
#include <rankmesh/collective/detail/window/sharing.hpp>

namespace rankmesh::detail {

/// After the step at distance d, each rank has heard, directly or not, from the 2d ranks that end with it.
inline Task barrier_by_dissemination(Call& call) {
  for (int distance = 1; distance < call.size(); distance *= 2) {
    call.send((call.rank() + distance) % call.size(), {});
    call.receive((call.rank() - distance + call.size()) % call.size(), Bytes());
    co_await call.messages();
  }
}

/// Rank 0 hears from all, and then tells all.
inline Task barrier_through_one(Call& call) {
  const int first = call.rank() == 0 ? 1 : 0;
  const int end = call.rank() == 0 ? call.size() : 1;
  for (int turn = 0; turn < 2; ++turn) {
    for (int peer = first; peer < end; ++peer) {
      turn == first ? call.send(peer, {}) : call.receive(peer, Bytes());
    }
    co_await call.messages();
  }
}

inline Task barrier_on_two_levels(Call& call) {
  co_await call.window_turn();
  const Levels levels(call, -1);
  const int leader = levels.enter_host();
  Window* window = call.window();
  Task arrive = window != nullptr ? share_in_window(call, *window, {}, Sharing::towards(leader, call.size()), {})
                                  : barrier_by_dissemination(call);
  co_await arrive;
  if (levels.is_leader()) {
    levels.enter_leaders();
    co_await barrier_by_dissemination(call);
  }
  levels.enter_host();
  Task leave = window != nullptr ? share_in_window(call, *window, {}, Sharing::from(leader), {})
                                 : barrier_by_dissemination(call);
  co_await leave;
}

inline Task barrier_steps(Call& call) {
  if (call.hosts()) {
    return barrier_on_two_levels(call);
  }
  constexpr int most_through_one = 64;
  const bool through_one = call.spares_messages() && call.size() > 2 && call.size() <= most_through_one;
  return through_one ? barrier_through_one(call) : barrier_by_dissemination(call);
}

}  // namespace rankmesh::detail
