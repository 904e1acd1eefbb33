// A doubly linked list whose links live in its items, so that queueing never allocates.
#pragma once

namespace rankmesh::detail {

/// One item's place in one list. It leaves the list when destroyed.
template <class Item>
class ListHook {
 public:
  ListHook() = default;
  ListHook(const ListHook&) = delete;
  ListHook& operator=(const ListHook&) = delete;
  [[gnu::always_inline]] ~ListHook() { unlink(); }

  bool linked() const noexcept { return next_ != nullptr; }

  [[gnu::always_inline]] void unlink() noexcept {
    if (linked()) {
      previous_->next_ = next_;
      next_->previous_ = previous_;
      next_ = nullptr;
    }
  }

 private:
  template <class Other, ListHook<Other> Other::*>
  friend class IntrusiveList;

  ListHook* previous_ = nullptr;
  ListHook* next_ = nullptr;
  Item* item_ = nullptr;
};

/// Borrows its items. A loop over it may unlink the current item, and no other.
template <class Item, ListHook<Item> Item::* Hook>
class IntrusiveList {
 public:
  class Iterator {
   public:
    explicit Iterator(ListHook<Item>* at) noexcept : at_(at), next_(at->next_) {}
    Item& operator*() const noexcept { return *at_->item_; }
    Iterator& operator++() noexcept { return *this = Iterator(next_); }
    bool operator==(const Iterator& other) const noexcept { return at_ == other.at_; }

   private:
    ListHook<Item>* at_;
    ListHook<Item>* next_;
  };

  IntrusiveList() noexcept { head_.previous_ = head_.next_ = &head_; }

  bool empty() const noexcept { return head_.next_ == &head_; }

  /// The first item, or null.
  Item* front() const noexcept { return head_.next_->item_; }

  /// Moves `item` here from whichever list holds it by the same hook.
  void push_back(Item& item) noexcept { insert_before(head_, item); }

  void take_all(IntrusiveList& other) noexcept {
    while (Item* item = other.front()) {
      push_back(*item);
    }
  }

  /// Adds `item` to a list that is sorted by `key`. That is quick near either end.
  template <class Key>
  void insert_in_order(Item& item, Key Item::* key) noexcept {
    ListHook<Item>* place = !empty() && item.*key < front()->*key ? head_.next_ : &head_;
    while (place->previous_ != &head_ && item.*key < place->previous_->item_->*key) {
      place = place->previous_;
    }
    insert_before(*place, item);
  }

  Iterator begin() noexcept { return Iterator(head_.next_); }
  Iterator end() noexcept { return Iterator(&head_); }

 private:
  static void insert_before(ListHook<Item>& place, Item& item) noexcept {
    ListHook<Item>& hook = item.*Hook;
    hook.unlink();
    hook.item_ = &item;
    hook.previous_ = place.previous_;
    hook.next_ = &place;
    place.previous_->next_ = &hook;
    place.previous_ = &hook;
  }

  ListHook<Item> head_;
};

}  // namespace rankmesh::detail
