// The algorithms of sparse_alltoall.
//
// A rank makes a bundle with an entry for each part that it has, and the entries are routed to their ranks. After that
// each rank knows its senders, and has their short parts. The long ones then go straight to it. Nothing is received
// from just any rank, so no barrier or acknowledgement is needed to end the call, or to keep it apart from the next.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>

#include <rankmesh/collective/detail/algorithms/alltoall.hpp>
#include <rankmesh/collective/detail/boundary/sparse_parts.hpp>

namespace rankmesh::detail {

/// Its key is the distance that it has to go. A part that takes only one hop is never forwarded, and so may be longer.
inline BundleEntry entry_for(const Call& call, const AddressedPart& part) noexcept {
  const int distance = (part.to - call.rank() + call.size()) % call.size();
  const bool takes_one_hop = std::has_single_bit(static_cast<unsigned>(distance));
  return BundleEntry::of(distance, part.bytes, takes_one_hop ? longest_bundled_part : longest_forwarded_part);
}

/// Does what `pass_on_by_hops` does in two steps, for ranks that must wait for a core at each. The last rank sorts the
/// entries, since programs tend to give the first other work. Each of the others sends one message and receives one.
inline Task pass_on_through_one(Call& call) {
  Workspace& workspace = call.workspace();
  const int size = call.size();
  const int sorter = size - 1;
  if (call.rank() != sorter) {
    call.send(sorter, workspace.scratch.bytes());
    call.receive(sorter, workspace.incoming);
    co_await call.messages();
    std::swap(workspace.scratch, workspace.incoming.buffer);
    co_return;
  }
  workspace.staged.resize(static_cast<std::size_t>(size));
  const auto bundle_for = [&](int rank) -> ByteBuffer& {
    return workspace.staged[static_cast<std::size_t>(rank)].buffer;
  };
  const auto sort = [&](int source, ConstBytes bundle) {
    for_each_entry(bundle, size,
                   [&](const BundleEntry& entry) { entry.append_to(bundle_for((source + entry.key) % size)); });
  };
  sort(sorter, workspace.scratch.bytes());
  for (int source = 0; source < sorter; ++source) {
    call.receive(source, workspace.incoming);
    co_await call.messages();
    sort(source, workspace.incoming.buffer.bytes());
  }
  for (int to = 0; to < sorter; ++to) {
    call.send(to, bundle_for(to).bytes());
  }
  co_await call.messages();
  std::swap(workspace.scratch, bundle_for(sorter));
}

inline Task route_entries(Call& call) {
  constexpr int most_in_two_hops = 4;
  return call.size() > most_in_two_hops && call.has_few_cores() ? pass_on_through_one(call) : pass_on_by_hops(call);
}

/// Delivers the entries that have been routed here, and this rank's part for itself.
inline void deliver_by_source(Call& call, SparseParts parts, SparseSinks& receiver) {
  RecycledVector<BundleEntry> entries;
  for_each_entry(call.workspace().scratch.bytes(), call.size(), [&](const BundleEntry& entry) {
    entries.push_back({(call.rank() - entry.key + call.size()) % call.size(), entry.is_long, entry.bytes});
  });
  if (const auto own = std::ranges::find(parts, call.rank(), &AddressedPart::to); own != parts.end()) {
    entries.push_back({call.rank(), false, own->bytes});
  }
  std::ranges::sort(entries, {}, &BundleEntry::key);
  RecycledVector<int> sources(entries.size());
  std::ranges::transform(entries, sources.begin(), &BundleEntry::key);
  const Sinks sinks = receiver.sinks_for(sources);
  for (std::size_t index = 0; index < entries.size(); ++index) {
    deliver(call, entries[index], sources[index], *sinks[index]);
  }
}

inline Task sparse_alltoall_steps(Call& call, SparseParts parts, SparseSinks& receiver) {
  for (const AddressedPart& part : parts) {
    if (part.to != call.rank()) {
      entry_for(call, part).append_to(call.workspace().scratch);
    }
  }
  co_await route_entries(call);
  for (const AddressedPart& part : parts) {
    if (part.to != call.rank() && entry_for(call, part).is_long) {
      call.send(part.to, part.bytes);
    }
  }
  deliver_by_source(call, parts, receiver);
  co_await call.messages();
}

}  // namespace rankmesh::detail
