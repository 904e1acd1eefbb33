// A word of shared memory in which a worker shows which task it is in. If it dies in a batch, the root reads there
// which task is to blame.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include <rankmesh/collective/detail/engine_collectives.hpp>

namespace rankmesh::detail {

/// The word is the step counter of an area that no communicator has. It is one more than the index of the task that
/// was begun last, or 0.
class TaskMark {
 public:
  explicit TaskMark(const Group& farm_group)
      : lease_(EngineCollectives::lease_area(farm_group)), area_(lease_.pool().find(farm_group.own_world_rank, id())) {}

  AreaId id() const noexcept { return lease_.id(); }

  void begin(std::uint64_t task) const noexcept {
    if (area_) {
      area_->memory->finished.store(task + 1, std::memory_order_relaxed);
    }
  }

  /// Nothing if that rank has no mark, or shares no memory with this one.
  static std::optional<std::uint64_t> read(const Group& farm_group, int rank, AreaId id) {
    const std::optional<MemberArea> area =
        EngineCollectives::lease_area(farm_group).pool().find(farm_group.world_rank(rank), id);
    return area ? std::optional(area->memory->finished.load()) : std::nullopt;
  }

 private:
  AreaPool::Lease lease_;
  std::optional<MemberArea> area_;
};

}  // namespace rankmesh::detail
