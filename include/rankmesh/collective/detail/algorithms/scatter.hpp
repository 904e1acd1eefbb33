// The algorithms of scatter, and the choice among them.
#pragma once

#include <cstddef>
#include <optional>

#include <rankmesh/collective/detail/algorithms/bundle.hpp>
#include <rankmesh/collective/detail/algorithms/tree.hpp>
#include <rankmesh/collective/detail/window/dealing.hpp>

namespace rankmesh::detail {

inline Task scatter_directly(Call& call, Parts parts, Sink& sink, int root) {
  if (call.rank() == root) {
    for (int distance = 1; distance < call.size(); ++distance) {
      const int peer = (root + distance) % call.size();
      call.send(peer, part_of(parts, peer));
    }
    sink.fill(part_of(parts, root));
  } else {
    call.receive(root, sink);
  }
  co_await call.messages();
}

/// Bundles are split on their way down the tree.
inline Task scatter_by_tree(Call& call, Parts parts, Sink& sink, int root) {
  BufferSink& held = call.workspace().incoming;
  ByteBuffer& passed = call.workspace().outgoing;
  for (int rank = 0; call.rank() == root && rank < call.size(); ++rank) {
    if (rank != root) {
      BundleEntry::of(rank, part_of(parts, rank), longest_bundled_part).append_to(held.buffer);
    }
  }
  const Tree tree{call.rank(), call.size(), root};
  for (int level = tree.levels() - 1; level >= 0; --level) {
    const std::optional<TreeEdge> edge = tree.edge(level);
    if (edge && edge->peer_is_child) {
      passed.reset();
      for_each_entry(held.buffer.bytes(), call.size(), [&](const BundleEntry& entry) {
        if (entry.key >= edge->first && entry.key <= edge->last) {
          entry.append_to(passed);
        }
      });
      call.send(edge->peer, passed.bytes());
    } else if (edge) {
      call.receive(edge->peer, held);
    }
    co_await call.messages();
  }
  for_each_entry(held.buffer.bytes(), call.size(), [&](const BundleEntry& entry) {
    if (entry.key == call.rank()) {
      deliver(call, entry, root, sink);
    } else if (call.rank() == root && entry.is_long) {
      call.send(entry.key, part_of(parts, entry.key));
    }
  });
  if (call.rank() == root) {
    sink.fill(part_of(parts, root));
  }
  co_await call.messages();
}

inline Task scatter_steps(Call& call, Parts parts, Sink& sink, int root) {
  if (Window* window = call.window()) {
    Sink*& only_sink = call.workspace().only_sink = &sink;
    return deal_in_window(call, *window, parts, Sharing::from(root), Sinks(&only_sink, 1));
  }
  return root_goes_direct(call) ? scatter_directly(call, parts, sink, root) : scatter_by_tree(call, parts, sink, root);
}

}  // namespace rankmesh::detail
