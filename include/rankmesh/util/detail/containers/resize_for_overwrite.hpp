// Sizes a container whose elements are all about to be overwritten, without zeroing them first if that can be avoided.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

namespace rankmesh::detail {

template <class Range>
void resize_for_overwrite(Range& range, std::size_t count) {
  range.resize(count);
}

// The standard has no such call for a vector. The GNU library lets a derived class move its end, except in the modes
// in which it checks a vector's use.
#if defined(__GLIBCXX__) && !defined(_GLIBCXX_DEBUG) && !defined(_GLIBCXX_SANITIZE_VECTOR)

template <class Element>
class UnfilledVector : public std::vector<Element> {
 public:
  void set_size(std::size_t count) noexcept { this->_M_impl._M_finish = this->_M_impl._M_start + count; }
};

/// The old elements are lost, unless it throws.
template <class Element>
  requires(std::is_trivially_copyable_v<Element> && !std::is_same_v<Element, bool>)
void resize_for_overwrite(std::vector<Element>& range, std::size_t count) {
  UnfilledVector<Element> unfilled;
  if (count > range.capacity()) {
    unfilled.reserve(count);
  } else {
    unfilled.swap(range);
  }
  unfilled.set_size(count);
  unfilled.swap(range);
}

#endif

}  // namespace rankmesh::detail
