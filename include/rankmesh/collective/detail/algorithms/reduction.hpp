// The algorithms behind allreduce, reduce and scan. All combine in rank order, so an operator need not commute.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

#include <rankmesh/collective/detail/algorithms/tree.hpp>
#include <rankmesh/collective/detail/boundary/combining.hpp>
#include <rankmesh/collective/detail/runtime/call.hpp>

namespace rankmesh::detail {

/// Recursive doubling. Beyond a power of two, the lowest ranks first pair up, and one of each pair sits out. Partners
/// compute the same expression, so all ranks end with the same bits.
///
/// Ranks that share cores are better off with few messages than with few steps. Then only the lower of two partners
/// goes on, and the result comes back down the same way. The expression, and so the bits, stay the same.
inline Task allreduce_by_doubling(Call& call, Accumulator& value) {
  BufferSink& incoming = call.workspace().incoming;
  const int rank = call.rank();
  const auto players = static_cast<int>(std::bit_floor(static_cast<unsigned>(call.size())));
  const int pairs = call.size() - players;
  const bool paired = rank < 2 * pairs;
  if (paired && rank % 2 == 0) {
    call.send(rank + 1, value.bytes());
    call.receive(rank + 1, incoming);
    co_await call.messages();
    value.replace(incoming.buffer.bytes());
    co_return;
  }
  if (paired) {
    call.receive(rank - 1, incoming);
    co_await call.messages();
    value.absorb(incoming.buffer.bytes(), true);
  }
  const int seat = paired ? rank / 2 : rank - pairs;
  const auto partner_at = [&](int distance) {
    const int other_seat = seat ^ distance;
    return other_seat < pairs ? 2 * other_seat + 1 : other_seat + pairs;
  };
  const bool sparing = call.spares_messages();
  int distance = 1;
  for (; distance < players; distance *= 2) {
    const int partner = partner_at(distance);
    const bool is_last = 2 * distance == players;
    if (!sparing || is_last || partner < rank) {
      call.send(partner, value.bytes());
    }
    call.receive(partner, incoming);
    co_await call.messages();
    if (sparing && !is_last && partner < rank) {
      value.replace(incoming.buffer.bytes());
      break;
    }
    value.absorb(incoming.buffer.bytes(), partner < rank);
  }
  const ConstBytes result = sparing || paired ? value.bytes() : ConstBytes();
  for (distance = std::min(distance, players / 2) / 2; sparing && distance > 0; distance /= 2) {
    call.send(partner_at(distance), result);
  }
  if (paired) {
    call.send(rank - 1, result);
  }
  co_await call.messages();
}

inline Task reduce_by_tree(Call& call, Accumulator& value, int root) {
  BufferSink& incoming = call.workspace().incoming;
  const Tree tree{call.rank(), call.size(), root};
  for (int level = 0; level < tree.levels(); ++level) {
    const std::optional<TreeEdge> edge = tree.edge(level);
    if (edge && edge->peer_is_child) {
      call.receive(edge->peer, incoming);
      co_await call.messages();
      value.absorb(incoming.buffer.bytes(), edge->peer < call.rank());
    } else if (edge) {
      call.send(edge->peer, value.bytes());
      co_await call.messages();
    }
  }
}

/// After the step at distance d, each rank holds the combination of the 2d ranks that end with it.
inline Task scan_by_doubling(Call& call, Accumulator& value) {
  BufferSink& incoming = call.workspace().incoming;
  for (int distance = 1; distance < call.size(); distance *= 2) {
    if (call.rank() + distance < call.size()) {
      call.send(call.rank() + distance, value.bytes());
    }
    if (call.rank() >= distance) {
      call.receive(call.rank() - distance, incoming);
    }
    co_await call.messages();
    if (call.rank() >= distance) {
      value.absorb(incoming.buffer.bytes(), true);
    }
  }
}

/// Which of the three reductions the ranks of a team are to do.
struct Goal {
  CallKind call;
  int root = -1;
};

inline Task reduce_whole(Call& call, Accumulator& value, Goal goal) {
  if (goal.call == CallKind::reduce) {
    return reduce_by_tree(call, value, goal.root);
  }
  return goal.call == CallKind::scan ? scan_by_doubling(call, value) : allreduce_by_doubling(call, value);
}

/// The input goes through in rounds of one piece for each rank. A rank gets its piece from everyone, combines them, and
/// sends the result to those who want it. No rank moves more than twice the input, whatever the number of ranks.
inline Task reduce_by_pieces(Call& call, ConstBytes in, Bytes out, const Kernel& kernel, Goal goal) {
  const int rank = call.rank();
  const auto ranks = static_cast<std::size_t>(call.size());
  const std::size_t longest_piece = std::clamp(4 * mebibyte / ranks, 32 * kibibyte, 256 * kibibyte);
  const std::size_t piece = round_up(std::min((in.size() + ranks - 1) / ranks, longest_piece), kernel.element_size);
  const Bytes scratch = call.workspace().scratch.reset(piece * ranks);
  const auto wants_result = [&](int peer) { return goal.call != CallKind::reduce || peer == goal.root; };

  for (std::size_t start = 0; start < in.size(); start += piece * ranks) {
    const auto offset = [&](int owner) { return start + static_cast<std::size_t>(owner) * piece; };
    const ConstBytes own = slice(in, offset(rank), piece);
    const auto place = [&](int peer) { return scratch.subspan(static_cast<std::size_t>(peer) * piece, own.size()); };
    for (int distance = 1; distance < call.size(); ++distance) {
      const int peer = (rank + distance) % call.size();
      call.receive(peer, place(peer));
      call.send(peer, slice(in, offset(peer), piece));
    }
    co_await call.messages();

    const auto source = [&](int peer) { return peer == rank ? own.data() : place(peer).data(); };
    const Bytes own_result = wants_result(rank) ? slice(out, offset(rank), piece) : place(rank);
    const bool scanning = goal.call == CallKind::scan;
    if (scanning) {
      copy_bytes(place(rank).data(), own);
      for (int peer = 1; peer < call.size(); ++peer) {
        kernel(place(peer), place(peer - 1).data(), place(peer).data());
      }
      copy_bytes(own_result.data(), place(rank));
    } else {
      // The result's memory may be the input's, so only the last step writes there.
      const std::byte* partial = source(0);
      for (int peer = 1; peer < call.size(); ++peer) {
        const Bytes target = peer + 1 == call.size() ? own_result : place(rank);
        kernel(target, partial, source(peer));
        partial = target.data();
      }
    }

    for (int distance = 1; distance < call.size(); ++distance) {
      const int peer = (rank + distance) % call.size();
      if (wants_result(rank)) {
        call.receive(peer, slice(out, offset(peer), piece));
      }
      if (wants_result(peer)) {
        call.send(peer, scanning ? place(peer) : own_result);
      }
    }
    co_await call.messages();
  }
}

}  // namespace rankmesh::detail
