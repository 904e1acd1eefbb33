// The shared memory in which one rank posts for the collectives of one communicator.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include <rankmesh/mesh/detail/protocol/collective_log.hpp>
#include <rankmesh/transport/concepts.hpp>

namespace rankmesh::detail {

/// A rank's window is a row of these, each `window_bytes` from the last.
struct WindowArea {
  static constexpr std::size_t slot_count = CollectiveLog::remembered;
  static constexpr std::size_t slot_bytes = 1040;
  static constexpr std::size_t chunk_count = 4;
  static constexpr std::size_t chunk_bytes = 256 * kibibyte;

  /// A short body lies in the slot, its first 16 bytes in the header's cache line; a long one lies in a chunk.
  struct alignas(cache_line) Slot {
    std::atomic<std::uint64_t> step;
    std::uint32_t number;  // of the collective, cut short
    std::uint32_t digest;
    Signature signature;
    std::uint64_t total_size;
    std::array<std::byte, slot_bytes> body;
  };

  alignas(2 * cache_line) std::atomic<std::uint64_t> finished;
  /// It goes up by one when a communicator takes the area, and again when that is destroyed.
  alignas(2 * cache_line) std::atomic<std::uint32_t> generation;
  std::atomic<int> watchers;
  std::atomic<int> awaited;  // a rank plus one
  alignas(2 * cache_line) std::array<Slot, slot_count> slots;
  alignas(4 * kibibyte) std::array<std::array<std::byte, chunk_bytes>, chunk_count> chunks;
};

static_assert(sizeof(WindowArea) <= window_bytes && std::atomic<std::uint64_t>::is_always_lock_free);

/// How a rank tells the other members of a new communicator which area it has taken.
struct AreaId {
  static constexpr std::uint32_t none = ~std::uint32_t{0};

  std::uint32_t index = none;
  std::uint32_t generation = 0;
};

/// One member's area, as long as that member keeps it for this communicator.
struct MemberArea {
  WindowArea* memory;
  std::uint32_t generation;
  int world_rank;

  bool is_given_up() const noexcept { return memory->generation.load() != generation; }
  bool is_reused() const noexcept { return memory->generation.load() - generation > 1; }
};

}  // namespace rankmesh::detail
