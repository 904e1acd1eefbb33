// Runs a reduction on two levels where its group spans hosts, and otherwise on one.
#pragma once

#include <rankmesh/collective/detail/algorithms/broadcast.hpp>
#include <rankmesh/collective/detail/algorithms/levels.hpp>
#include <rankmesh/collective/detail/algorithms/reduction_choice.hpp>

namespace rankmesh::detail {

inline Task reduce_array_on_two_levels(Call& call, ArrayReduction array, Goal goal) {
  co_await call.window_turn();
  const Levels levels(call, goal.root);
  const Bytes partial = levels.is_leader() ? place_for_result(call, array) : Bytes();
  const Goal on_host{CallKind::reduce, levels.enter_host()};
  const ArrayReduction to_leader{array.in, partial, array.kernel};
  co_await reduce_array_in_team(call, to_leader, on_host);
  if (levels.is_leader()) {
    const Goal among_leaders{goal.call, levels.enter_leaders()};
    const ArrayReduction across_hosts{partial, array.out, array.kernel};
    co_await reduce_array_in_team(call, across_hosts, among_leaders);
  }
  if (goal.call == CallKind::allreduce) {
    call.workspace().whole_output.target = array.out;
    co_await broadcast_in_team(call, array.out, call.workspace().whole_output, levels.enter_host());
  }
}

inline Task reduce_value_on_two_levels(Call& call, Accumulator& value, Goal goal) {
  co_await call.window_turn();
  const Levels levels(call, goal.root);
  co_await reduce_by_tree(call, value, levels.enter_host());
  if (levels.is_leader()) {
    const Goal among_leaders{goal.call, levels.enter_leaders()};
    co_await reduce_whole(call, value, among_leaders);
  }
  if (goal.call == CallKind::allreduce) {
    BufferSink& incoming = call.workspace().incoming;
    const ConstBytes result = levels.is_leader() ? value.bytes() : ConstBytes();
    co_await broadcast_in_team(call, result, incoming, levels.enter_host());
    if (!levels.is_leader()) {
      value.replace(incoming.buffer.bytes());
    }
  }
}

/// An exclusive scan is an inclusive one whose results then move up by one rank. That leaves rank 0 with none.
inline Task pass_result_up(Call& call, ConstBytes result, Sink& sink) {
  if (call.rank() + 1 < call.size()) {
    call.send(call.rank() + 1, result);
  }
  if (call.rank() > 0) {
    call.receive(call.rank() - 1, sink);
  }
  co_await call.messages();
}

inline Task scan_array_exclusively(Call& call, ArrayReduction array) {
  const ArrayReduction inclusive{array.in, call.workspace().partial.reset(array.in.size()), array.kernel};
  const Goal goal{CallKind::scan};
  co_await reduce_array_in_team(call, inclusive, goal);
  call.workspace().whole_output.target = array.out;
  co_await pass_result_up(call, inclusive.out, call.workspace().whole_output);
}

inline Task scan_value_exclusively(Call& call, Accumulator& value) {
  BufferSink& incoming = call.workspace().incoming;
  co_await scan_by_doubling(call, value);
  co_await pass_result_up(call, value.bytes(), incoming);
  if (call.rank() > 0) {
    value.replace(incoming.buffer.bytes());
  }
}

inline Goal goal_of(const Call& call) noexcept {
  const Signature& signature = call.entry().signature;
  return {signature.call == CallKind::exact_sum ? CallKind::allreduce : signature.call, signature.root};
}

/// Two levels combine host by host, which is rank order only if each host's ranks are consecutive.
inline bool reduces_on_two_levels(const Call& call, bool commutes) noexcept {
  const CallKind kind = goal_of(call).call;
  return call.hosts() && (kind == CallKind::allreduce || kind == CallKind::reduce) &&
         (call.hosts()->in_rank_order || commutes);
}

inline Task array_reduction_steps(Call& call, ArrayReduction array) {
  const Goal goal = goal_of(call);
  array.out = goal.gives_result_to(call.rank()) ? array.out : Bytes();
  if (goal.call == CallKind::exclusive_scan) {
    return scan_array_exclusively(call, array);
  }
  return array.kernel.works_in_pairs() && reduces_on_two_levels(call, array.kernel.commutes)
             ? reduce_array_on_two_levels(call, array, goal)
             : reduce_array_in_team(call, array, goal);
}

inline Task value_reduction_steps(Call& call, Accumulator& value) {
  if (goal_of(call).call == CallKind::exclusive_scan) {
    return scan_value_exclusively(call, value);
  }
  return reduces_on_two_levels(call, value.commutes()) ? reduce_value_on_two_levels(call, value, goal_of(call))
                                                       : reduce_whole(call, value, goal_of(call));
}

}  // namespace rankmesh::detail
