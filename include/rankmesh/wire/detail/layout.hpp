// Says where the bytes of a message lie when they do not lie together, without the type of its elements.
#pragma once

#include <cstddef>
#include <span>

#include <rankmesh/util/bytes.hpp>

namespace rankmesh::detail {

/// Lengths and distances are in elements, here and in a `Box`.
struct BoxAxis {
  std::size_t count = 0;
  std::ptrdiff_t stride = 0;
  std::size_t block = 0;  // how much of the box each step covers
};

/// Runs of elements at regular distances. The innermost axis steps from run to run, so a single run has no axes.
struct Box {
  /// `axes` have their counts and strides, and the outermost is first. They are rewritten as the fewest that will do.
  static Box of(std::ptrdiff_t start, std::span<BoxAxis> axes) noexcept {
    std::size_t size = 1;
    auto kept = axes.end();
    for (auto next = axes.end(); next != axes.begin();) {
      const BoxAxis axis = *--next;
      const bool is_run = kept == axes.end();
      const std::ptrdiff_t seamless_stride =
          is_run ? static_cast<std::ptrdiff_t>(size) : kept->stride * static_cast<std::ptrdiff_t>(kept->count);
      if (axis.count != 1 && axis.stride != seamless_stride) {
        *--kept = {axis.count, axis.stride, size};
      } else if (!is_run) {
        kept->count *= axis.count;
      }
      size *= axis.count;
    }
    return {start, size, {size > 0 ? kept : axes.end(), axes.end()}};
  }

  std::ptrdiff_t start = 0;
  std::size_t size = 0;
  std::span<const BoxAxis> axes;
};

/// The message is `prefix`, and then each box of one array in turn. The memory of one that is only sent may be const.
struct Layout {
  std::byte* array = nullptr;
  std::size_t element_size = 0;
  std::span<const Box> boxes;
  std::size_t size = 0;  // of the whole message, in bytes
  Bytes prefix{};
};

}  // namespace rankmesh::detail
