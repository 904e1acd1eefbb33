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
  ~ListHook() {
    if (linked()) {
      unlink();
    }
  }

  bool linked() const noexcept { return next_ != this; }

  void unlink() noexcept {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = this;
    next_ = this;
  }

 private:
  template <class Other, ListHook<Other> Other::*>
  friend class IntrusiveList;

  ListHook* previous_ = this;
  ListHook* next_ = this;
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

  bool empty() const noexcept { return !head_.linked(); }

  /// The first item, or null.
  Item* front() const noexcept { return head_.next_->item_; }

  /// Moves `item` here from whichever list holds it by the same hook.
  void push_back(Item& item) noexcept {
    ListHook<Item>& hook = item.*Hook;
    hook.unlink();
    hook.item_ = &item;
    hook.previous_ = head_.previous_;
    hook.next_ = &head_;
    head_.previous_->next_ = &hook;
    head_.previous_ = &hook;
  }

  Iterator begin() noexcept { return Iterator(head_.next_); }
  Iterator end() noexcept { return Iterator(&head_); }

 private:
  ListHook<Item> head_;
};

}  // namespace rankmesh::detail
