// ProcessGrid: the ranks of a communicator, arranged along several axes.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <rankmesh/collective/split.hpp>
#include <rankmesh/mesh/communicator.hpp>
#include <rankmesh/pattern/detail/grid_shape.hpp>

namespace rankmesh {

template <std::size_t N>
struct ProcessGridOptions {
  std::array<int, N> shape{};      ///< ranks along each axis; zeros are chosen to be balanced
  std::array<bool, N> periodic{};  ///< whether each axis wraps around
};

/// One rank's box of a global array.
template <std::size_t N>
struct ProcessGridPart {
  std::array<std::size_t, N> begin;
  std::array<std::size_t, N> size;

  bool operator==(const ProcessGridPart&) const = default;
};

template <std::size_t N>
class Halo;

/// Ranks are in row-major order, so the last coordinate changes fastest. Only `line` communicates.
template <std::size_t N>
class ProcessGrid {
  static_assert(N > 0, "rankmesh: a ProcessGrid needs at least one axis.");

 public:
  explicit ProcessGrid(const Communicator& comm, const ProcessGridOptions<N>& options = {},
                       detail::Site site = detail::Site::current())
      : group_(detail::Access::group(comm)), shape_(options.shape), periodic_(options.periodic) {
    detail::complete_shape(shape_, *group_, site);
    int rest = group_->rank;
    for (std::size_t axis = N; axis-- > 0;) {
      coords_[axis] = rest % shape_[axis];
      rest /= shape_[axis];
    }
  }

  std::array<int, N> shape() const noexcept { return shape_; }
  /// This rank's place.
  std::array<int, N> coords() const noexcept { return coords_; }

  /// A coordinate wraps around on a periodic axis. Off the edge of any other, the result is `no_peer`.
  int rank_at(const std::array<int, N>& coords) const noexcept { return rank_from({}, coords); }
  /// The same, counted from this rank.
  int neighbour(const std::array<int, N>& offset) const noexcept { return rank_from(coords_, offset); }

  /// This rank's share of a global array. Along each axis, sizes differ by at most one, and the larger come first.
  ProcessGridPart<N> part(const std::array<std::size_t, N>& extents) const noexcept {
    ProcessGridPart<N> mine{};
    for (std::size_t axis = 0; axis < N; ++axis) {
      const auto parts = static_cast<std::size_t>(shape_[axis]);
      const auto place = static_cast<std::size_t>(coords_[axis]);
      const std::size_t larger_parts = extents[axis] % parts;
      mine.begin[axis] = place * (extents[axis] / parts) + std::min(place, larger_parts);
      mine.size[axis] = extents[axis] / parts + (place < larger_parts ? 1 : 0);
    }
    return mine;
  }

  /// A collective. It gives the ranks that differ from this one only along `axis`, each with that coordinate as rank.
  asio::awaitable<Communicator> line(int axis, detail::Site site = detail::Site::current()) const {
    if (axis < 0 || axis >= static_cast<int>(N)) {
      group_->reject_at(site, "ProcessGrid::line", detail::concat("there is no axis ", axis, "; the last is ", N - 1));
    }
    std::array<int, N> first = coords_;
    first[static_cast<std::size_t>(axis)] = 0;
    return detail::split_group<AnyTransport>({site}, group_, rank_at(first), 0);
  }

 private:
  friend class Halo<N>;

  int rank_from(const std::array<int, N>& origin, const std::array<int, N>& offset) const noexcept {
    int rank = 0;
    for (std::size_t axis = 0; axis < N; ++axis) {
      const int length = shape_[axis];
      const std::int64_t place = std::int64_t{origin[axis]} + offset[axis];
      if (!periodic_[axis] && (place < 0 || place >= length)) {
        return no_peer;
      }
      rank = rank * length + static_cast<int>((place % length + length) % length);
    }
    return rank;
  }

  detail::GroupPtr group_;
  std::array<int, N> shape_;
  std::array<bool, N> periodic_;
  std::array<int, N> coords_{};
};

}  // namespace rankmesh
