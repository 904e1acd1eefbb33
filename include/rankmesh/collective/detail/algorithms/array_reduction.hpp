// The algorithms that reduce an array in pieces, by messages. Like those in the window, they combine from left to
// right.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <span>

#include <rankmesh/collective/detail/algorithms/allgather.hpp>
#include <rankmesh/collective/detail/algorithms/alltoall.hpp>
#include <rankmesh/collective/detail/algorithms/reduction.hpp>

namespace rankmesh::detail {

/// Pieces are short enough that one from every rank stays in the cache.
inline std::size_t longest_piece(const Call& call) noexcept {
  return std::clamp(4 * mebibyte / static_cast<std::size_t>(call.size()), 32 * kibibyte, 256 * kibibyte);
}

/// Where a rank receives one piece from each other rank, to combine with its own.
class PieceCombiner {
 public:
  /// `result` is empty if it is to stay in the workspace. Otherwise it is `own`, or apart from that.
  PieceCombiner(Call& call, ConstBytes own, Bytes result)
      : call_(call),
        own_(own),
        scratch_(call.workspace().pieces.reset(own.size() * static_cast<std::size_t>(call.size()))),
        result_(result.empty() ? scratch_of(call.rank()) : result) {}

  /// The first piece to be combined comes straight to the result, unless this rank's own is there.
  Bytes place_of(int peer) const noexcept {
    return peer == (call_.rank() == 0 ? 1 : 0) && !is_in_place() ? result_ : scratch_of(peer);
  }

  ConstBytes combine(const Kernel& kernel) const {
    const auto source = [&](int peer) { return peer == call_.rank() ? own_.data() : place_of(peer).data(); };
    if (!kernel.works_in_pairs()) {
      kernel.fold(result_, call_.size(), source);
      return result_;
    }
    const std::byte* partial = source(0);
    for (int peer = 1; peer < call_.size(); ++peer) {
      const Bytes target = is_in_place() && peer < call_.rank() ? scratch_of(0) : result_;
      kernel(target, partial, source(peer));
      partial = target.data();
    }
    return result_;
  }

 private:
  bool is_in_place() const noexcept { return result_.data() == own_.data(); }

  Bytes scratch_of(int peer) const noexcept {
    return scratch_.subspan(static_cast<std::size_t>(peer) * own_.size(), own_.size());
  }

  Call& call_;
  ConstBytes own_;
  Bytes scratch_;
  Bytes result_;
};

/// Which rank combines which piece of an array, in rounds of one piece for each rank that combines.
class PieceOwners {
 public:
  /// A reduce goes through its root alone where others could not work at the same time.
  PieceOwners(const Call& call, const ArrayReduction& array, Goal goal) noexcept
      : only_(goal.call == CallKind::reduce && call.has_few_cores() ? goal.root : -1),
        count_(only_ >= 0 ? 1 : static_cast<std::size_t>(call.size())),
        piece_(round_up(std::clamp((array.in.size() + count_ - 1) / count_, kibibyte, longest_piece(call)),
                        array.kernel.element_size)) {}

  std::size_t bytes_per_round() const noexcept { return count_ * piece_; }

  /// `start` is that of the round.
  template <class Byte>
  std::span<Byte> piece_of(int rank, std::span<Byte> whole, std::size_t start) const noexcept {
    if (only_ >= 0) {
      return slice(whole, start, rank == only_ ? piece_ : 0);
    }
    return slice(whole, start + static_cast<std::size_t>(rank) * piece_, piece_);
  }

