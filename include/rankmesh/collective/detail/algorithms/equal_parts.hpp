// The algorithms of allgather_into and alltoall_into, where every rank knows the size of every part.
#pragma once

#include <cstddef>

#include <rankmesh/collective/detail/algorithms/allgather.hpp>
#include <rankmesh/collective/detail/algorithms/alltoall.hpp>
#include <rankmesh/collective/detail/window/steps.hpp>

namespace rankmesh::detail {

/// A sink for each rank's part of `out`.
inline Sinks sinks_for_parts(Call& call, Bytes out) {
  Workspace& workspace = call.workspace();
  const auto ranks = static_cast<std::size_t>(call.size());
  const std::size_t part = out.size() / ranks;
  workspace.parts.resize(ranks);
  workspace.part_sinks.resize(ranks);
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    workspace.parts[rank].target = out.subspan(rank * part, part);
    workspace.part_sinks[rank] = &workspace.parts[rank];
  }
  return workspace.part_sinks;
}

/// Since every rank knows the size, long parts need no announcing.
inline Task allgather_equal_parts(Call& call, ConstBytes in, Bytes out) {
  const Sinks sinks = sinks_for_parts(call, out);
  if (std::byte* own = out.data() + static_cast<std::size_t>(call.rank()) * in.size(); own != in.data()) {
    copy_bytes(own, in);
  }
  const bool is_direct = in.size() > longest_gathered_part && !call.window() && !call.hosts();
  return is_direct ? allgather_directly(call, in, sinks) : allgather_steps(call, in, sinks);
}

inline Task alltoall_equal_parts(Call& call, ConstBytes in, Bytes out) {
  if (Window* window = call.window()) {
    return exchange_in_window(call, *window, in, out);
  }
  const Sinks sinks = sinks_for_parts(call, out);
  const Parts& parts = call.workspace().equal_parts = Parts(in, call.size());
  return parts[0].size() > longest_forwarded_part ? alltoall_directly(call, parts, sinks)
                                                  : alltoall_steps(call, parts, sinks);
}

inline void check_equal_parts(const Group& group, const Signature& signature, ConstBytes in, ConstBytes out,
                              std::size_t element_size) {
  const auto ranks = static_cast<std::size_t>(group.size);
  const bool gathers = signature.call == CallKind::allgather_into;
  if (const std::size_t needed = gathers ? ranks * in.size() : in.size(); out.size() != needed) {
    group.reject(name_of(signature.call),
                 concat("the output has ", out.size() / element_size, " elements, and needs ", needed / element_size),
                 out.size() < needed ? Errc::truncated : Errc::invalid_argument);
  }
  if (!gathers && signature.count % ranks != 0) {
    group.reject(name_of(signature.call), concat(signature.count, " elements do not divide among ", ranks, " ranks"));
  }
  const bool in_place = gathers && in.data() == out.data() + static_cast<std::size_t>(group.rank) * in.size();
  if (overlap(in, out) && !in_place) {
    group.reject(name_of(signature.call), "the input and the output overlap");
  }
}

}  // namespace rankmesh::detail
