// Chooses how a reduction runs: in the window, on two levels, by pieces or by doubling.
#pragma once

#include <algorithm>
#include <cstddef>

#include <rankmesh/collective/detail/algorithms/broadcast.hpp>
#include <rankmesh/collective/detail/algorithms/levels.hpp>
#include <rankmesh/collective/detail/algorithms/reduction.hpp>
#include <rankmesh/collective/detail/window/steps.hpp>

namespace rankmesh::detail {

/// One rank's state in a reduction.
class Reducer {
 public:
  Task run(Call& call) {
    const Signature& signature = call.entry().signature;
    const Goal goal{signature.call, signature.root};
    const std::optional<HostGroups>& islands = call.group().islands;
    const bool commutes =
        signature.reduction != ReductionKind::elementwise && signature.reduction != ReductionKind::whole_value;
    if (islands && goal.call != CallKind::scan && (islands->in_rank_order || commutes)) {
      return run_on_two_levels(call, *this, goal);
    }
    return run_in_team(call, goal);
  }

 protected:
  ~Reducer() = default;

  /// The result of one run is the input of the next.
  virtual Task run_in_team(Call& call, Goal goal) = 0;
  /// Gives the leader's result to its neighbours.
  virtual Task spread(Call& call, const Levels& levels) = 0;

 private:
  static Task run_on_two_levels(Call& call, Reducer& reducer, Goal goal) {
    const Levels levels(call, goal.root);
    const Goal on_island{CallKind::reduce, levels.enter_island()};
    co_await reducer.run_in_team(call, on_island);
    if (levels.is_leader()) {
      const Goal among_leaders{goal.call, levels.enter_leaders()};
      co_await reducer.run_in_team(call, among_leaders);
    }
    if (goal.call == CallKind::allreduce) {
      co_await reducer.spread(call, levels);
    }
  }
};

/// `in` and `out` are the same or apart; on ranks that get no result, `out` is scratch.
class ArrayReducer final : public Reducer {
 public:
  ArrayReducer(ConstBytes in, Bytes out, const Kernel& kernel) noexcept
      : in_(in), kernel_(kernel), accumulator_(out, kernel) {
    out_.target = out;
  }

 private:
  static constexpr std::size_t one_step_bytes = 16 * kibibyte;
  static constexpr std::size_t logarithmic_bytes = 64 * kibibyte;

  Task run_in_team(Call& call, Goal goal) override {
    const Bytes out = out_.target;
    const ConstBytes in = std::exchange(in_, out);
    const auto ranks = static_cast<std::size_t>(call.size());
    const bool wants_result = goal.call != CallKind::reduce || goal.root == call.rank();
    if (Window* window = call.group().window.get()) {
      if (in.size() <= Window::slot_bytes || in.size() * ranks <= one_step_bytes) {
        const int inputs = goal.call == CallKind::scan ? call.rank() + 1 : call.size();
        return reduce_short_in_window(call, *window, in, out, kernel_, wants_result ? inputs : 0);
      }
      if (goal.call != CallKind::scan && (kernel_.element_size + cache_line) * ranks <= Window::chunk_bytes) {
        return reduce_long_in_window(call, *window, in, wants_result ? out : Bytes(), kernel_);
      }
    }
    if (ranks > 1 && in.size() > std::max(logarithmic_bytes, ranks * kibibyte)) {
      return reduce_by_pieces(call, in, out, kernel_, goal);
    }
    if (in.data() != out.data()) {
      copy_bytes(out.data(), in);
    }
    return reduce_whole(call, accumulator_, goal);
  }

  Task spread(Call& call, const Levels& levels) override { return spread_over_island(call, levels, out_.target, out_); }

  ConstBytes in_;
  ExactSink out_;
  Kernel kernel_;
  ArrayAccumulator accumulator_;
};

inline Task spread_value(Call& call, const Levels& levels, Accumulator& value) {
  BufferSink& incoming = call.workspace().incoming;
  const ConstBytes bytes = levels.is_leader() ? value.bytes() : ConstBytes();
  co_await spread_over_island(call, levels, bytes, incoming);
  if (!levels.is_leader()) {
    value.replace(incoming.buffer.bytes());
  }
}

/// For values that must be decoded to be combined.
template <class T, class Operator>
class ValueReducer final : public Reducer {
 public:
  ValueReducer(T& value, Operator& op) noexcept : accumulator_(value, op) {}

 private:
  Task run_in_team(Call& call, Goal goal) override { return reduce_whole(call, accumulator_, goal); }
  Task spread(Call& call, const Levels& levels) override { return spread_value(call, levels, accumulator_); }

  ValueAccumulator<T, Operator> accumulator_;
};

}  // namespace rankmesh::detail
