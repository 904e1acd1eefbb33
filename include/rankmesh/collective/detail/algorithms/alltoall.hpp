// The algorithms of alltoall and reduce_scatter, and the choice among them.
#pragma once

#include <cstddef>
#include <utility>

#include <rankmesh/collective/detail/algorithms/bundle.hpp>

namespace rankmesh::detail {

inline constexpr std::size_t longest_forwarded_part = 256;

inline Task alltoall_directly(Call& call, const Parts& parts, Sinks sinks) {
  for (int distance = 1; distance < call.size(); ++distance) {
    const int to = (call.rank() + distance) % call.size();
    const int from = (call.rank() - distance + call.size()) % call.size();
    call.receive(from, sink_of(sinks, from));
    call.send(to, parts[to]);
  }
  sink_of(sinks, call.rank()).fill(parts[call.rank()]);
  co_await call.messages();
}

/// Bruck's algorithm: an entry's key is the distance that it has to go, and it takes one hop for each bit of that.
inline Task alltoall_by_hops(Call& call, const Parts& parts, Sinks sinks) {
  BufferSink& incoming = call.workspace().incoming;
  ByteBuffer& held = call.workspace().scratch;
  ByteBuffer& passed = call.workspace().outgoing;
  const int rank = call.rank();
  const int size = call.size();
  for (int distance = 1; distance < size; ++distance) {
    BundleEntry::of(distance, parts[(rank + distance) % size], longest_forwarded_part).append_to(held);
  }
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
  for_each_entry(held.bytes(), size, [&](const BundleEntry& entry) {
    const int from = (rank - entry.key + size) % size;
    const int to = (rank + entry.key) % size;
    deliver(call, entry, from, sink_of(sinks, from));
    if (parts[to].size() > longest_forwarded_part) {
      call.send(to, parts[to]);
    }
  });
  sink_of(sinks, rank).fill(parts[rank]);
  co_await call.messages();
}

/// Through shared memory a message costs less than waiting for a rank to forward it.
inline Task alltoall_steps(Call& call, const Parts& parts, Sinks sinks) {
  const bool direct = call.size() <= most_ranks_for_direct || call.window() != nullptr;
  return direct ? alltoall_directly(call, parts, sinks) : alltoall_by_hops(call, parts, sinks);
}

/// Combining is a part of the call, so that the other ranks hear if it fails.
inline Task reduce_scatter_steps(Call& call, const Parts& parts, Sinks sinks, Combiner& combiner) {
  co_await alltoall_steps(call, parts, sinks);
  combiner.combine_parts();
}

}  // namespace rankmesh::detail
