// The algorithms of broadcast, and the choice among them. Only the root knows the size beforehand.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <rankmesh/collective/detail/algorithms/levels.hpp>
#include <rankmesh/collective/detail/algorithms/tree.hpp>
#include <rankmesh/collective/detail/runtime/call.hpp>
#include <rankmesh/collective/detail/window/sharing.hpp>

namespace rankmesh::detail {

/// The root gives each other rank one piece, which that rank gives to the rest. Nobody sends more than the value's
/// size.
inline Task broadcast_by_pieces(Call& call, Relay& relay, int root) {
  const auto helpers = static_cast<std::size_t>(call.size() - 1);
  const std::size_t piece = std::min((relay.bytes.size() + helpers - 1) / helpers, 256 * kibibyte);
  for (std::size_t start = 0; start < relay.bytes.size(); start += piece * helpers) {
    const auto offset = [&](int helper) {
      return start + static_cast<std::size_t>(helper > root ? helper - 1 : helper) * piece;
    };
    if (call.rank() != root) {
      call.receive(root, slice(relay.target, offset(call.rank()), piece));
      co_await call.messages();
    }
    for (int distance = 1; distance < call.size(); ++distance) {
      const int peer = (call.rank() + distance) % call.size();
      if (call.rank() == root) {
        call.send(peer, slice(relay.bytes, offset(peer), piece));
      } else if (peer != root) {
        call.receive(peer, slice(relay.target, offset(peer), piece));
        call.send(peer, slice(relay.bytes, offset(call.rank()), piece));
      }
    }
    co_await call.messages();
  }
}

/// For a large team. Each rank gets one piece down the tree, and the runs of pieces that the ranks hold then double.
inline Task broadcast_by_doubling(Call& call, Relay& relay, int root) {
  const int rank = call.rank();
  const int size = call.size();
  const std::size_t piece = (relay.bytes.size() - 1) / static_cast<std::size_t>(size) + 1;
  const auto pieces = [piece](auto whole, int first, int end) {
    return slice(whole, static_cast<std::size_t>(first) * piece, static_cast<std::size_t>(end - first) * piece);
  };
  const Tree tree{rank, size, root};
  for (int level = tree.levels() - 1; level >= 0; --level) {
    if (const std::optional<TreeEdge> edge = tree.edge(level); edge && edge->peer_is_child) {
      call.send(edge->peer, pieces(relay.bytes, edge->first, edge->last + 1));
    } else if (edge) {
      call.receive(edge->peer, pieces(relay.target, edge->first, edge->last + 1));
      co_await call.messages();
    }
  }
  for (int distance = 1; distance < size; distance *= 2) {
    co_await call.messages();
    const int count = std::min(distance, size - distance);
    if (const int to = (rank - distance + size) % size; to != root) {
      call.send(to, pieces(relay.bytes, rank, std::min(rank + count, size)));
      if (rank + count > size) {
        call.send(to, pieces(relay.bytes, 0, rank + count - size));
      }
    }
    if (const int from = (rank + distance) % size; rank != root) {
      call.receive(from, pieces(relay.target, from, std::min(from + count, size)));
      if (from + count > size) {
        call.receive(from, pieces(relay.target, 0, from + count - size));
      }
    }
  }
  co_await call.messages();
}

/// A short value goes down the tree. For a long or empty one, its size does, and the pieces follow.
inline Task broadcast_by_tree(Call& call, Relay& relay, int root) {
  constexpr std::size_t longest_short = 128 * kibibyte;
  const Tree tree{call.rank(), call.size(), root};
  // Pieces spread the work over cores and links. Ranks that crowd one host have none to spare.
  const bool pieces_help = call.size() > 2 && (!call.spares_messages() || call.group().local_size < call.group().size);
  bool whole = !relay.bytes.empty() && (relay.bytes.size() <= longest_short || !pieces_help);
  relay.announced_size = relay.bytes.size();
  for (int level = tree.levels() - 1; level >= 0; --level) {
    const std::optional<TreeEdge> edge = tree.edge(level);
    if (edge && edge->peer_is_child) {
      call.send(edge->peer, whole ? relay.bytes : ConstBytes());
      if (!whole) {
        call.send(edge->peer, bytes_of(relay.announced_size));
      }
    } else if (edge) {
      call.receive(edge->peer, relay);
      co_await call.messages();
      whole = !relay.bytes.empty();
      if (!whole) {
        call.receive(edge->peer, writable_bytes_of(relay.announced_size));
        co_await call.messages();
        relay.accept(relay.announced_size);
      }
    }
  }
  co_await call.messages();
  if (!whole && call.size() > 1) {
    Task spreading =
        call.is_large_team() ? broadcast_by_doubling(call, relay, root) : broadcast_by_pieces(call, relay, root);
    co_await spreading;
  }
}

inline Task broadcast_in_team(Call& call, ConstBytes bytes, Sink& sink, int root) {
  if (Window* window = call.window()) {
    Sink*& only_sink = call.workspace().only_sink = &sink;
    return share_in_window(call, *window, bytes, Sharing::from(root), Sinks(&only_sink, 1));
  }
  return broadcast_by_tree(call, call.workspace().relay.emplace(call.rank() == root ? bytes : ConstBytes(), sink),
                           root);
}

inline Task broadcast_on_two_levels(Call& call, ConstBytes bytes, Sink& sink, int root) {
  co_await call.window_turn();
  const Levels levels(call, root);
  if (levels.is_leader()) {
    Relay& relay = call.workspace().relay.emplace(bytes, sink);
    co_await broadcast_by_tree(call, relay, levels.enter_leaders());
    bytes = relay.bytes;
  }
  co_await broadcast_in_team(call, bytes, sink, levels.enter_host());
}

inline Task broadcast_steps(Call& call, ConstBytes bytes, Sink& sink, int root) {
  return call.hosts() ? broadcast_on_two_levels(call, bytes, sink, root) : broadcast_in_team(call, bytes, sink, root);
}

}  // namespace rankmesh::detail
