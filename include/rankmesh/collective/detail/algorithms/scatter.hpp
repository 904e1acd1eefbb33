// The algorithm of scatter.
#pragma once

#include <cstddef>
#include <optional>

#include <rankmesh/collective/detail/algorithms/bundle.hpp>
#include <rankmesh/collective/detail/algorithms/tree.hpp>

namespace rankmesh::detail {

/// Bundles are split on their way down the tree.
inline Task scatter_by_tree(Call& call, const Parts& parts, Sink& sink, int root) {
  constexpr std::size_t longest_short = 4 * kibibyte;
  BufferSink& held = call.workspace().incoming;
  ByteBuffer& passed = call.workspace().outgoing;
  for (int rank = 0; call.rank() == root && rank < call.size(); ++rank) {
    if (rank != root) {
      BundleEntry::of(rank, parts[rank], longest_short).append_to(held.buffer);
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
      call.send(entry.key, parts[entry.key]);
    }
  });
  if (call.rank() == root) {
    sink.fill(parts[root]);
  }
  co_await call.messages();
}

}  // namespace rankmesh::detail
