// The engine's side of a group's collectives: gives each call the algorithm that suits it.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/algorithms/allgather.hpp>
#include <rankmesh/collective/detail/algorithms/alltoall.hpp>
#include <rankmesh/collective/detail/algorithms/barrier.hpp>
#include <rankmesh/collective/detail/algorithms/broadcast.hpp>
#include <rankmesh/collective/detail/algorithms/gather.hpp>
#include <rankmesh/collective/detail/algorithms/own_buffers.hpp>
#include <rankmesh/collective/detail/algorithms/reduction_choice.hpp>
#include <rankmesh/collective/detail/algorithms/scatter.hpp>
#include <rankmesh/collective/detail/algorithms/split.hpp>
#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/collective/detail/runtime/buffer_checks.hpp>

namespace rankmesh::detail {

class EngineCollectives final : public Collectives {
 public:
  /// To be called whenever a group has got its members. `areas` says which area each of them has leased for it.
  [[gnu::noinline]] static void attach_to(EngineGroup& group, AreaPool::Lease lease, std::span<const AreaId> areas) {
    group.collectives = std::make_shared<EngineCollectives>(group, std::move(lease), areas);
  }

  EngineCollectives(EngineGroup& group, AreaPool::Lease lease, std::span<const AreaId> areas)
      : areas_(lease.pool().shared_from_this()), resources_(group, std::move(lease), areas) {}

  /// Every group's collectives are these.
  static const EngineCollectives& of(const Group& group) noexcept {
    return static_cast<const EngineCollectives&>(*group.collectives);
  }

  /// An area for a group that is about to be made of some members of this one.
  static AreaPool::Lease lease_area(const Group& parent) noexcept { return AreaPool::Lease(*of(parent).areas_); }

  bool has_window() const noexcept { return resources_.window != nullptr; }

  OperationPtr barrier() override { return begin({.call = CallKind::barrier}, barrier_steps); }

  OperationPtr broadcast(const Signature& signature, ConstBytes bytes, Sink& sink) override {
    return begin(signature, broadcast_steps, bytes, sink, signature.root);
  }

  OperationPtr reduce(const Signature& signature, ConstBytes in, Bytes out, const Kernel& kernel) override {
    return begin(signature, array_reduction_steps, ArrayReduction{in, out, kernel});
  }

  OperationPtr reduce(const Signature& signature, Accumulator& value) override {
    return begin(signature, value_reduction_steps, value);
  }

  OperationPtr gather(const Signature& signature, ConstBytes mine, Sinks sinks) override {
    return begin(signature, gather_steps, mine, sinks, signature.root);
  }

  OperationPtr allgather(const Signature& signature, ConstBytes mine, Sinks sinks) override {
    return begin(signature, allgather_steps, mine, sinks);
  }

  OperationPtr scatter(const Signature& signature, Parts parts, Sink& sink) override {
    return begin(signature, scatter_steps, parts, sink, signature.root);
  }

  OperationPtr alltoall(const Signature& signature, Parts parts, Sinks sinks) override {
    return begin(signature, alltoall_steps, parts, sinks);
  }

  OperationPtr reduce_scatter(const Signature& signature, Parts parts, Sinks sinks, Combiner& combiner) override {
    return begin(signature, reduce_scatter_steps, parts, sinks, combiner);
  }

  OperationPtr move_into(const Signature& signature, const Buffers& buffers) override {
    BufferChecks(resources_.group, signature, buffers).run();
    return begin(signature, move_into_steps, buffers);
  }

  OperationPtr reduce_into(const Signature& signature, const Buffers& buffers, const Kernel& kernel) override {
    BufferChecks(resources_.group, signature, buffers).run();
    return reduce(signature, buffers.in, buffers.out, kernel);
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
    AreaPool::Lease lease = lease_area(call.group());
    const SplitChoice mine{color, key, call.rank(), {child.own_world_rank, child.context.id}, lease.id()};
    co_await exchange_choices(call, mine);
    std::vector<Member> members;
    std::vector<AreaId> areas;
    for (const SplitChoice& choice : choices_of(color, call.workspace().split_choices.bytes())) {
      members.push_back(choice.member);
      areas.push_back(choice.area);
    }
    child.set_members(std::move(members), call.group().placement);
    attach_to(child, std::move(lease), areas);
  }

  std::shared_ptr<AreaPool> areas_;
  CollectiveResources resources_;
};

}  // namespace rankmesh::detail
