// Recycles objects, so that the message path allocates nothing once it is warm.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace rankmesh::detail {

/// Owns every object that it lends. An object comes back as it was left, and never moves.
template <class T>
class Pool {
 public:
  T& take() {
    if (idle_.empty()) {
      grow();
    }
    T* object = idle_.back();
    idle_.pop_back();
    return *object;
  }

  void reserve(std::size_t count) {
    while (all_.size() < count) {
      grow();
    }
  }

  void give_back(T& object) noexcept { idle_.push_back(&object); }

  /// The idle object that would be taken after `depth` others, or null.
  T* idle_at(std::size_t depth) const noexcept {
    return depth < idle_.size() ? idle_.rbegin()[static_cast<std::ptrdiff_t>(depth)] : nullptr;
  }

 private:
  [[gnu::noinline]] void grow() {
    all_.push_back(std::make_unique<T>());
    idle_.reserve(all_.capacity());  // so that give_back cannot fail
    idle_.push_back(all_.back().get());
  }

  std::vector<std::unique_ptr<T>> all_;
  std::vector<T*> idle_;
};

}  // namespace rankmesh::detail
