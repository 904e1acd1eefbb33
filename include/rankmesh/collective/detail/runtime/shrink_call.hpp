// Makes the communicator of the survivors from the seats that they have agreed on.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/runtime/agreement_call.hpp>
#include <rankmesh/collective/detail/window/area_pool.hpp>

namespace rankmesh::detail {

class ShrinkCall final : public AgreementCall {
 public:
  /// Gives a group that has its members its collectives.
  using Equip = void (*)(EngineGroup& group, AreaPool::Lease lease, std::span<const AreaId> areas);

  /// `child` has no members yet, and `lease` is for its window.
  ShrinkCall(EngineGroup& parent, EngineGroup& child, AreaPool::Lease lease, Equip equip)
      : AgreementCall(parent, {.all_say_yes = false,
                               .seats = {{parent.rank, child.context.id, std::bit_cast<std::uint64_t>(lease.id())}}}),
        child_(child),
        lease_(std::move(lease)),
        equip_(equip) {}

 private:
  void conclude_with(const Ballot& decision) override {
    std::vector<Member> members;
    std::vector<AreaId> areas;
    for (const Seat& seat : decision.seats) {
      members.push_back({group().world_rank(seat.rank), seat.context});
      areas.push_back(std::bit_cast<AreaId>(seat.area));
    }
    child_.set_members(std::move(members), group().placement);
    equip_(child_, std::move(lease_), areas);
  }

  EngineGroup& child_;
  AreaPool::Lease lease_;
  Equip equip_;
};

}  // namespace rankmesh::detail
