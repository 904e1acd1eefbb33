// The algorithms for long arrays among many ranks. With these, a rank talks to only a logarithm of their number.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>

#include <rankmesh/collective/detail/algorithms/array_reduction.hpp>

namespace rankmesh::detail {

/// A run of whole elements, in bytes.
struct ArrayRun {
  template <class Byte>
  std::span<Byte> of(std::span<Byte> array) const noexcept {
    return slice(array, start, size);
  }

  ArrayRun half(bool is_upper, std::size_t element_size) const noexcept {
    const std::size_t lower = size / element_size / 2 * element_size;
    return is_upper ? ArrayRun{start + lower, size - lower} : ArrayRun{start, lower};
  }

  /// What is left to `seat` when the run has been halved at each distance below `end`.
  ArrayRun kept_by(int seat, int end, std::size_t element_size) const noexcept {
    ArrayRun kept = *this;
    for (int distance = 1; distance < end; distance *= 2) {
      kept = kept.half((seat & distance) != 0, element_size);
    }
    return kept;
  }

  std::size_t start;
  std::size_t size;
};

/// Partners swap halves and combine them, until each has one piece of `array.out`. The nearest go first, so what is
/// combined is always two neighbouring runs of ranks.
inline Task combine_by_halving(Call& call, ArrayReduction array, PowerOfTwoSeats seats) {
  const int seat = seats.seat_of(call.rank());
  ArrayRun held{0, array.in.size()};
  for (int distance = 1; distance < seats.count; distance *= 2) {
    const bool is_upper = (seat & distance) != 0;
    const int partner = seats.rank_in(seat ^ distance);
    call.send(partner, held.half(!is_upper, array.kernel.element_size).of(array.in));
    held = held.half(is_upper, array.kernel.element_size);
    const Bytes theirs = call.workspace().pieces.reset(held.size);
    call.receive(partner, theirs);
    co_await call.messages();
    const std::byte* const own = held.of(array.in).data();
    array.kernel(held.of(array.out), is_upper ? theirs.data() : own, is_upper ? own : theirs.data());
    array.in = array.out;
  }
}

/// The same way back. For a root, only the partner on its side of each pair goes on.
inline Task join_halves(Call& call, ArrayReduction array, PowerOfTwoSeats seats, int root) {
  const int seat = seats.seat_of(call.rank());
  for (int distance = seats.count / 2; distance > 0; distance /= 2) {
    const auto held_by = [&](int holder) {
      return ArrayRun{0, array.out.size()}.kept_by(holder, 2 * distance, array.kernel.element_size).of(array.out);
    };
    const bool is_leaving = root >= 0 && ((seat ^ seats.seat_of(root)) & distance) != 0;
    if (root < 0 || is_leaving) {
      call.send(seats.rank_in(seat ^ distance), held_by(seat));
    }
    if (!is_leaving) {
      call.receive(seats.rank_in(seat ^ distance), held_by(seat ^ distance));
    }
    co_await call.messages();
    if (is_leaving) {
      break;
    }
  }
}

/// Rabenseifner's algorithm, in rounds that bound the memory. A rank that has a seat to itself moves twice the input.
inline Task reduce_by_halving(Call& call, ArrayReduction whole, Goal goal) {
  const PowerOfTwoSeats seats(call.size());
  const int rank = call.rank();
  const std::size_t round = round_up(4 * mebibyte, whole.kernel.element_size);
  for (std::size_t start = 0; start < whole.in.size(); start += round) {
    ArrayReduction array{slice(whole.in, start, round), slice(whole.out, start, round), whole.kernel};
    if (seats.sits_out(rank)) {
      call.send(rank + 1, array.in);
      co_await call.messages();
      if (goal.gives_result_to(rank)) {
        call.receive(rank + 1, array.out);
        co_await call.messages();
      }
      continue;
    }
    array.out = place_for_result(call, array);
    if (seats.is_paired(rank)) {
      const Bytes left = call.workspace().pieces.reset(array.in.size());
      call.receive(rank - 1, left);
      co_await call.messages();
      array.kernel(array.out, left.data(), array.in.data());
      array.in = array.out;
    }
    co_await combine_by_halving(call, array, seats);
    co_await join_halves(call, array, seats, goal.call == CallKind::reduce ? goal.root : -1);
    if (seats.is_paired(rank) && goal.gives_result_to(rank - 1)) {
      call.send(rank - 1, array.out);
      co_await call.messages();
    }
  }
}

/// For a kernel that needs all values at once: `reduce_by_pieces`, with the pieces going by hops.
inline Task reduce_by_hops(Call& call, ArrayReduction array, Goal goal) {
  Workspace& workspace = call.workspace();
  const PieceOwners owners(call, array, goal);
  const int rank = call.rank();
  const int size = call.size();
  workspace.piece_sinks.resize(static_cast<std::size_t>(size));
  for (std::size_t start = 0; start < array.in.size(); start += owners.bytes_per_round()) {
    const auto input_of = [&](int owner) { return owners.piece_of(owner, array.in, start); };
    workspace.scratch.reset();
    for (int distance = 1; distance < size; ++distance) {
      BundleEntry{distance, false, input_of((rank + distance) % size)}.append_to(workspace.scratch);
    }
    co_await pass_on_by_hops(call);
    const PieceCombiner combiner(call, input_of(rank), owners.piece_of(rank, array.out, start));
    for_each_entry(workspace.scratch.bytes(), size, [&](const BundleEntry& entry) {
      ExactSink place;
      place.target = combiner.place_of((rank - entry.key + size) % size);
      place.fill(entry.bytes);
    });
    const ConstBytes result = combiner.combine(array.kernel);
    workspace.team_sinks.clear();
    for (int owner = 0; ExactSink & sink : workspace.piece_sinks) {
      sink.target = owners.piece_of(owner++, array.out, start);
      workspace.team_sinks.push_back(&sink);
    }
    Task sharing = goal.call == CallKind::reduce ? gather_by_tree(call, result, workspace.team_sinks, goal.root)
                                                 : allgather_by_doubling(call, result, workspace.team_sinks);
    co_await sharing;
  }
}

}  // namespace rankmesh::detail
