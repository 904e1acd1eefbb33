// The algorithm of gather.
#pragma once

#include <cstddef>
#include <optional>

#include <rankmesh/collective/detail/algorithms/bundle.hpp>
#include <rankmesh/collective/detail/algorithms/tree.hpp>

namespace rankmesh::detail {

/// Bundles grow on their way up the tree.
inline Task gather_by_tree(Call& call, ConstBytes mine, Sinks sinks, int root) {
  constexpr std::size_t longest_short = 4 * kibibyte;
  BufferSink& incoming = call.workspace().incoming;
  ByteBuffer& bundle = call.workspace().outgoing;
  const BundleEntry own = BundleEntry::of(call.rank(), mine, longest_short);
  bundle.reset();
  if (call.rank() != root) {
    own.append_to(bundle);
  }
  const Tree tree{call.rank(), call.size(), root};
  for (int level = 0; level < tree.levels(); ++level) {
    const std::optional<TreeEdge> edge = tree.edge(level);
    if (edge && edge->peer_is_child) {
      call.receive(edge->peer, incoming);
      co_await call.messages();
      bundle.append(incoming.buffer.bytes());
    } else if (edge) {
      call.send(edge->peer, bundle.bytes());
    }
  }
  if (call.rank() == root) {
    for_each_entry(bundle.bytes(), call.size(),
                   [&](const BundleEntry& entry) { deliver(call, entry, entry.key, sink_of(sinks, entry.key)); });
    sink_of(sinks, root).fill(mine);
  } else if (own.is_long) {
    call.send(root, mine);
  }
  co_await call.messages();
}

}  // namespace rankmesh::detail
