// Chooses how a team of ranks reduces an array: in the window, in pieces or whole.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include <rankmesh/collective/detail/algorithms/array_reduction.hpp>
#include <rankmesh/collective/detail/algorithms/broadcast.hpp>
#include <rankmesh/collective/detail/algorithms/large_teams.hpp>
#include <rankmesh/collective/detail/window/one_step.hpp>
#include <rankmesh/collective/detail/window/reductions.hpp>

namespace rankmesh::detail {

/// The step that is a whole reduction among the ranks of `window`, if the array is short enough for one.
inline std::optional<FoldStep> fold_step(const Window& window, const ArrayReduction& array, Goal goal) noexcept {
  constexpr std::size_t most_bytes_read = 16 * kibibyte;
  const bool scatters = goal.call == CallKind::reduce_scatter_into;
  const std::size_t part = scatters ? array.out.size() : array.in.size();
  if (array.in.size() > Window::slot_bytes && part * static_cast<std::size_t>(window.size()) > most_bytes_read) {
    return std::nullopt;
  }
  const int rank = window.rank();
  const bool scans = goal.call == CallKind::scan || goal.call == CallKind::exclusive_scan;
  const int last_scanned = goal.call == CallKind::scan ? rank : rank - 1;
  const int last_read = scans ? last_scanned : goal.gives_result_to(rank) ? window.size() - 1 : -1;
  const std::size_t offset = scatters ? static_cast<std::size_t>(rank) * part : 0;
  // The result may overwrite this rank's input before that has had its turn, so then it too is read from the window.
  const bool has_readers = scans ? rank + 1 < window.size() : rank != goal.root;
  const bool posts = has_readers || (rank > 1 && array.in.data() == array.out.data());
  return FoldStep{{posts, array.in.size(), 0, last_read}, array.in, array.out.data(), part, offset, array.kernel};
}

/// A chain moves the fewest bytes, but keeps the ranks busy only if the array has about as many pieces as there are
/// ranks. It passes partial results on.
inline bool fills_a_chain(const Call& call, const ArrayReduction& array) noexcept {
  return array.kernel.works_in_pairs() &&
         (call.has_few_cores() || array.in.size() >= 32 * kibibyte * static_cast<std::size_t>(call.size()));
}

inline Task reduce_array_in_pieces(Call& call, const ArrayReduction& array, Goal goal) {
  if (goal.call == CallKind::scan) {
    return fills_a_chain(call, array) ? scan_along_chain(call, array) : scan_by_pieces(call, array);
  }
  return goal.call == CallKind::reduce_scatter_into ? reduce_scatter_by_pieces(call, array)
                                                    : reduce_by_pieces(call, array, goal);
}

/// A reduce or an allreduce with the least work in all. The last rank of a chain has the result, and passes it on.
inline Task reduce_through_last(Call& call, Window& window, ArrayReduction array, Goal goal) {
  const int last = call.size() - 1;
  const std::size_t round = round_up(2 * mebibyte, array.kernel.element_size);
  for (std::size_t start = 0; start < array.in.size(); start += round) {
    const ArrayReduction part{slice(array.in, start, round), slice(array.out, start, round), array.kernel};
    const ArrayReduction link{part.in, call.rank() == last ? place_for_result(call, part) : Bytes(), array.kernel};
    co_await combine_along_chain(call, window, link);
    if (goal.call == CallKind::allreduce) {
      call.workspace().whole_output.target = part.out;
      co_await broadcast_in_team(call, link.out, call.workspace().whole_output, last);
    } else if (call.rank() == goal.root && goal.root != last) {
      call.receive(last, part.out);
    } else if (call.rank() == last && goal.root != last) {
      call.send(goal.root, link.out);
    }
    co_await call.messages();
  }
}

inline Task reduce_array_in_window(Call& call, Window& window, const ArrayReduction& array, Goal goal) {
  if (const std::optional<FoldStep> step = fold_step(window, array, goal)) {
    return finish_one_step(call, *step);
  }
  const auto ranks = static_cast<std::size_t>(call.size());
  if ((array.kernel.element_size + cache_line) * ranks > streamed_piece_bytes(call)) {
    return reduce_array_in_pieces(call, array, goal);
  }
  if (goal.call == CallKind::scan) {
    return fills_a_chain(call, array) ? combine_along_chain(call, window, array) : scan_by_pieces(call, array);
  }
  if (goal.call == CallKind::reduce_scatter_into || (goal.call == CallKind::reduce && ranks == 2)) {
    return stream_to_readers(call, window, array, goal.root);
  }
  // Where ranks share a few cores, a short chain of pieces keeps those busy, and only the work in all counts.
  if (array.kernel.works_in_pairs() && call.spares_messages() && call.has_few_cores() &&
      array.in.size() >= 2 * Window::chunk_bytes) {
    return reduce_through_last(call, window, array, goal);
  }
  return reduce_long_in_window(call, window, array.in, array.out, array.kernel);
}

/// Whether a chain of all ranks crosses a network about as seldom as a logarithmic algorithm does.
inline bool has_short_chain(const Call& call) noexcept {
  constexpr std::size_t most_links = 4;
  const std::optional<HostGroups>& hosts = call.hosts();
  return static_cast<std::size_t>(call.size()) <= most_links ||
         (hosts && hosts->in_rank_order && hosts->leaders.size() <= most_links && call.size() <= 64);
}

/// For an allreduce or a reduce.
inline Task reduce_array_in_large_team(Call& call, const ArrayReduction& array, Goal goal) {
  constexpr std::size_t longest_whole = 32 * kibibyte;
  if (array.kernel.works_in_pairs()) {
    return array.in.size() > longest_whole ? reduce_by_halving(call, array, goal)
                                           : reduce_array_whole(call, array, goal);
  }
  const bool is_short = array.in.size() * static_cast<std::size_t>(call.size()) <= 2 * longest_whole;
  return is_short ? gather_and_fold(call, array, goal) : reduce_by_hops(call, array, goal);
}

/// Whether a communicator gets a window can depend on timing, and the bits of a result must not. So ranks that share
/// memory always combine from left to right, even in a short array without a window.
inline Task reduce_array_in_team(Call& call, const ArrayReduction& array, Goal goal) {
  if (Window* window = call.window()) {
    return reduce_array_in_window(call, *window, array, goal);
  }
  if (call.is_large_team() && (goal.call == CallKind::allreduce || goal.call == CallKind::reduce)) {
    return reduce_array_in_large_team(call, array, goal);
  }
  const auto ranks = static_cast<std::size_t>(call.size());
  const std::size_t longest_whole = call.shares_memory() ? 0 : std::max(64 * kibibyte, ranks * kibibyte);
  if (ranks > 1 && (array.in.size() > longest_whole || goal.call == CallKind::reduce_scatter_into)) {
    return reduce_array_in_pieces(call, array, goal);
  }
  if (ranks > 1 && !array.kernel.works_in_pairs()) {
    return array.in.size() * ranks > longest_whole ? reduce_array_in_pieces(call, array, goal)
                                                   : gather_and_fold(call, array, goal);
  }
  if (goal.call == CallKind::scan && !array.in.empty() && has_short_chain(call)) {
    return scan_along_chain(call, array);
  }
  return reduce_array_whole(call, array, goal);
}

}  // namespace rankmesh::detail