 private:
  int only_;
  std::size_t count_;
  std::size_t piece_;
};

/// Starts to swap with every other rank what the two functions give for it, unless that is empty.
template <std::invocable<int> Source, std::invocable<int> Target>
void start_swapping(Call& call, Source source, Target target) {
  for (int distance = 1; distance < call.size(); ++distance) {
    const int peer = (call.rank() + distance) % call.size();
    if (const Bytes bytes = target(peer); !bytes.empty()) {
      call.receive(peer, bytes);
    }
    if (const ConstBytes bytes = source(peer); !bytes.empty()) {
      call.send(peer, bytes);
    }
  }
}

/// A rank gets its piece from everyone, combines them, and sends the result to those who want it. No rank moves more
/// than twice the input, whatever the number of ranks.
inline Task reduce_by_pieces(Call& call, ArrayReduction array, Goal goal) {
  const PieceOwners owners(call, array, goal);
  for (std::size_t start = 0; start < array.in.size(); start += owners.bytes_per_round()) {
    const auto input_of = [&](int rank) { return owners.piece_of(rank, array.in, start); };
    const auto output_of = [&](int rank) { return owners.piece_of(rank, array.out, start); };
    const PieceCombiner combiner(call, input_of(call.rank()), output_of(call.rank()));
    start_swapping(call, input_of, [&](int peer) { return combiner.place_of(peer); });
    co_await call.messages();
    const ConstBytes result = combiner.combine(array.kernel);
    start_swapping(call, [&](int peer) { return goal.gives_result_to(peer) ? result : ConstBytes(); }, output_of);
    co_await call.messages();
  }
}

/// The same, with another result for each rank.
inline Task scan_by_pieces(Call& call, ArrayReduction array) {
  const PieceOwners owners(call, array, {CallKind::scan});
  for (std::size_t start = 0; start < array.in.size(); start += owners.bytes_per_round()) {
    const auto input_of = [&](int rank) { return owners.piece_of(rank, array.in, start); };
    const auto output_of = [&](int rank) { return owners.piece_of(rank, array.out, start); };
    const ConstBytes own = input_of(call.rank());
    const Bytes scratch = call.workspace().pieces.reset(own.size() * static_cast<std::size_t>(call.size()));
    const auto place_of = [&](int rank) {
      return scratch.subspan(static_cast<std::size_t>(rank) * own.size(), own.size());
    };
    start_swapping(call, input_of, place_of);
    copy_bytes(place_of(call.rank()).data(), own);
    co_await call.messages();
    if (array.kernel.works_in_pairs()) {
      for (int rank = 1; rank < call.size(); ++rank) {
        array.kernel(place_of(rank), place_of(rank - 1).data(), place_of(rank).data());
      }
    } else {
      for (int rank = call.size() - 1; rank > 0; --rank) {
        array.kernel.fold(place_of(rank), rank + 1, [&](int input) { return place_of(input).data(); });
      }
    }
    start_swapping(call, place_of, output_of);
    copy_bytes(output_of(call.rank()).data(), place_of(call.rank()));
    co_await call.messages();
  }
}

/// Each rank adds its input to the result of the rank before it, and passes that on while the next piece comes in.
inline Task scan_along_chain(Call& call, ArrayReduction array) {
  const int rank = call.rank();
  const auto ranks = static_cast<std::size_t>(call.size());
  const std::size_t piece =
      round_up(std::clamp(array.in.size() / (2 * ranks), 64 * kibibyte, 256 * kibibyte), array.kernel.element_size);
  constexpr std::size_t most_pieces_ahead = 16;
  std::size_t pieces_sent = 0;
  const bool is_in_place = array.in.data() == array.out.data();
  for (std::size_t start = 0; start < array.in.size(); start += piece) {
    const ConstBytes own = slice(array.in, start, piece);
    const Bytes result = slice(array.out, start, piece);
    if (rank > 0) {
      const Bytes before = is_in_place ? call.workspace().pieces.reset(own.size()) : result;
      call.receive(rank - 1, before);
      co_await call.messages();
      array.kernel(result, before.data(), own.data());
    }
    if (rank + 1 < call.size()) {
      call.send(rank + 1, rank == 0 ? own : result);
    }
    if (rank == 0 && !is_in_place) {
      copy_bytes(result.data(), own);
    }
    if (rank == 0 && ++pieces_sent % most_pieces_ahead == 0) {
      co_await call.messages();
    }
  }
  co_await call.messages();
}

/// For a short array whose kernel does not work in pairs. A rank that wants a result gathers all the inputs.
inline Task gather_and_fold(Call& call, ArrayReduction array, Goal goal) {
  const int rank = call.rank();
  const int inputs = goal.call == CallKind::scan ? rank + 1 : call.size();
  Workspace& workspace = call.workspace();
  const Buffers gathered{array.in, workspace.pieces.reset(array.in.size() * static_cast<std::size_t>(call.size())),
                         array.kernel.element_size};
  const Sinks sinks = workspace.output.cut(gathered, call.group().context, call.entry().signature.type);
  Task gathering = goal.call == CallKind::reduce ? gather_steps(call, array.in, sinks, goal.root)
                                                 : allgather_steps(call, array.in, sinks);
  co_await gathering;
  array.kernel.fold(array.out, inputs,
                    [&](int peer) { return peer == rank ? array.in.data() : workspace.output.part(peer).data(); });
}

/// In rounds of one piece of every part, each of which is an alltoall. `out` may be this rank's own part of `in`.
inline Task reduce_scatter_by_pieces(Call& call, ArrayReduction array) {
  Workspace& workspace = call.workspace();
  const PartSizes sizes(array.in, call.size());
  const std::size_t piece = std::max(array.kernel.element_size, longest_piece(call));
  const std::size_t stride = array.out.size() <= piece ? piece : piece - piece % array.kernel.element_size;
  workspace.piece_sinks.resize(static_cast<std::size_t>(call.size()));
  workspace.team_sinks.resize(workspace.piece_sinks.size());
  co_await call.window_turn();
  std::size_t start = 0;
  do {
    const Parts parts = workspace.input.cut(array.in, sizes, start, stride);
    const PieceCombiner combiner(call, part_of(parts, call.rank()), slice(array.out, start, stride));
    for (int peer = 0; ExactSink & sink : workspace.piece_sinks) {
      sink.target = combiner.place_of(peer);
      workspace.team_sinks[static_cast<std::size_t>(peer)] = peer == call.rank() ? nullptr : &sink;
      ++peer;
    }
    co_await alltoall_equal_parts(call, parts, workspace.team_sinks);
    combiner.combine(array.kernel);
    start += stride;
  } while (start < array.out.size());
}

}  // namespace rankmesh::detail
