// What one rank sends and receives in each exchange of a halo, whatever the type of its cells.
#pragma once

#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <string>
#include <vector>

#include <rankmesh/wire/detail/layout.hpp>

namespace rankmesh::detail {

struct HaloPlan {
  /// The cells of one message.
  struct Cells {
    std::vector<Box> boxes;
    std::size_t count = 0;
    std::uint64_t shape = 0;  // a digest of the boxes' sizes, which travels in front of them
  };

  /// One rank may be the neighbour on several sides. It gets a single message.
  struct Neighbour {
    int rank = 0;
    Cells edges{};
    Cells ghosts{};
  };

  std::vector<Neighbour> neighbours;             // from the next rank on, so that not all send to the same one first
  Neighbour itself;                              // along periodic axes of one rank
  std::forward_list<std::vector<BoxAxis>> axes;  // of the boxes
  std::vector<std::size_t> size;                 // of this rank's part
  std::vector<std::size_t> extents;              // of a field, with its ghost cells
  std::uint64_t terms = 0;                       // `HaloTerms`, on which all ranks must agree
  std::string fault;                             // why this rank cannot fill its neighbours' halos, if it cannot
};

}  // namespace rankmesh::detail
