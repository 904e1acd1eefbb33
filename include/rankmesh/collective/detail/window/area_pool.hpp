// Lends the areas of this rank's window to its communicators.
//
// A rank may destroy a communicator while others have yet to read what it posted. So an area that is given back is lent
// again only once each of those has finished the last step, given up its own area, or died.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/window/area.hpp>
#include <rankmesh/mesh/detail/protocol/links.hpp>

namespace rankmesh::detail {

class AreaPool : public std::enable_shared_from_this<AreaPool> {
 public:
  /// Has an area until it is destroyed, if there was one to spare.
  class Lease {
   public:
    explicit Lease(AreaPool& pool, bool wanted = true) noexcept : pool_(&pool), id_(wanted ? pool.take() : AreaId()) {}
    Lease(Lease&& other) noexcept : pool_(other.pool_), id_(std::exchange(other.id_, {})) {}
    ~Lease() { give_back({}, 0); }

    AreaPool& pool() const noexcept { return *pool_; }
    AreaId id() const noexcept { return id_; }

    void give_back(std::vector<MemberArea> readers, std::uint64_t last_step) noexcept {
      if (id_.index != AreaId::none) {
        pool_->give_back(std::exchange(id_, {}), std::move(readers), last_step);
      }
    }

   private:
    AreaPool* pool_;
    AreaId id_;
  };

  explicit AreaPool(Links& links)
      : links_(links), uses_(links.transport().window(links.rank()).size() / window_bytes) {}

  AnyTransport& transport() const noexcept { return links_.transport(); }

  /// Nothing if that rank has no such area, or does not share it.
  std::optional<MemberArea> find(int world_rank, AreaId id) const {
    WindowArea* memory = area(world_rank, id.index);
    return memory != nullptr ? std::optional(MemberArea{memory, id.generation, world_rank}) : std::nullopt;
  }

 private:
  struct Use {
    bool is_lent = false;
    std::vector<MemberArea> readers;
    std::uint64_t last_step = 0;
  };

  WindowArea* area(int world_rank, std::size_t index) const {
    const Bytes memory = slice(transport().window(world_rank), index * window_bytes, window_bytes);
    return memory.size() == window_bytes ? reinterpret_cast<WindowArea*>(memory.data()) : nullptr;
  }

  bool is_free(const Use& use) const noexcept {
    return !use.is_lent && std::ranges::all_of(use.readers, [&](const MemberArea& reader) {
      return reader.memory->finished.load() >= use.last_step || reader.is_given_up() ||
             links_.ending_of(reader.world_rank) == Ending::vanished;
    });
  }

  /// The first that is free, so that the others take no memory until they are needed.
  AreaId take() noexcept {
    const auto use = std::ranges::find_if(uses_, [&](const Use& candidate) { return is_free(candidate); });
    if (use == uses_.end()) {
      return {};
    }
    const auto index = static_cast<std::uint32_t>(use - uses_.begin());
    WindowArea& own = *area(links_.rank(), index);
    const std::uint32_t generation = ++own.generation;
    own.finished.store(0);
    for (std::uint64_t step = 1; step <= std::min(use->last_step, WindowArea::slot_count); ++step) {
      own.slots[step % WindowArea::slot_count].step.store(0, std::memory_order_relaxed);
    }
    *use = {true, {}, 0};
    return {index, generation};
  }

  void give_back(AreaId id, std::vector<MemberArea> readers, std::uint64_t last_step) noexcept {
    area(links_.rank(), id.index)->generation.store(id.generation + 1);
    uses_[id.index] = {false, std::move(readers), last_step};
  }

  Links& links_;
  std::vector<Use> uses_;
};

}  // namespace rankmesh::detail
