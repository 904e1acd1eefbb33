// Chooses the algorithms of the collectives that move parts between the caller's own buffers.
//
// Where every rank knows that the parts are long, they need no announcing, and go straight to their receivers.
#pragma once

#include <cstddef>
#include <optional>

#include <rankmesh/collective/detail/algorithms/allgather.hpp>
#include <rankmesh/collective/detail/algorithms/alltoall.hpp>
#include <rankmesh/collective/detail/algorithms/gather.hpp>
#include <rankmesh/collective/detail/algorithms/scatter.hpp>
#include <rankmesh/collective/detail/window/one_step.hpp>

namespace rankmesh::detail {

/// The step that is a whole collective of equal parts among the ranks of `window`, if they are short enough for one.
[[gnu::always_inline]] inline std::optional<CopyStep> copy_step(const Window& window, const Signature& signature,
                                                                const Buffers& buffers) noexcept {
  constexpr std::size_t longest_post = 16 * kibibyte;
  const auto ranks = static_cast<std::size_t>(window.size());
  const int rank = window.rank();
  const auto step = [&](Sharing sharing, std::size_t post_size, std::size_t part, std::size_t offset) {
    return post_size <= longest_post ? std::optional(CopyStep{plan_for(sharing, rank, post_size), buffers.in,
                                                              buffers.out.data(), part, offset})
                                     : std::nullopt;
  };
  const std::size_t in = buffers.in.size();
  const std::size_t out = buffers.out.size();
  switch (signature.call) {
    case CallKind::gather_into:
      return step(Sharing::towards(signature.root, window.size()), in, in, 0);
    case CallKind::allgather_into:
      return step(Sharing::among(window.size()), in, in, 0);
    case CallKind::scatter_into:
      return step(Sharing::from(signature.root), out * ranks, out, out * static_cast<std::size_t>(rank));
    case CallKind::alltoall_into:
      return step(Sharing::among(window.size()), in, in / ranks, in / ranks * static_cast<std::size_t>(rank));
    default:
      return std::nullopt;
  }
}

inline Parts cut_input(Call& call, const Buffers& buffers) {
  return call.workspace().input.cut(buffers, call.size());
}

inline Sinks cut_output(Call& call, const Buffers& buffers) {
  return call.workspace().output.cut(buffers, call.group().context, call.entry().signature.type);
}

inline bool is_long_part(const Call& call, std::size_t size) noexcept {
  return call.window() != nullptr ? size >= least_sent_part : size > longest_bundled_part;
}

inline Task allgather_into_steps(Call& call, const Buffers& buffers) {
  const Sinks sinks = cut_output(call, buffers);
  sink_of(sinks, call.rank()).fill(buffers.in);
  const bool has_many_peers =
      call.hosts() ? call.hosts()->leaders.size() > most_ranks_in_a_small_team : call.is_large_team();
  if (call.window() != nullptr || has_many_peers || buffers.out.size() <= longest_bundled_part * sinks.size()) {
    return allgather_steps(call, buffers.in, sinks);
  }
  return call.hosts() ? allgather_through_importers(call, buffers.in, sinks)
                      : allgather_directly(call, buffers.in, sinks);
}

inline Task gather_into_steps(Call& call, const Buffers& buffers, int root) {
  const Sinks sinks = call.rank() == root ? cut_output(call, buffers) : Sinks();
  if (call.rank() == root) {
    sink_of(sinks, root).fill(buffers.in);
  }
  return is_long_part(call, buffers.in.size()) ? gather_directly(call, buffers.in, sinks, root)
                                               : gather_steps(call, buffers.in, sinks, root);
}

inline Task scatter_into_steps(Call& call, const Buffers& buffers, int root) {
  const Parts parts = call.rank() == root ? cut_input(call, buffers) : Parts();
  ExactSink& sink = call.workspace().whole_output;
  sink.target = buffers.out;
  return is_long_part(call, buffers.out.size()) ? scatter_directly(call, parts, sink, root)
                                                : scatter_steps(call, parts, sink, root);
}

inline Task move_into_steps(Call& call, const Buffers& buffers) {
  const Signature& signature = call.entry().signature;
  switch (signature.call) {
    case CallKind::gather_into:
      return gather_into_steps(call, buffers, signature.root);
    case CallKind::scatter_into:
      return scatter_into_steps(call, buffers, signature.root);
    case CallKind::alltoall_into:
      return alltoall_equal_parts(call, cut_input(call, buffers), cut_output(call, buffers));
    case CallKind::alltoall_with_counts:
      return alltoall_steps(call, cut_input(call, buffers), cut_output(call, buffers));
    default:
      return allgather_into_steps(call, buffers);
  }
}

}  // namespace rankmesh::detail
