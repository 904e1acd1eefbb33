// The algorithms of alltoall and reduce_scatter, and the choice among them.
#pragma once

#include <cstddef>
#include <utility>

#include <rankmesh/collective/detail/algorithms/bundle.hpp>
#include <rankmesh/collective/detail/boundary/combining.hpp>
#include <rankmesh/collective/detail/window/dealing.hpp>

namespace rankmesh::detail {

inline constexpr std::size_t longest_forwarded_part = 256;

/// This rank's own sink may be null.
inline void keep_own_part(const Call& call, Parts parts, Sinks sinks) {
  if (Sink* own = sinks[static_cast<std::size_t>(call.rank())]) {
    own->fill(part_of(parts, call.rank()));
  }
}

inline Task alltoall_directly(Call& call, Parts parts, Sinks sinks) {
  for (int distance = 1; distance < call.size(); ++distance) {
    const int to = (call.rank() + distance) % call.size();
    const int from = (call.rank() - distance + call.size()) % call.size();
    call.receive(from, sink_of(sinks, from));
    call.send(to, part_of(parts, to));
  }
  keep_own_part(call, parts, sinks);
  co_await call.messages();
}

/// Bruck's algorithm: an entry's key is the distance that it has to go, and it takes one hop for each bit of that. The
/// workspace's scratch holds the entries that start here, and in the end those that have come.
inline Task pass_on_by_hops(Call& call) {
  BufferSink& incoming = call.workspace().incoming;
  ByteBuffer& held = call.workspace().scratch;
  ByteBuffer& passed = call.workspace().outgoing;
  const int rank = call.rank();
  const int size = call.size();
  for (int hop = 1; hop < size; hop *= 2) {
    passed.reset();
    incoming.buffer.reset();
    for_each_entry(held.bytes(), size, [&](const BundleEntry& entry) {
      entry.append_to((entry.key & hop) != 0 ? passed : incoming.buffer);
    });
    std::swap(held, incoming.buffer);
    call.send((rank + hop) % size, passed.bytes());
    call.receive((rank - hop + size) % size, incoming);
    co_await call.messages();
    held.append(incoming.buffer.bytes());
  }
}

inline Task alltoall_by_hops(Call& call, Parts parts, Sinks sinks) {
  ByteBuffer& held = call.workspace().scratch;
  const int rank = call.rank();
  const int size = call.size();
  for (int distance = 1; distance < size; ++distance) {
    BundleEntry::of(distance, part_of(parts, (rank + distance) % size), longest_forwarded_part).append_to(held);
  }
  co_await pass_on_by_hops(call);
  for_each_entry(held.bytes(), size, [&](const BundleEntry& entry) {
    const int from = (rank - entry.key + size) % size;
    const int to = (rank + entry.key) % size;
    deliver(call, entry, from, sink_of(sinks, from));
    if (part_of(parts, to).size() > longest_forwarded_part) {
      call.send(to, part_of(parts, to));
    }
  });
  keep_own_part(call, parts, sinks);
  co_await call.messages();
}

/// Through shared memory a message costs less than waiting for a rank to forward it.
inline Task alltoall_steps(Call& call, Parts parts, Sinks sinks) {
  if (Window* window = call.window()) {
    return deal_in_window(call, *window, parts, Sharing::among(call.size()), sinks);
  }
  const bool direct = call.size() <= most_ranks_for_direct + 1 || call.shares_memory();
  return direct ? alltoall_directly(call, parts, sinks) : alltoall_by_hops(call, parts, sinks);
}

/// Since every rank knows the size, long parts need no announcing.
inline Task alltoall_equal_parts(Call& call, Parts parts, Sinks sinks) {
  const std::size_t size = parts.front().size();
  const bool is_long = call.window() != nullptr ? size >= least_sent_part : size > longest_forwarded_part;
  return is_long ? alltoall_directly(call, parts, sinks) : alltoall_steps(call, parts, sinks);
}

/// Combining is a part of the call, so that the other ranks hear if it fails.
inline Task reduce_scatter_steps(Call& call, Parts parts, Sinks sinks, Combiner& combiner) {
  co_await alltoall_steps(call, parts, sinks);
  combiner.combine_parts();
}

}  // namespace rankmesh::detail
