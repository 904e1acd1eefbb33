// The structures of the types that this process can send or receive, by fingerprint. Only error texts read them.
//
// A frame carries nothing of its type but the fingerprint. Ranks that run one program have the same table, though, so a
// receiver finds the sender's structure in its own.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>

#include <rankmesh/wire/detail/structure.hpp>

namespace rankmesh::detail {

/// It holds copies and never drops one, so it outlasts a library that is unloaded. It needs no constructor, destructor
/// or lock, so any thread may use it before `main`, after `main` and after a fork.
class [[gnu::visibility("default")]] StructureTable {
 public:
  /// Null if there is none.
  const Structure* find(std::uint64_t type) const noexcept {
    for (const Entry* entry = buckets_[bucket_of(type)].load(); entry != nullptr; entry = entry->next) {
      if (entry->structure.fingerprint == type) {
        return &entry->structure;
      }
    }
    return nullptr;
  }

  /// Gives the table's copy, or null if there is no memory for one. Threads that race may each add a copy.
  [[gnu::cold, gnu::noinline]] const Structure* enter(const Structure& structure) noexcept {
    if (const Structure* known = find(structure.fingerprint)) {
      return known;
    }
    Entry* const entry = copy_of(structure);
    if (entry == nullptr) {
      return nullptr;
    }
    std::atomic<const Entry*>& bucket = buckets_[bucket_of(structure.fingerprint)];
    while (!bucket.compare_exchange_weak(entry->next, entry)) {
    }
    return &entry->structure;
  }

 private:
  static constexpr int bucket_bits = 8;

  /// The parts and the name follow it in memory.
  struct Entry {
    Structure structure;
    const Entry* next = nullptr;
  };

  static std::size_t bucket_of(std::uint64_t type) noexcept { return type >> (64 - bucket_bits); }

  Entry* copy_of(const Structure& original) noexcept {
    const std::size_t count = original.parts.size();
    // A program's own operator new may not work yet.
    void* const memory = std::malloc(sizeof(Entry) + original.parts.size_bytes() + original.name.size());
    if (memory == nullptr) {
      return nullptr;
    }
    auto* const parts = reinterpret_cast<const Structure**>(static_cast<Entry*>(memory) + 1);
    for (std::size_t index = 0; index < count; ++index) {
      parts[index] = enter(*original.parts[index]);
      if (parts[index] == nullptr) {
        std::free(memory);
        return nullptr;
      }
    }
    char* const name = reinterpret_cast<char*>(parts + count);
    const std::size_t length = original.name.copy(name, original.name.size());
    return ::new (memory) Entry{{original.fingerprint, original.detail, {parts, count}, {name, length}}};
  }

  std::array<std::atomic<const Entry*>, std::size_t{1} << bucket_bits> buckets_{};
};

/// Visible, so that shared libraries use the program's table even if they hide their other symbols.
[[gnu::visibility("default")]] inline constinit StructureTable structure_table;

struct StructureListing {
  explicit StructureListing(const Structure& structure) noexcept { structure_table.enter(structure); }
};

/// Made before the program's own static objects, one of which might run a job.
template <const Structure* Whole>
[[gnu::init_priority(101)]] inline const StructureListing structure_listing(*Whole);

}  // namespace rankmesh::detail
