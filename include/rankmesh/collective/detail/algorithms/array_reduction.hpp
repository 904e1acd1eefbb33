// The algorithms that reduce an array in pieces, by messages. Like those in the window, they combine from left to
// right.
#pragma once

#include <algorithm>
#include <cstddef>

#include <rankmesh/collective/detail/algorithms/alltoall.hpp>
#include <rankmesh/collective/detail/algorithms/reduction.hpp>

namespace rankmesh::detail {

/// `in` and `out` are the same or apart. A rank that gets no result has an empty `out`.
struct ArrayReduction {
  ConstBytes in;
  Bytes out;
  Kernel kernel;
};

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

/// The input goes through in rounds of one piece for each rank. A rank gets its piece from everyone, combines them, and
/// sends the result to those who want it. No rank moves more than twice the input, whatever the number of ranks.
inline Task reduce_by_pieces(Call& call, ArrayReduction array, Goal goal) {
  const int rank = call.rank();
  const auto ranks = static_cast<std::size_t>(call.size());
  const std::size_t even_share = (array.in.size() + ranks - 1) / ranks;
  const std::size_t piece = round_up(std::clamp(even_share, kibibyte, longest_piece(call)), array.kernel.element_size);

  for (std::size_t start = 0; start < array.in.size(); start += piece * ranks) {
    const auto piece_of = [&](auto whole, int owner) {
      return slice(whole, start + static_cast<std::size_t>(owner) * piece, piece);
    };
    const ConstBytes own = piece_of(array.in, rank);
    const PieceCombiner combiner(call, own, piece_of(array.out, rank));
    for (int distance = 1; distance < call.size(); ++distance) {
      const int peer = (rank + distance) % call.size();
      if (!own.empty()) {
        call.receive(peer, combiner.place_of(peer));
      }
      if (const ConstBytes theirs = piece_of(array.in, peer); !theirs.empty()) {
        call.send(peer, theirs);
      }
    }
    co_await call.messages();

    const ConstBytes result = combiner.combine(array.kernel);
    for (int distance = 1; distance < call.size(); ++distance) {
      const int peer = (rank + distance) % call.size();
      if (const Bytes theirs = piece_of(array.out, peer); !theirs.empty()) {
        call.receive(peer, theirs);
      }
      if (goal.gives_result_to(peer) && !own.empty()) {
        call.send(peer, result);
      }
    }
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
