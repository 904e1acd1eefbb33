// The two messages that a halo exchange has with one neighbour.
#pragma once

#include <cstddef>
#include <cstdint>

#include <rankmesh/collective/detail/boundary/halo_plan.hpp>
#include <rankmesh/wire/detail/extents.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

/// As a sink, it takes the ghost cells. It must not move between `aim` and the end of the exchange.
class HaloMessages final : public Sink {
 public:
  struct WorldRanks {
    int own;
    int neighbour;
  };

  void aim(const HaloPlan& plan, const HaloPlan::Neighbour& neighbour, WorldRanks ranks, Bytes field,
           std::size_t cell_size) noexcept {
    const auto lay_out = [&](const HaloPlan::Cells& cells, std::uint64_t& shape) {
      return Layout{field.data(), cell_size, cells.boxes, sizeof(shape) + cells.count * cell_size,
                    writable_bytes_of(shape)};
    };
    plan_ = &plan;
    ranks_ = ranks;
    sent_shape_ = neighbour.edges.shape;
    expected_shape_ = neighbour.ghosts.shape;
    edges_ = lay_out(neighbour.edges, sent_shape_);
    ghosts_ = lay_out(neighbour.ghosts, received_shape_);
    layout = &ghosts_;
  }

  Body edges() const noexcept { return Body(edges_); }

  Bytes prepare(std::size_t size) override {
    if (size != ghosts_.size) {
      refuse(concat("it has sent ", cells_in(size), " cells for ", cells_in(ghosts_.size), " ghost cells"));
    }
    return {};
  }

  /// To be called once the ghost cells have come.
  void check_shape() const {
    if (received_shape_ != expected_shape_) {
      refuse("it has sent the right number of cells, in another shape");
    }
  }

 private:
  std::size_t cells_in(std::size_t size) const noexcept {
    return (size - ghosts_.prefix.size()) / ghosts_.element_size;
  }

  [[noreturn, gnu::cold]] void refuse(const std::string& how) const {
    throw Error(Errc::mismatch,
                concat("the part of rank ", ranks_.neighbour, " does not fit that of rank ", ranks_.own, ", which is ",
                       describe_extents(plan_->size), ": ", how),
                ranks_.neighbour);
  }

  const HaloPlan* plan_ = nullptr;
  WorldRanks ranks_{};
  Layout edges_;
  Layout ghosts_;
  std::uint64_t sent_shape_ = 0;
  std::uint64_t received_shape_ = 0;
  std::uint64_t expected_shape_ = 0;
};

}  // namespace rankmesh::detail
