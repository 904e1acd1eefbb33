// A hash table whose links live in its items. Items with one key keep their order, and leave by unlinking their hook.
#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#include <rankmesh/util/detail/containers/intrusive_list.hpp>

namespace rankmesh::detail {

inline constexpr std::uint64_t golden_ratio = 0x9E37'79B9'7F4A'7C15;

template <class Key>
concept MultimapKey = std::equality_comparable<Key> && (std::unsigned_integral<Key> || requires(const Key& key) {
                        { key.hash() } -> std::same_as<std::uint64_t>;
                      });

/// Borrows its items. `KeyOf` gives an item's key, which must not change while it is here.
template <class Item, ListHook<Item> Item::* Hook, std::invocable<const Item&> auto KeyOf>
class IntrusiveMultimap {
 public:
  using Key = std::remove_cvref_t<std::invoke_result_t<decltype(KeyOf), const Item&>>;
  using Bucket = IntrusiveList<Item, Hook>;
  static_assert(MultimapKey<Key>);

  void add(Item& item) noexcept {
    if (--additions_before_count_ == 0) [[unlikely]] {
      grow_if_full();
    }
    bucket(key_of(item)).push_back(item);
  }

  /// For a table whose items were added in the order of `place`.
  template <std::totally_ordered Place>
  void add_in_order(Item& item, Place Item::* place) noexcept {
    bucket(key_of(item)).insert_in_order(item, place);
  }

  /// The first item with this key, or null.
  Item* find(const Key& key) noexcept {
    return find_if(key, [](const Item& /*item*/) { return true; });
  }

  /// `predicate` may remove the item that it is given.
  template <std::predicate<Item&> Predicate>
  Item* find_if(const Key& key, Predicate predicate) {
    for (Item& item : bucket(key)) {
      if (key_of(item) == key && predicate(item)) {
        return &item;
      }
    }
    return nullptr;
  }

  /// `visit` may remove the item that it is given.
  template <std::invocable<Item&> Visit>
  void for_each(Visit visit) {
    for (Bucket& items : buckets_) {
      for (Item& item : items) {
        visit(item);
      }
    }
  }

 private:
  static constexpr std::size_t first_size = 64;
  static constexpr std::size_t additions_per_bucket = 4;

  static Key key_of(const Item& item) noexcept { return std::invoke(KeyOf, item); }
  static int shift_for(std::size_t size) noexcept { return 64 - std::countr_zero(size); }

  Bucket& bucket(const Key& key) noexcept {
    if constexpr (std::unsigned_integral<Key>) {
      return buckets_[key * golden_ratio >> shift_];
    } else {
      return buckets_[key.hash() * golden_ratio >> shift_];
    }
  }

  /// Items leave without a word, so they are counted now and then. Without memory to grow, the table is only slower.
  [[gnu::noinline]] void grow_if_full() noexcept {
    std::size_t count = 0;
    for_each([&](const Item& /*item*/) { ++count; });
    try {
      if (count > buckets_.size()) {
        move_to(std::vector<Bucket>(std::bit_ceil(2 * count)));
      }
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
    }
    additions_before_count_ = additions_per_bucket * buckets_.size();
  }

  void move_to(std::vector<Bucket> larger) noexcept {
    shift_ = shift_for(larger.size());
    for (Bucket& items : std::exchange(buckets_, std::move(larger))) {
      while (Item* item = items.front()) {
        bucket(key_of(*item)).push_back(*item);
      }
    }
  }

  std::vector<Bucket> buckets_ = std::vector<Bucket>(first_size);
  int shift_ = shift_for(first_size);
  std::size_t additions_before_count_ = additions_per_bucket * first_size;
};

}  // namespace rankmesh::detail
