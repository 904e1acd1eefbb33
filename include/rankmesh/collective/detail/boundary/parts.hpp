// What a collective that has one value for each rank sends from, and receives into.
#pragma once

#include <cstddef>
#include <span>

#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

/// Both have one for each rank.
using Parts = std::span<const ConstBytes>;
using Sinks = std::span<Sink* const>;

inline ConstBytes part_of(Parts parts, int rank) noexcept {
  return parts[static_cast<std::size_t>(rank)];
}

inline Sink& sink_of(Sinks sinks, int rank) noexcept {
  return *sinks[static_cast<std::size_t>(rank)];
}

}  // namespace rankmesh::detail
