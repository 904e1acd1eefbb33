// Gives a variable another value until the end of a scope.
#pragma once

#include <utility>

namespace rankmesh::detail {

template <class T>
class [[nodiscard]] Override {
 public:
  Override(T& variable, T value) noexcept : variable_(variable), saved_(std::exchange(variable, value)) {}
  Override(const Override&) = delete;
  ~Override() { variable_ = saved_; }

 private:
  T& variable_;
  T saved_;
};

}  // namespace rankmesh::detail
