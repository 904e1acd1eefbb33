// The start of a rank's part of the shared segment.
#pragma once

#include <atomic>
#include <cstdint>

namespace rankmesh::detail {

/// What a rank tells its neighbours about itself.
struct ShmFlags {
  std::atomic<std::uint32_t> about_to_sleep;
  std::atomic<std::uint32_t> closed;
};

}  // namespace rankmesh::detail
