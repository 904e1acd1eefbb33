// The algorithms of allgather, and the choice among them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/algorithms/broadcast.hpp>
#include <rankmesh/collective/detail/algorithms/bundle.hpp>
#include <rankmesh/collective/detail/algorithms/gather.hpp>
#include <rankmesh/collective/detail/window/sharing.hpp>

namespace rankmesh::detail {

inline Task allgather_directly(Call& call, ConstBytes mine, Sinks sinks) {
  for (int distance = 1; distance < call.size(); ++distance) {
    const int peer = (call.rank() + distance) % call.size();
    call.receive(peer, sink_of(sinks, peer));
    call.send(peer, mine);
  }
  co_await call.messages();
}

/// The long parts take the same way as their entries have, but each as a message from its place to its place.
inline Task forward_long_parts(Call& call) {
  const int rank = call.rank();
  const int size = call.size();
  const auto part = [&](int owner) -> ForwardedPart& {
    return call.workspace().forwarded[static_cast<std::size_t>(owner % size)];
  };
  for (int distance = 1; distance < size; distance *= 2) {
    for (int owner = rank; owner < rank + std::min(distance, size - distance); ++owner) {
      if (part(owner + distance).sink != nullptr) {
        call.receive((rank + distance) % size, part(owner + distance));
      }
      if (!part(owner).bytes.empty()) {
        call.send((rank - distance + size) % size, part(owner).bytes);
      }
    }
    co_await call.messages();
  }
}

/// Bruck's algorithm: a rank's bundle holds the entries of the ranks from itself on, and doubles at each step.
inline Task allgather_by_doubling(Call& call, ConstBytes mine, Sinks sinks) {
  BufferSink& incoming = call.workspace().incoming;
  ByteBuffer& bundle = call.workspace().scratch;
  ByteBuffer& passed = call.workspace().outgoing;
  const int rank = call.rank();
  const int size = call.size();
  const BundleEntry own = BundleEntry::of(rank, mine, longest_bundled_part);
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
  std::vector<ForwardedPart>& forwarded = call.workspace().forwarded;
  forwarded.clear();
  for_each_entry(bundle.bytes(), size, [&](const BundleEntry& entry) {
    if (entry.is_long && call.is_large_team()) {
      forwarded.resize(static_cast<std::size_t>(size));
      ForwardedPart& part = forwarded[static_cast<std::size_t>(entry.key)];
      part.sink = entry.key == rank ? nullptr : &sink_of(sinks, entry.key);
      part.bytes = entry.key == rank ? mine : ConstBytes();
    } else if (entry.key != rank) {
      deliver(call, entry, entry.key, sink_of(sinks, entry.key));
      if (own.is_long && !call.is_large_team()) {
        call.send(entry.key, mine);
      }
    }
  });
  if (!forwarded.empty()) {
    co_await forward_long_parts(call);
  }
  co_await call.messages();
}

inline Task allgather_in_team(Call& call, ConstBytes mine, Sinks sinks) {
  if (Window* window = call.window()) {
    return share_in_window(call, *window, mine, Sharing::among(call.size()), sinks);
  }
  return call.size() <= most_ranks_for_direct ? allgather_directly(call, mine, sinks)
                                              : allgather_by_doubling(call, mine, sinks);
}

/// Gives a sink for each rank of the team. `join_staged` then moves what they got to the workspace's `relayed`.
inline Sinks stage_team(Call& call) {
  Workspace& workspace = call.workspace();
  workspace.staged.resize(std::max(workspace.staged.size(), static_cast<std::size_t>(call.size())));
  workspace.team_sinks.clear();
  for (BufferSink& sink : std::span(workspace.staged).first(static_cast<std::size_t>(call.size()))) {
    workspace.team_sinks.push_back(&sink);
  }
  return workspace.team_sinks;
}

inline void join_staged(Workspace& workspace) {
  for (BufferSink& sink : workspace.staged) {
    workspace.relayed.buffer.append(sink.buffer.bytes());
    sink.buffer.reset();
  }
}

/// Each value travels with its rank and size in front, so lists of them join by concatenation.
inline Task allgather_on_two_levels(Call& call, ConstBytes mine, Sinks sinks) {
  co_await call.window_turn();
  const Levels levels(call, -1);
  const int ranks = call.size();
  ByteBuffer& known = call.workspace().relayed.buffer;
  encode(known, std::pair(call.rank(), mine));

  const int leader = levels.enter_host();
  co_await gather_steps(call, known.bytes(), stage_team(call), leader);
  if (levels.is_leader()) {
    join_staged(call.workspace());
    levels.enter_leaders();
    co_await allgather_in_team(call, known.bytes(), stage_team(call));
    join_staged(call.workspace());
  }
  co_await broadcast_in_team(call, known.bytes(), call.workspace().relayed, levels.enter_host());

  for (ByteReader in(known.bytes()); in.left() > 0;) {
    const int rank = decode<int>(in);
    check_key(rank, ranks);
    sink_of(sinks, rank).fill(in.take(decode<std::uint64_t>(in)));
  }
}

/// For long parts whose places are known. Each crosses to one rank of every other host. Those then share what they have
/// got with their neighbours, in rounds of one part each.
inline Task allgather_through_importers(Call& call, ConstBytes mine, Sinks sinks) {
  co_await call.window_turn();
  const Levels levels(call, -1);
  const HostGroups& hosts = *call.hosts();
  Workspace& workspace = call.workspace();
  const std::size_t width = hosts.neighbours.size();
  const auto place = static_cast<std::size_t>(levels.place_on_host(call.rank()));
  for (std::size_t index = place; index < hosts.strangers.size(); index += width) {
    call.receive(hosts.strangers[index], sink_of(sinks, hosts.strangers[index]));
  }
  for (const int importer : hosts.importers) {
    call.send(importer, mine);
  }
  co_await call.messages();

  levels.enter_host();
  const auto share = [&](std::span<const int> owners) {
    workspace.team_sinks.assign(width, &workspace.incoming);  // for the empty values of ranks with no part left
    std::ranges::transform(owners, workspace.team_sinks.begin(), [&](int owner) { return &sink_of(sinks, owner); });
    const Bytes part = place < owners.size() ? workspace.output.part(owners[place]) : Bytes();
    return allgather_in_team(call, part, workspace.team_sinks);
  };
  co_await share(hosts.neighbours);
  for (std::size_t first = 0; first < hosts.strangers.size(); first += width) {
    co_await share(slice(std::span(hosts.strangers), first, width));
  }
}

/// Fills the sinks of all other ranks.
inline Task allgather_steps(Call& call, ConstBytes mine, Sinks sinks) {
  return call.hosts() ? allgather_on_two_levels(call, mine, sinks) : allgather_in_team(call, mine, sinks);
}

}  // namespace rankmesh::detail
