// The engine's side of a group's collectives: gives each call the algorithm that suits it.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include <rankmesh/collective/detail/algorithms/allgather.hpp>
#include <rankmesh/collective/detail/algorithms/alltoall.hpp>
#include <rankmesh/collective/detail/algorithms/barrier.hpp>
#include <rankmesh/collective/detail/algorithms/broadcast.hpp>
#include <rankmesh/collective/detail/algorithms/equal_parts.hpp>
#include <rankmesh/collective/detail/algorithms/gather.hpp>
#include <rankmesh/collective/detail/algorithms/reduction_choice.hpp>
#include <rankmesh/collective/detail/algorithms/scatter.hpp>
#include <rankmesh/collective/detail/algorithms/split.hpp>
#include <rankmesh/collective/detail/boundary/collectives.hpp>

namespace rankmesh::detail {

class EngineCollectives final : public Collectives {
 public:
  /// To be called whenever a group has got its members. The window is null unless they all share it.
  [[gnu::noinline]] static void attach_to(EngineGroup& group, std::unique_ptr<Window> window = nullptr) {
    group.collectives = std::make_shared<EngineCollectives>(group, std::move(window));
  }

  EngineCollectives(EngineGroup& group, std::unique_ptr<Window> window) : resources_{group, {}, std::move(window)} {
    if (group.placement != nullptr) {
      resources_.hosts = HostGroups::of(group.context.members, group.rank, *group.placement);
    }
  }

  OperationPtr barrier() override { return begin({.call = CallKind::barrier}, barrier_steps); }

  OperationPtr broadcast(const Signature& signature, ConstBytes bytes, Sink& sink) override {
    return begin(signature, broadcast_steps, bytes, sink, signature.root);
  }

  OperationPtr reduce(const Signature& signature, ConstBytes in, Bytes out, const Kernel& kernel) override {
    return begin(signature, [&](Call& call) {
      Reduction& reduction = call.workspace().reduction;
      reduction.value = &reduction.array.emplace(out, kernel);
      reduction.in = in;
      reduction.out.target = out;
      return reduction_steps(call, reduction);
    });
  }

  OperationPtr reduce(const Signature& signature, Accumulator& value) override {
    return begin(signature, [&](Call& call) {
      Reduction& reduction = call.workspace().reduction;
      reduction.value = &value;
      reduction.array.reset();
      return reduction_steps(call, reduction);
    });
  }

  OperationPtr gather(const Signature& signature, ConstBytes mine, Sinks sinks) override {
    return begin(signature, gather_by_tree, mine, sinks, signature.root);
  }

  OperationPtr allgather(const Signature& signature, ConstBytes mine, Sinks sinks) override {
    return begin(signature, allgather_steps, mine, sinks);
  }

  OperationPtr scatter(const Signature& signature, const Parts& parts, Sink& sink) override {
    return begin(signature, scatter_by_tree, parts, sink, signature.root);
  }

  OperationPtr alltoall(const Signature& signature, const Parts& parts, Sinks sinks) override {
    return begin(signature, alltoall_steps, parts, sinks);
  }

  OperationPtr reduce_scatter(const Signature& signature, const Parts& parts, Sinks sinks,
                              Combiner& combiner) override {
    return begin(signature, reduce_scatter_steps, parts, sinks, combiner);
  }

  OperationPtr move_equal_parts(const Signature& signature, ConstBytes in, Bytes out,
                                std::size_t element_size) override {
    check_equal_parts(resources_.group, signature, in, out, element_size);
    return begin(signature, signature.call == CallKind::allgather_into ? allgather_equal_parts : alltoall_equal_parts,
                 in, out);
  }

  OperationPtr split(int color, int key, GroupPtr& child) override {
    child = resources_.group.open_child();
    return begin({.type = fingerprint<SplitChoice>, .call = CallKind::split}, form_group, color, key,
                 EngineGroup::of(*child));
  }

  bool have_failed() const noexcept override { return resources_.group.context.collective_log.failure() != nullptr; }

  [[gnu::cold]] void cancel_all(std::string_view reason) override {
    EngineGroup& group = resources_.group;
    const int rank = group.own_world_rank;
    const FailurePtr cause = make_failure(Errc::cancelled, rank, concat("rank ", rank, " ", reason));
    group.engine.protocol().contexts().fail_collectives(group.context, 1, cause);
  }

 private:
  template <class... Arguments, std::invocable<Call&, Arguments&...> Steps>
  OperationPtr begin(const Signature& signature, Steps steps, Arguments&&... arguments) {
    auto call = std::make_unique<Call>(resources_, signature);
    call->run(steps(*call, arguments...));
    return call;
  }

  static Task form_group(Call& call, int color, int key, EngineGroup& child) {
    co_await split_steps(call, color, key, child);
    attach_to(child);
  }

  CollectiveResources resources_;
};

}  // namespace rankmesh::detail
