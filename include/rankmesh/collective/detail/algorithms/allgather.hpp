// The algorithms of allgather, and the choice among them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/algorithms/broadcast.hpp>
#include <rankmesh/collective/detail/algorithms/bundle.hpp>
#include <rankmesh/collective/detail/algorithms/gather.hpp>
#include <rankmesh/collective/detail/window/steps.hpp>

namespace rankmesh::detail {

inline constexpr std::size_t longest_gathered_part = 4 * kibibyte;

inline Task allgather_directly(Call& call, ConstBytes mine, Sinks sinks) {
  for (int distance = 1; distance < call.size(); ++distance) {
    const int peer = (call.rank() + distance) % call.size();
    call.receive(peer, sink_of(sinks, peer));
    call.send(peer, mine);
  }
  co_await call.messages();
}

/// Bruck's algorithm: a rank's bundle holds the entries of the ranks from itself on, and doubles at each step.
inline Task allgather_by_doubling(Call& call, ConstBytes mine, Sinks sinks) {
  BufferSink& incoming = call.workspace().incoming;
  ByteBuffer& bundle = call.workspace().scratch;
  ByteBuffer& passed = call.workspace().outgoing;
  const int rank = call.rank();
  const int size = call.size();
  const BundleEntry own = BundleEntry::of(rank, mine, longest_gathered_part);
  bundle.reset();
  own.append_to(bundle);
  for (int distance = 1; distance < size; distance *= 2) {
    passed.reset();
    for_each_entry(bundle.bytes(), size, [&](const BundleEntry& entry) {
      if ((entry.key - rank + size) % size < size - distance) {
        entry.append_to(passed);
      }
    });
    call.send((rank - distance + size) % size, passed.bytes());
    call.receive((rank + distance) % size, incoming);
    co_await call.messages();
    bundle.append(incoming.buffer.bytes());
  }
  for_each_entry(bundle.bytes(), size, [&](const BundleEntry& entry) {
    if (entry.key != rank) {
      deliver(call, entry, entry.key, sink_of(sinks, entry.key));
      if (own.is_long) {
        call.send(entry.key, mine);
      }
    }
  });
  co_await call.messages();
}

inline Task allgather_by_messages(Call& call, ConstBytes mine, Sinks sinks) {
  return call.size() <= most_ranks_for_direct ? allgather_directly(call, mine, sinks)
                                              : allgather_by_doubling(call, mine, sinks);
}

/// Gives a sink for each rank of the team. `join_staged` then appends what they got to the workspace's `relayed`.
inline std::vector<Sink*> stage_team(Call& call) {
  call.workspace().staged = std::vector<BufferSink>(static_cast<std::size_t>(call.size()));
  std::vector<Sink*> sinks;
  sinks.reserve(call.workspace().staged.size());
  for (BufferSink& sink : call.workspace().staged) {
    sinks.push_back(&sink);
  }
  return sinks;
}

inline void join_staged(Workspace& workspace) {
  for (const BufferSink& sink : workspace.staged) {
    workspace.relayed.buffer.append(sink.buffer.bytes());
  }
}

/// Each value travels with its rank and size in front, so lists of them join by concatenation.
inline Task allgather_on_two_levels(Call& call, ConstBytes mine, Sinks sinks) {
  const Levels levels(call, -1);
  const int ranks = call.size();
  ByteBuffer& known = call.workspace().relayed.buffer;
  encode(known, std::pair(call.rank(), mine));

  const int leader = levels.enter_host();
  std::vector<Sink*> staged = stage_team(call);
  co_await gather_by_tree(call, known.bytes(), staged, leader);
  if (levels.is_leader()) {
    known.reset();
    join_staged(call.workspace());
    levels.enter_leaders();
    staged = stage_team(call);
    co_await allgather_by_messages(call, known.bytes(), staged);
    join_staged(call.workspace());
  }
  co_await spread_over_host(call, levels, known.bytes(), call.workspace().relayed);

  for (ByteReader in(known.bytes()); in.left() > 0;) {
    const int rank = decode<int>(in);
    check_key(rank, ranks);
    sink_of(sinks, rank).fill(in.take(decode<std::uint64_t>(in)));
  }
}

/// Fills the sinks of all other ranks.
inline Task allgather_steps(Call& call, ConstBytes mine, Sinks sinks) {
  if (Window* window = call.window()) {
    return share_in_window(call, *window, mine, 0, call.size() - 1, sinks);
  }
  return call.hosts() ? allgather_on_two_levels(call, mine, sinks) : allgather_by_messages(call, mine, sinks);
}

}  // namespace rankmesh::detail
