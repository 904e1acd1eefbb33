// Halo: fills the ghost cells around each rank's part of a grid with its neighbours' cells.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <ranges>
#include <span>
#include <utility>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/pattern/detail/halo_planner.hpp>
#include <rankmesh/pattern/process_grid.hpp>
#include <rankmesh/wire/detail/halo_terms.hpp>

namespace rankmesh {
namespace detail {

inline asio::awaitable<void> exchange_halo(Startable start, GroupPtr group, std::shared_ptr<const HaloPlan> plan,
                                           std::uint64_t type, Bytes field, std::size_t cell_size) {
  const std::string_view name = name_of(CallKind::halo_exchange);
  group->calls.note(name, start.site);
  if (!holds_exactly(plan->extents, field.size() / cell_size)) {
    group->reject(
        name, concat("the field has ", field.size() / cell_size, " cells, but a part of ", describe_extents(plan->size),
                     " and its ghost cells are ", describe_extents(plan->extents)));
  }
  const OperationPtr call = group->collectives->exchange_halo(
      {.type = type, .count = plan->terms, .call = CallKind::halo_exchange}, *plan, field, cell_size);
  co_await *call;
}

}  // namespace detail

struct HaloOptions {
  std::size_t width = 1;  ///< of the ghost cells on each side
  bool corners = false;   ///< whether cells come from diagonal neighbours too
};

/// Describes one rank's part of a grid. It holds no cells, so it serves any number of fields, also at once.
template <std::size_t N>
class Halo {
 public:
  /// `size` is that of this rank's part, without ghost cells. Nothing is communicated.
  Halo(const ProcessGrid<N>& grid, const std::array<std::size_t, N>& size, HaloOptions options = {},
       detail::Site site = detail::Site::current())
      : group_(grid.group_) {
    // So large a number is a negative one that has been converted.
    constexpr std::size_t widest = std::size_t{1} << 30;
    if (options.width > widest || std::ranges::max(size) > widest * widest) {
      group_->reject_at(site, "Halo",
                        detail::concat("no field has a part of ", detail::describe_extents(size),
                                       " and a halo of width ", options.width));
    }
    detail::HaloPlanner planner(size, options.width);
    std::array<int, N> direction;
    direction.fill(-1);
    do {
      const auto axes_crossed = N - static_cast<std::size_t>(std::ranges::count(direction, 0));
      if (options.width > 0 && (axes_crossed == 1 || (axes_crossed > 1 && options.corners))) {
        std::array<int, N> back;
        std::ranges::transform(direction, back.begin(), std::negate());
        planner.add(direction, grid.neighbour(direction), grid.neighbour(back));
      }
    } while (detail::next_direction(direction));
    const detail::HaloTerms terms{digest_of(grid), static_cast<std::uint32_t>(options.width), options.corners};
    plan_ = std::make_shared<detail::HaloPlan>(std::move(planner).finish(group_->rank, terms.as_count()));
  }

  /// A collective. `field` is row-major, with `size + 2 * width` cells along each axis. Ghost cells that have no
  /// neighbour are left as they are.
  template <detail::WritableSpan Field>
  asio::awaitable<void> exchange(Field&& field, detail::Site site = detail::Site::current()) const {
    using Cell = std::ranges::range_value_t<Field>;
    static_assert(detail::is_block<Cell, false>(),
                  "rankmesh: a halo's cells must be numbers, or arrays or plain structs of numbers.");
    if (group_ == nullptr) {
      detail::throw_not_connected();
    }
    return detail::exchange_halo({site}, group_, plan_, detail::encoded_fingerprint<Cell>,
                                 std::as_writable_bytes(detail::span_of(field)), sizeof(Cell));
  }

 private:
  static std::uint32_t digest_of(const ProcessGrid<N>& grid) noexcept {
    std::uint64_t digest = 0;
    for (std::size_t axis = 0; axis < N; ++axis) {
      digest = detail::mix_bits(digest, 2 * static_cast<std::uint64_t>(grid.shape_[axis]) + grid.periodic_[axis]);
    }
    return static_cast<std::uint32_t>(digest);
  }

  detail::GroupPtr group_;
  std::shared_ptr<const detail::HaloPlan> plan_;
};

}  // namespace rankmesh
