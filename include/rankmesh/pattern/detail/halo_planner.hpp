// Works out which boxes of a field go to which neighbour, and which come from it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/boundary/halo_plan.hpp>
#include <rankmesh/mesh/tag.hpp>
#include <rankmesh/wire/detail/extents.hpp>
#include <rankmesh/wire/detail/type_code.hpp>

namespace rankmesh::detail {

/// A direction has -1, 0 or 1 for each axis.
using Direction = std::span<const int>;

/// Steps through all directions, from the one that is -1 everywhere. False after the last.
inline bool next_direction(std::span<int> direction) noexcept {
  for (int& step : direction) {
    if (++step <= 1) {
      return true;
    }
    step = -1;
  }
  return false;
}

/// Both ends list a message's boxes by the direction in which they travel. So the two sides stay apart even where one
/// rank is the neighbour on both.
class HaloPlanner {
 public:
  HaloPlanner(Extents size, std::size_t width) : width_(width) {
    plan_.size.assign(size.begin(), size.end());
    for (const std::size_t length : size) {
      plan_.extents.push_back(length + 2 * width);
    }
  }

  /// Cells travel this way to rank `ahead`, and from rank `behind`. Either may be `no_peer`.
  void add(Direction direction, int ahead, int behind) {
    if (ahead != no_peer) {
      check_width(direction);
      add_box(neighbours_[ahead].edges, direction, false);
    }
    if (behind != no_peer) {
      add_box(neighbours_[behind].ghosts, direction, true);
    }
  }

  HaloPlan finish(int own_rank, std::uint64_t terms) && {
    for (auto& [rank, neighbour] : neighbours_) {
      neighbour.rank = rank;
      (rank == own_rank ? plan_.itself : plan_.neighbours.emplace_back()) = std::move(neighbour);
    }
    const auto is_later = [&](const HaloPlan::Neighbour& neighbour) { return neighbour.rank > own_rank; };
    std::ranges::rotate(plan_.neighbours, std::ranges::find_if(plan_.neighbours, is_later));
    plan_.terms = terms;
    return std::move(plan_);
  }

 private:
  void check_width(Direction direction) {
    for (std::size_t axis = 0; axis < direction.size(); ++axis) {
      if (direction[axis] != 0 && plan_.size[axis] < width_) {
        plan_.fault = concat("is ", describe_extents(plan_.size), ", and the halo of width ", width_,
                             " is wider than that along axis ", axis);
      }
    }
  }

  void add_box(HaloPlan::Cells& cells, Direction direction, bool is_ghost) {
    std::vector<std::size_t> begin(direction.size(), width_);
    std::vector<std::size_t> size = plan_.size;
    for (std::size_t axis = 0; axis < direction.size(); ++axis) {
      if (direction[axis] > 0) {
        begin[axis] = is_ghost ? 0 : size[axis];
      } else if (direction[axis] < 0) {
        begin[axis] = is_ghost ? size[axis] + width_ : width_;
      }
      size[axis] = direction[axis] != 0 ? width_ : size[axis];
      cells.shape = mix_bits(cells.shape, size[axis]);
    }
    std::vector<BoxAxis>& axes = plan_.axes.emplace_front(direction.size());
    const std::ptrdiff_t start = lay_out_box(plan_.extents, begin, size, axes);
    cells.count += cells.boxes.emplace_back(Box::of(start, axes)).size;
  }

  std::size_t width_;
  std::map<int, HaloPlan::Neighbour> neighbours_;
  HaloPlan plan_;
};

}  // namespace rankmesh::detail
