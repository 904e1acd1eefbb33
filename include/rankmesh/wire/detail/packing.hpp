// Copies any stretch of a scattered message to or from a buffer.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <span>
#include <utility>

#include <rankmesh/util/bytes.hpp>
#include <rankmesh/wire/detail/layout.hpp>
#include <rankmesh/wire/detail/runs.hpp>

namespace rankmesh::detail {

/// With a buffer of `std::byte` it packs, and with one of `const std::byte` it unpacks.
template <class Byte>
  requires std::same_as<const Byte, const std::byte>
class LayoutCopier {
 public:
  explicit LayoutCopier(const Layout& layout) noexcept : layout_(layout) {}

  /// `buffer` stands for the message's bytes from `offset` on.
  [[gnu::noinline]] void copy(std::size_t offset, std::span<Byte> buffer) const noexcept {
    copy_part(layout_.prefix.data(), {}, layout_.prefix.size(), offset, buffer);
    for (auto box = layout_.boxes.begin(); !buffer.empty(); ++box) {
      copy_part(layout_.array + bytes_in(box->start), box->axes, box->size * layout_.element_size, offset, buffer);
    }
  }

 private:
  using Axes = std::span<const BoxAxis>;

  static constexpr bool unpacks = std::is_const_v<Byte>;

  std::ptrdiff_t bytes_in(std::ptrdiff_t elements) const noexcept {
    return elements * static_cast<std::ptrdiff_t>(layout_.element_size);
  }

  /// Deals with the next `size` bytes of the message, and takes them off `offset` and then off `buffer`.
  void copy_part(std::byte* first, Axes axes, std::size_t size, std::size_t& offset,
                 std::span<Byte>& buffer) const noexcept {
    if (offset < size) {
      const std::span<Byte> part = slice(buffer, 0, size - offset);
      copy_stretch(first, axes, offset, part);
      buffer = buffer.subspan(part.size());
    }
    offset -= std::min(offset, size);
  }

  /// Along the outermost axis, a stretch is the end of one block, some whole blocks, and the start of another.
  void copy_stretch(std::byte* first, Axes axes, std::size_t offset, std::span<Byte> buffer) const noexcept {
    if (buffer.empty()) {
      return;
    }
    if (axes.empty()) {
      copy_run_at(first + offset, buffer);
      return;
    }
    const Axes inner = axes.subspan(1);
    const std::ptrdiff_t stride = bytes_in(axes.front().stride);
    const std::size_t block = axes.front().block * layout_.element_size;
    const auto block_at = [&](std::size_t index) { return first + static_cast<std::ptrdiff_t>(index) * stride; };
    std::size_t index = 0;
    if (offset > 0) {
      index = offset / block;
      const std::span<Byte> head = slice(buffer, 0, block - offset % block);
      copy_stretch(block_at(index++), inner, offset % block, head);
      buffer = buffer.subspan(head.size());
    }
    if (inner.empty() && buffer.size() >= block) {
      const std::size_t runs = buffer.size() / block;
      copy_runs_at({block_at(index), stride}, block, buffer.first(runs * block));
      buffer = buffer.subspan(runs * block);
      index += runs;
    }
    for (std::size_t done = 0; done < buffer.size(); done += block) {
      copy_stretch(block_at(index++), inner, 0, slice(buffer, done, block));
    }
  }

  /// `buffer` holds a whole number of runs.
  static void copy_runs_at(Runs<std::byte> scattered, std::size_t run, std::span<Byte> buffer) noexcept {
    const Runs<Byte> packed{buffer.data(), static_cast<std::ptrdiff_t>(run)};
    if constexpr (unpacks) {
      copy_runs(scattered, packed, run, buffer.size() / run);
    } else {
      copy_runs(packed, {scattered.first, scattered.stride}, run, buffer.size() / run);
    }
  }

  static void copy_run_at(std::byte* scattered, std::span<Byte> buffer) noexcept {
    if constexpr (unpacks) {
      copy_few_bytes(scattered, buffer);
    } else {
      copy_few_bytes(buffer.data(), {scattered, buffer.size()});
    }
  }

  const Layout& layout_;
};

/// Fills `buffer` with the message's bytes from `offset` on.
inline void pack(const Layout& layout, std::size_t offset, Bytes buffer) noexcept {
  LayoutCopier<std::byte>(layout).copy(offset, buffer);
}

inline void unpack(const Layout& layout, std::size_t offset, ConstBytes buffer) noexcept {
  LayoutCopier<const std::byte>(layout).copy(offset, buffer);
}

/// Copies between two boxes that have the same axes, and do not overlap. Each has `size` elements.
inline void copy_box(std::byte* to, const std::byte* from, std::span<const BoxAxis> axes, std::size_t size,
                     std::size_t element_size) noexcept {
  const BoxAxis axis = axes.empty() ? BoxAxis{1, 0, size} : axes.front();
  const std::ptrdiff_t stride = axis.stride * static_cast<std::ptrdiff_t>(element_size);
  if (axes.size() <= 1) {
    copy_runs({to, stride}, {from, stride}, axis.block * element_size, axis.count);
    return;
  }
  for (std::ptrdiff_t index = 0; std::cmp_less(index, axis.count); ++index) {
    copy_box(to + index * stride, from + index * stride, axes.subspan(1), axis.block, element_size);
  }
}

}  // namespace rankmesh::detail
