// Owns an object whose type is complete only on the engine's side of the compiled boundary.
#pragma once

#include <utility>

namespace rankmesh::detail {

/// Unlike a `std::unique_ptr`, it can be moved and destroyed where `T` is only declared.
template <class T>
class Opaque {
 public:
  explicit Opaque(T* owned) noexcept : object_(owned), destroy_([](T* object) { delete object; }) {}
  Opaque(Opaque&& other) noexcept : object_(std::exchange(other.object_, nullptr)), destroy_(other.destroy_) {}

  Opaque& operator=(Opaque&& other) noexcept {
    Opaque taken(std::move(other));
    std::swap(object_, taken.object_);
    return *this;
  }

  ~Opaque() { destroy_(object_); }

  T* operator->() const noexcept { return object_; }

 private:
  T* object_;
  void (*destroy_)(T*);
};

}  // namespace rankmesh::detail
