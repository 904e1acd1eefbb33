// The 26 borders of a rank's cube, which are 6 faces, 12 edges and 8 corners, and the buffers for their messages.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "stencil_field.hpp"
#include "stencil_torus.hpp"

namespace stencil {

/// One peer may lie beyond several borders, so a message's tag is the direction in which it travels.
struct Border {
  Border(const Torus& torus, const Triple& direction)
      : peer(torus.neighbour(direction)),
        outgoing_tag(tag_of(direction)),
        incoming_tag(tag_of({-direction[0], -direction[1], -direction[2]})),
        outermost(layer(direction, 0)),
        ghosts(layer(direction, 1)),
        outgoing(outermost.size()),
        incoming(ghosts.size()) {}

  static int tag_of(const Triple& direction) {
    return 9 * (direction[0] + 1) + 3 * (direction[1] + 1) + (direction[2] + 1);
  }

  /// The cells that lie so many steps beyond the rank's last ones in that direction.
  static Box layer(const Triple& direction, int beyond) {
    Box box = own_cells;
    for (std::size_t axis = 0; axis < axes; ++axis) {
      if (direction[axis] != 0) {
        box.begin[axis] = direction[axis] < 0 ? -beyond : side - 1 + beyond;
        box.end[axis] = box.begin[axis] + 1;
      }
    }
    return box;
  }

  int peer;
  int outgoing_tag;
  int incoming_tag;
  Box outermost;
  Box ghosts;
  std::vector<double> outgoing;
  std::vector<double> incoming;
};

inline std::vector<Border> borders_of(const Torus& torus) {
  constexpr Box directions{{-1, -1, -1}, {2, 2, 2}};
  std::vector<Border> borders;
  directions.for_each([&](const Triple& direction) {
    if (direction != Triple{}) {
      borders.emplace_back(torus, direction);
    }
  });
  return borders;
}

[[gnu::noinline]] inline void pack(const Field& field, std::span<Border> borders) {
  for (Border& border : borders) {
    auto next = border.outgoing.begin();
    border.outermost.for_each([&](const Triple& cell) { *next++ = field[cell]; });
  }
}

[[gnu::noinline]] inline void unpack(std::span<const Border> borders, Field& field) {
  for (const Border& border : borders) {
    auto next = border.incoming.begin();
    border.ghosts.for_each([&](const Triple& cell) { field[cell] = *next++; });
  }
}

}  // namespace stencil
