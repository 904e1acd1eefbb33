// Chooses how a reduction runs: in the window, on two levels, in pieces or whole.
#pragma once

#include <algorithm>
#include <cstddef>

#include <rankmesh/collective/detail/algorithms/array_reduction.hpp>
#include <rankmesh/collective/detail/algorithms/broadcast.hpp>
#include <rankmesh/collective/detail/algorithms/levels.hpp>
#include <rankmesh/collective/detail/window/reductions.hpp>

namespace rankmesh::detail {

class ArrayAccumulator final : public Accumulator {
 public:
  ArrayAccumulator(Bytes array, const Kernel& kernel) noexcept : array_(array), kernel_(kernel) {}

  ConstBytes bytes() override { return array_; }

  void absorb(ConstBytes other, bool other_is_left) override {
    check_size(other);
    kernel_(array_, other_is_left ? other.data() : array_.data(), other_is_left ? array_.data() : other.data());
  }

  void replace(ConstBytes other) override {
    check_size(other);
    copy_bytes(array_.data(), other);
  }

 private:
  void check_size(ConstBytes other) const {
    if (other.size() != array_.size()) {
      throw Error(Errc::mismatch, concat(other.size(), " bytes came where ", array_.size(), " were expected"));
    }
  }

  Bytes array_;
  Kernel kernel_;
};

inline Bytes place_for_result(Call& call, const ArrayReduction& array) {
  return array.out.empty() ? call.workspace().partial.reset(array.in.size()) : array.out;
}

inline Task reduce_array_whole(Call& call, ArrayReduction array, Goal goal) {
  ArrayAccumulator value(place_for_result(call, array), array.kernel);
  if (value.bytes().data() != array.in.data()) {
    value.replace(array.in);
  }
  co_await reduce_whole(call, value, goal);
}

inline Task reduce_array_in_pieces(Call& call, const ArrayReduction& array, Goal goal) {
  return goal.call == CallKind::scan ? scan_along_chain(call, array) : reduce_by_pieces(call, array, goal);
}

inline Task reduce_array_in_window(Call& call, Window& window, const ArrayReduction& array, Goal goal) {
  constexpr std::size_t one_step_bytes = 16 * kibibyte;
  const auto ranks = static_cast<std::size_t>(call.size());
  if (array.in.size() <= Window::slot_bytes || array.in.size() * ranks <= one_step_bytes) {
    const int inputs = goal.call == CallKind::scan         ? call.rank() + 1
                       : goal.gives_result_to(call.rank()) ? call.size()
                                                           : 0;
    return reduce_short_in_window(call, window, array.in, array.out, array.kernel, inputs);
  }
  if (goal.call != CallKind::scan && (array.kernel.element_size + cache_line) * ranks <= Window::chunk_bytes) {
    return reduce_long_in_window(call, window, array.in, array.out, array.kernel);
  }
  return reduce_array_in_pieces(call, array, goal);
}

/// Whether a communicator gets a window can depend on timing, and the bits of a result must not. So ranks that share
/// memory always combine from left to right, even in a short array without a window.
inline Task reduce_array_in_team(Call& call, const ArrayReduction& array, Goal goal) {
  if (Window* window = call.window()) {
    return reduce_array_in_window(call, *window, array, goal);
  }
  const auto ranks = static_cast<std::size_t>(call.size());
  const std::size_t longest_whole = call.shares_memory() ? 0 : std::max(64 * kibibyte, ranks * kibibyte);
  return ranks > 1 && array.in.size() > longest_whole ? reduce_array_in_pieces(call, array, goal)
                                                      : reduce_array_whole(call, array, goal);
}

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

inline Goal goal_of(const Call& call) noexcept {
  return {call.entry().signature.call, call.entry().signature.root};
}

inline bool reduces_on_two_levels(const Call& call) noexcept {
  const Signature& signature = call.entry().signature;
  const bool commutes =
      signature.reduction != ReductionKind::elementwise && signature.reduction != ReductionKind::whole_value;
  return call.hosts() && signature.call != CallKind::scan && (call.hosts()->in_rank_order || commutes);
}

inline Task array_reduction_steps(Call& call, ArrayReduction array) {
  const Goal goal = goal_of(call);
  if (goal.call == CallKind::reduce_scatter_into) {
    return call.size() > 1 ? reduce_scatter_by_pieces(call, array) : reduce_array_whole(call, array, goal);
  }
  array.out = goal.gives_result_to(call.rank()) ? array.out : Bytes();
  return reduces_on_two_levels(call) ? reduce_array_on_two_levels(call, array, goal)
                                     : reduce_array_in_team(call, array, goal);
}

inline Task value_reduction_steps(Call& call, Accumulator& value) {
  return reduces_on_two_levels(call) ? reduce_value_on_two_levels(call, value, goal_of(call))
                                     : reduce_whole(call, value, goal_of(call));
}

}  // namespace rankmesh::detail
