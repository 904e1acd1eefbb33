// The engine's side of a group's collectives: gives each call the algorithm that suits it.
#pragma once

#include <cstddef>
#include <cstdint>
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
#include <rankmesh/collective/detail/algorithms/halo.hpp>
#include <rankmesh/collective/detail/algorithms/own_buffers.hpp>
#include <rankmesh/collective/detail/algorithms/reduction_levels.hpp>
#include <rankmesh/collective/detail/algorithms/scatter.hpp>
#include <rankmesh/collective/detail/algorithms/sparse_alltoall.hpp>
#include <rankmesh/collective/detail/algorithms/split.hpp>
#include <rankmesh/collective/detail/arithmetic/engine_arithmetic.hpp>
#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/collective/detail/dispatch/flush_operation.hpp>
#include <rankmesh/collective/detail/dispatch/termination.hpp>
#include <rankmesh/collective/detail/runtime/buffer_checks.hpp>
#include <rankmesh/collective/detail/runtime/call_starter.hpp>
#include <rankmesh/collective/detail/runtime/shrink_call.hpp>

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

  OperationPtr barrier() override {
    const Signature signature{.call = CallKind::barrier};
    if (starter_.whole_window() == nullptr) {
      return starter_.begin(signature, barrier_steps);
    }
    const CopyStep step{plan_for(Sharing::among(size()), rank(), 0)};
    return starter_.begin_with(step, signature, finish_one_step<CopyStep>, step);
  }

  OperationPtr broadcast(const Signature& signature, ConstBytes bytes, Sink& sink) override {
    Sink* const only_sink = &sink;
    const ShareStep step{plan_for(Sharing::from(signature.root), rank(), bytes.size()), bytes, Sinks(&only_sink, 1)};
    return starter_.begin_if_short(step, signature, broadcast_steps, bytes, sink, signature.root);
  }

  OperationPtr reduce(const Signature& signature, ConstBytes in, Bytes out, const Kernel& kernel) override {
    const ArrayReduction array{in, out, kernel};
    if (const Window* window = starter_.whole_window()) {
      if (const std::optional<FoldStep> step = fold_step(*window, array, {signature.call, signature.root})) {
        return starter_.begin_with(*step, signature, finish_one_step<FoldStep>, *step);
      }
    }
    return starter_.begin(signature, array_reduction_steps, array);
  }

  OperationPtr reduce(const Signature& signature, Accumulator& value) override {
    return starter_.begin(signature, value_reduction_steps, value);
  }

  OperationPtr gather(const Signature& signature, ConstBytes mine, Sinks sinks) override {
    const ShareStep step{plan_for(Sharing::towards(signature.root, size()), rank(), mine.size()), mine, sinks};
    return starter_.begin_if_short(step, signature, gather_steps, mine, sinks, signature.root);
  }

  OperationPtr allgather(const Signature& signature, ConstBytes mine, Sinks sinks) override {
    const ShareStep step{plan_for(Sharing::among(size()), rank(), mine.size()), mine, sinks};
    return starter_.begin_if_short(step, signature, allgather_steps, mine, sinks);
  }

  OperationPtr scatter(const Signature& signature, Parts parts, Sink& sink) override {
    Sink* const only_sink = &sink;
    return starter_.begin_dealing(Sharing::from(signature.root), parts, Sinks(&only_sink, 1), signature, scatter_steps,
                                  parts, sink, signature.root);
  }

  OperationPtr alltoall(const Signature& signature, Parts parts, Sinks sinks) override {
    return starter_.begin_dealing(Sharing::among(size()), parts, sinks, signature, alltoall_steps, parts, sinks);
  }

  OperationPtr reduce_scatter(const Signature& signature, Parts parts, Sinks sinks, Combiner& combiner) override {
    return starter_.begin(signature, reduce_scatter_steps, parts, sinks, combiner);
  }

  OperationPtr exchange_halo(const Signature& signature, const HaloPlan& plan, Bytes field,
                             std::size_t cell_size) override {
    return starter_.begin(signature, halo_steps, plan, field, cell_size);
  }

  OperationPtr move_into(const Signature& signature, const Buffers& buffers) override {
    BufferChecks(resources_.group, signature, buffers).run();
    if (const Window* window = starter_.whole_window()) {
      if (const std::optional<CopyStep> step = copy_step(*window, signature, buffers)) {
        return starter_.begin_with(*step, signature, finish_one_step<CopyStep>, *step);
      }
      if (buffers.counts != nullptr) {
        return move_unequal_parts(signature, buffers);
      }
    }
    return starter_.begin(signature, move_into_steps, buffers);
  }

  OperationPtr reduce_into(const Signature& signature, const Buffers& buffers, const Kernel& kernel) override {
    BufferChecks(resources_.group, signature, buffers).run();
    return reduce(signature, buffers.in, buffers.out, kernel);
  }

  OperationPtr split(int color, int key, GroupPtr& child) override {
    child = resources_.group.open_child();
    return starter_.begin({.type = fingerprint<SplitChoice>, .call = CallKind::split}, form_group, color, key,
                          EngineGroup::of(*child));
  }

  OperationPtr agree(bool flag, bool& result) override {
    EngineGroup& group = resources_.group;
    group.check_recoverable("agree", group.calls.latest_site());
    return std::make_unique<AgreeCall>(group, flag, result);
  }

  [[gnu::cold]] OperationPtr shrink(GroupPtr& child) override {
    EngineGroup& group = resources_.group;
    group.check_recoverable("shrink", group.calls.latest_site());
    group.revoke_for_all(false);
    child = group.open_child();
    return std::make_unique<ShrinkCall>(group, EngineGroup::of(*child), lease_area(group), attach_to);
  }

  OperationPtr sparse_alltoall(std::uint64_t type, SparseParts parts, SparseSinks& receiver) override {
    return starter_.begin({.type = type, .call = CallKind::sparse_alltoall}, sparse_alltoall_steps, parts, receiver);
  }

  std::shared_ptr<Dispatch> open_dispatch(GroupPtr group, std::uint64_t type, std::unique_ptr<BatchHandler> handler,
                                          Site site) override {
    return std::make_shared<EngineDispatch>(std::move(group), type, std::move(handler), site);
  }

  OperationPtr flush(Dispatch& dispatch) override {
    return std::make_unique<FlushOperation>(EngineDispatch::of(dispatch));
  }

  OperationPtr finish(Dispatch& dispatch) override {
    EngineDispatch& own = EngineDispatch::of(dispatch);
    own.begin(EngineDispatch::Activity::finishing, name_of(CallKind::dispatcher_finish));
    return starter_.begin(own.signature(), termination_steps, own);
  }

  const Arithmetic& arithmetic() const noexcept override { return engine_arithmetic; }

  [[gnu::cold]] Error in_latest_context(const Error& error) const override {
    CollectiveLog& log = resources_.group.context.collective_log;
    const std::string_view call = name_of(log.find(log.latest_number())->call);
    return {error.code(),
            with_site(concat("rank ", resources_.group.own_world_rank, ": ", call, " #", log.latest_number(), ": ",
                             error.what()),
                      resources_.group.calls.latest_site()),
            error.peer()};
  }

  bool have_failed() const noexcept override { return resources_.group.context.collective_log.failure() != nullptr; }

  [[gnu::cold]] void cancel_all(std::string_view reason) override {
    EngineGroup& group = resources_.group;
    const int rank = group.own_world_rank;
    const FailurePtr cause = make_failure(Errc::cancelled, rank, concat("rank ", rank, " ", reason));
    group.engine.protocol().contexts().fail_collectives(group.context, 1, cause);
  }

 private:
  int rank() const noexcept { return resources_.group.rank; }
  int size() const noexcept { return resources_.group.size; }

  /// In the whole window.
  [[gnu::noinline]] OperationPtr move_unequal_parts(const Signature& signature, const Buffers& buffers) {
    const Sharing sharing = Sharing::among(size());
    const Sinks sinks = output_.cut(buffers, resources_.group.context, signature.type);
    if (signature.call == CallKind::alltoall_with_counts) {
      return starter_.begin_dealing(sharing, input_.cut(buffers, size()), sinks, signature, move_into_steps, buffers);
    }
    const ShareStep step{plan_for(sharing, rank(), buffers.in.size()), buffers.in, sinks, true};
    return starter_.begin_if_short(step, signature, move_into_steps, buffers);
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
  CallStarter starter_{resources_};
  // For a step that is tried at once, and so has no workspace.
  InputPartition input_;
  OutputPartition output_;
};

}  // namespace rankmesh::detail
