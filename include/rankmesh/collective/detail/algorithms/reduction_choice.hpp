// Chooses how a reduction runs: in the window, on two levels, by pieces or by doubling.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include <rankmesh/collective/detail/algorithms/broadcast.hpp>
#include <rankmesh/collective/detail/algorithms/levels.hpp>
#include <rankmesh/collective/detail/algorithms/reduction.hpp>
#include <rankmesh/collective/detail/window/steps.hpp>

namespace rankmesh::detail {

inline Task reduce_array_in_team(Call& call, Reduction& reduction, Goal goal) {
  constexpr std::size_t one_step_bytes = 16 * kibibyte;
  constexpr std::size_t logarithmic_bytes = 64 * kibibyte;
  const Kernel& kernel = reduction.array->kernel();
  const Bytes out = reduction.out.target;
  const ConstBytes in = std::exchange(reduction.in, out);
  const auto ranks = static_cast<std::size_t>(call.size());
  const bool wants_result = goal.call != CallKind::reduce || goal.root == call.rank();
  if (Window* window = call.window()) {
    if (in.size() <= Window::slot_bytes || in.size() * ranks <= one_step_bytes) {
      const int inputs = goal.call == CallKind::scan ? call.rank() + 1 : call.size();
      return reduce_short_in_window(call, *window, in, out, kernel, wants_result ? inputs : 0);
    }
    if (goal.call != CallKind::scan && (kernel.element_size + cache_line) * ranks <= Window::chunk_bytes) {
      return reduce_long_in_window(call, *window, in, wants_result ? out : Bytes(), kernel);
    }
  }
  if (ranks > 1 && in.size() > std::max(logarithmic_bytes, ranks * kibibyte)) {
    return reduce_by_pieces(call, in, out, kernel, goal);
  }
  if (in.data() != out.data()) {
    copy_bytes(out.data(), in);
  }
  return reduce_whole(call, *reduction.value, goal);
}

/// The result of one run is the input of the next.
inline Task reduce_in_team(Call& call, Reduction& reduction, Goal goal) {
  return reduction.array ? reduce_array_in_team(call, reduction, goal) : reduce_whole(call, *reduction.value, goal);
}

inline Task reduce_on_two_levels(Call& call, Reduction& reduction, Goal goal) {
  const Levels levels(call, goal.root);
  const Goal on_host{CallKind::reduce, levels.enter_host()};
  co_await reduce_in_team(call, reduction, on_host);
  if (levels.is_leader()) {
    const Goal among_leaders{goal.call, levels.enter_leaders()};
    co_await reduce_in_team(call, reduction, among_leaders);
  }
  if (goal.call != CallKind::allreduce) {
    co_return;
  }
  BufferSink& incoming = call.workspace().incoming;
  const ConstBytes result = levels.is_leader() ? reduction.value->bytes() : ConstBytes();
  Sink& sink = reduction.array ? static_cast<Sink&>(reduction.out) : incoming;
  co_await spread_over_host(call, levels, result, sink);
  if (!levels.is_leader() && !reduction.array) {
    reduction.value->replace(incoming.buffer.bytes());
  }
}

inline Task reduction_steps(Call& call, Reduction& reduction) {
  const Signature& signature = call.entry().signature;
  const Goal goal{signature.call, signature.root};
  const bool commutes =
      signature.reduction != ReductionKind::elementwise && signature.reduction != ReductionKind::whole_value;
  if (call.hosts() && goal.call != CallKind::scan && (call.hosts()->in_rank_order || commutes)) {
    return reduce_on_two_levels(call, reduction, goal);
  }
  return reduce_in_team(call, reduction, goal);
}

}  // namespace rankmesh::detail
