// The arithmetic of row-major arrays, and the words for their extents.
#pragma once

#include <algorithm>
#include <cstddef>
#include <ranges>
#include <span>
#include <string>

#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/wire/detail/layout.hpp>

namespace rankmesh::detail {

using Extents = std::span<const std::size_t>;

/// Like "4 x 5".
template <std::ranges::input_range Numbers>
[[gnu::cold]] std::string describe_extents(const Numbers& extents) {
  std::string text;
  for (const auto extent : extents) {
    text += concat(text.empty() ? "" : " x ", extent);
  }
  return text;
}

/// Whether an array of these extents has `length` elements.
inline bool holds_exactly(Extents extents, std::size_t length) noexcept {
  std::size_t product = 1;
  for (const std::size_t extent : extents) {
    if (__builtin_mul_overflow(product, extent, &product)) {
      return false;
    }
  }
  return product == length;
}

/// Fills in the counts and strides of a box that is inside its array, and gives the place of its first element.
inline std::ptrdiff_t lay_out_box(Extents extents, Extents begin, Extents size, std::span<BoxAxis> axes) noexcept {
  std::size_t start = 0;
  std::size_t stride = 1;
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    axes[axis] = {size[axis], static_cast<std::ptrdiff_t>(stride)};
    start += begin[axis] * stride;
    stride *= extents[axis];
  }
  return std::ranges::find(size, 0U) != size.end() ? 0 : static_cast<std::ptrdiff_t>(start);
}

}  // namespace rankmesh::detail
