// Keeps each thread's freed blocks by size, so that operations and their coroutine frames allocate nothing once warm.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#endif

#include <rankmesh/util/bytes.hpp>

namespace rankmesh::detail {

/// A block may be freed on another thread than the one that allocated it.
class Recycler {
 public:
  [[gnu::always_inline]] static void* allocate(std::size_t size) {
    if (size > largest_kept || kept.lists[list_of(size)] == nullptr) [[unlikely]] {
      return allocate_new(size);
    }
    Block*& list = kept.lists[list_of(size)];
    set_usable(list, size, true);
    kept.room += size_in_list(size);
    return std::exchange(list, list->next);
  }

  [[gnu::always_inline]] static void deallocate(void* memory, std::size_t size) noexcept {
    if (size > largest_kept || size_in_list(size) > kept.room) [[unlikely]] {
      return deallocate_for_good(memory);
    }
    Block*& list = kept.lists[list_of(size)];
    list = new (memory) Block{list};
    kept.room -= size_in_list(size);
    set_usable(list, size, false);
  }

 private:
  static constexpr std::size_t largest_kept = 4 * kibibyte;
  static constexpr std::size_t most_kept_bytes = 16 * mebibyte;

  struct Block {
    Block* next;
  };

  /// It has no destructor, so that reaching it takes no check. There is room only while an `Owner` lives.
  struct Kept {
    std::array<Block*, largest_kept / cache_line> lists;
    std::size_t room;
  };

  struct Owner {
    Owner() noexcept { kept.room = most_kept_bytes; }
    Owner(const Owner&) = delete;

    ~Owner() {
      for (Block* list : std::exchange(kept, {}).lists) {
        while (list != nullptr) {
          deallocate_for_good(std::exchange(list, list->next));
        }
      }
    }
  };

  static constexpr std::size_t list_of(std::size_t size) noexcept { return (size - 1) / cache_line; }
  static constexpr std::size_t size_in_list(std::size_t size) noexcept { return round_up(size, cache_line); }

  /// How many blocks are in use at once depends on timing, so a few spare ones come with each.
  [[gnu::noinline]] static void* allocate_new(std::size_t size) {
    constexpr int spare_blocks = 7;
    static thread_local const Owner owner;
    for (int spare = 0; spare < spare_blocks && size <= largest_kept; ++spare) {
      deallocate(::operator new(size_in_list(size)), size);
    }
    return ::operator new(size_in_list(size));
  }

  [[gnu::noinline]] static void deallocate_for_good(void* memory) noexcept { ::operator delete(memory); }

  /// Has AddressSanitizer treat a kept block as freed, but for its link.
  static void set_usable([[maybe_unused]] Block* block, [[maybe_unused]] std::size_t size,
                         [[maybe_unused]] bool usable) noexcept {
#if defined(ASAN_POISON_MEMORY_REGION)
    if (usable) {  // NOLINT(bugprone-branch-clone): both do nothing without the sanitizer
      ASAN_UNPOISON_MEMORY_REGION(block + 1, size_in_list(size) - sizeof(Block));
    } else {
      ASAN_POISON_MEMORY_REGION(block + 1, size_in_list(size) - sizeof(Block));
    }
#endif
  }

  static inline thread_local constinit Kept kept{};
};

/// A base for classes whose objects come from the recycler.
struct Recycled {
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized form below is its pair
  [[gnu::always_inline]] static void* operator new(std::size_t size) { return Recycler::allocate(size); }
  [[gnu::always_inline]] static void operator delete(void* memory, std::size_t size) noexcept {
    Recycler::deallocate(memory, size);
  }
};

template <class T>
struct RecyclingAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name

  RecyclingAllocator() = default;
  template <class Other>
  RecyclingAllocator(const RecyclingAllocator<Other>& /*other*/) noexcept {}

  // NOLINTBEGIN(bugprone-sizeof-expression): a list of pointers is meant
  T* allocate(std::size_t count) const { return static_cast<T*>(Recycler::allocate(count * sizeof(T))); }
  void deallocate(T* memory, std::size_t count) const noexcept {
    Recycler::deallocate(static_cast<void*>(memory), count * sizeof(T));
  }
  // NOLINTEND(bugprone-sizeof-expression)
  bool operator==(const RecyclingAllocator&) const noexcept = default;
};

/// For an operation's own short lists.
template <class T>
using RecycledVector =
    std::vector<T,
                std::conditional_t<alignof(T) <= alignof(std::max_align_t), RecyclingAllocator<T>, std::allocator<T>>>;

}  // namespace rankmesh::detail
