// Chooses the algorithms of the collectives that move parts between the caller's own buffers.
//
// Where every rank knows that the parts are long, they need no announcing, and go straight to their receivers.
#pragma once

#include <cstddef>

#include <rankmesh/collective/detail/algorithms/allgather.hpp>
#include <rankmesh/collective/detail/algorithms/alltoall.hpp>
#include <rankmesh/collective/detail/algorithms/gather.hpp>
#include <rankmesh/collective/detail/algorithms/scatter.hpp>

namespace rankmesh::detail {

inline Parts cut_input(Call& call, const Buffers& buffers) {
  return call.workspace().input.cut(buffers.in,
                                    PartSizes(buffers.in, call.size(), buffers.in_counts, buffers.element_size));
}

inline Sinks cut_output(Call& call, const Buffers& buffers) {
  return call.workspace().output.cut(buffers.out,
                                     PartSizes(buffers.out, call.size(), buffers.out_counts, buffers.element_size),
                                     {&call.group().context, call.entry().signature.type, buffers.element_size});
}

inline bool is_long_part(const Call& call, std::size_t size) noexcept {
  return call.window() != nullptr ? size >= least_sent_part : size > longest_bundled_part;
}

inline Task allgather_into_steps(Call& call, const Buffers& buffers) {
  const Sinks sinks = cut_output(call, buffers);
  sink_of(sinks, call.rank()).fill(buffers.in);
  if (call.window() != nullptr || buffers.out.size() <= longest_bundled_part * sinks.size()) {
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
