// The algorithms of gather, and the choice among them. All leave the root's own sink alone.
#pragma once

#include <cstddef>
#include <optional>

#include <rankmesh/collective/detail/algorithms/bundle.hpp>
#include <rankmesh/collective/detail/algorithms/tree.hpp>
#include <rankmesh/collective/detail/window/sharing.hpp>

namespace rankmesh::detail {

inline Task gather_directly(Call& call, ConstBytes mine, Sinks sinks, int root) {
  if (call.rank() != root) {
    call.send(root, mine, true);
  }
  for (int peer = 0; call.rank() == root && peer < call.size(); ++peer) {
    if (peer != root) {
      call.receive(peer, sink_of(sinks, peer));
    }
  }
  co_await call.messages();
}

/// Bundles grow on their way up the tree.
inline Task gather_by_tree(Call& call, ConstBytes mine, Sinks sinks, int root) {
  BufferSink& incoming = call.workspace().incoming;
  ByteBuffer& bundle = call.workspace().outgoing;
  const BundleEntry own = BundleEntry::of(call.rank(), mine, longest_bundled_part);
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
  } else if (own.is_long) {
    call.send(root, mine, true);
  }
  co_await call.messages();
}

inline Task gather_steps(Call& call, ConstBytes mine, Sinks sinks, int root) {
  if (Window* window = call.window()) {
    return share_in_window(call, *window, mine, Sharing::towards(root, call.size()), sinks);
  }
  return root_goes_direct(call) ? gather_directly(call, mine, sinks, root) : gather_by_tree(call, mine, sinks, root);
}

}  // namespace rankmesh::detail
