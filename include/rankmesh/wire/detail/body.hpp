// The two ends of a message's body: where it comes from, and where it goes. Either may be scattered.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include <rankmesh/util/bytes.hpp>
#include <rankmesh/wire/detail/packing.hpp>

namespace rankmesh::detail {

/// Borrows all or part of the bytes of a message to send.
class Body {
 public:
  Body() = default;

  template <std::convertible_to<ConstBytes> Span>
  Body(const Span& bytes) noexcept : data_(ConstBytes(bytes).data()), size_(ConstBytes(bytes).size()) {}

  explicit Body(const Layout& layout) noexcept : layout_(&layout), size_(layout.size) {}

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  bool is_scattered() const noexcept { return layout_ != nullptr; }
  /// Only if it is not scattered.
  ConstBytes bytes() const noexcept { return {data_ + start_, size_}; }

  Body first(std::size_t size) const noexcept {
    Body front = *this;
    front.size_ = size;
    return front;
  }

  Body after(std::size_t size) const noexcept {
    Body rest = first(size_ - size);
    rest.start_ += size;
    return rest;
  }

  /// Fills `buffer` from the front.
  void copy_to(Bytes buffer) const noexcept {
    if (is_scattered()) {
      pack(*layout_, start_, buffer);
    } else {
      copy_bytes(buffer.data(), bytes().first(buffer.size()));
    }
  }

  /// For the whole bodies of values or views. It is exact for two boxes of one array, and otherwise errs towards true.
  friend bool may_overlap(const Body& one, const Body& other) noexcept {
    return one.is_scattered() || other.is_scattered() ? !are_apart(one, other) : overlap(one.bytes(), other.bytes());
  }

 private:
  struct Interval {
    std::intptr_t start;
    std::intptr_t length;
  };

  std::span<const BoxAxis> axes() const noexcept {
    return is_scattered() ? layout_->boxes.front().axes : std::span<const BoxAxis>();
  }

  std::intptr_t bytes_in(std::integral auto elements) const noexcept {
    return static_cast<std::intptr_t>(elements) * static_cast<std::intptr_t>(layout_->element_size);
  }

  /// Every address of the body is in the result, give or take a multiple of `period`.
  Interval addresses_modulo(std::intptr_t period) const noexcept {
    if (!is_scattered()) {
      return {reinterpret_cast<std::intptr_t>(data_), static_cast<std::intptr_t>(size_)};
    }
    Interval hull{reinterpret_cast<std::intptr_t>(layout_->array), bytes_in(axes().back().block)};
    for (const BoxAxis& axis : axes()) {
      if (bytes_in(axis.stride) % period != 0) {
        const std::intptr_t reach = bytes_in(axis.stride) * static_cast<std::intptr_t>(axis.count - 1);
        hull = {hull.start + std::min<std::intptr_t>(reach, 0), hull.length + std::abs(reach)};
      }
    }
    return hull;
  }

  /// Two boxes of one array that share nothing are apart along some axis, which shows modulo the next one's stride.
  [[gnu::noinline]] static bool are_apart(const Body& one, const Body& other) noexcept {
    const auto are_apart_modulo = [&](std::intptr_t period) {
      const Interval first = one.addresses_modulo(period);
      const Interval second = other.addresses_modulo(period);
      const std::intptr_t gap = ((second.start - first.start) % period + period) % period;
      return gap >= first.length && period - gap >= second.length;
    };
    const auto shows_it = [&](const Body& body) {
      return std::ranges::any_of(body.axes(), [&](const BoxAxis& axis) {
        return axis.stride != 0 && are_apart_modulo(std::abs(body.bytes_in(axis.stride)));
      });
    };
    return are_apart_modulo(INTPTR_MAX / 2) || shows_it(one) || shows_it(other);
  }

  const std::byte* data_ = nullptr;
  const Layout* layout_ = nullptr;
  std::size_t start_ = 0;
  std::size_t size_ = 0;
};

/// A scattered body passes through a buffer of this size on its way in, which stays in the cache.
inline constexpr std::size_t unpacked_piece_bytes = 64 * kibibyte;

/// Where an incoming body goes. One that is null discards it.
class Destination {
 public:
  Destination() = default;
  Destination(Bytes bytes, const Layout* layout = nullptr) noexcept : data_(bytes.data()), layout_(layout) {}

  /// Null unless the body is to lie together.
  std::byte* data() const noexcept { return data_; }
  bool is_scattered() const noexcept { return layout_ != nullptr; }

  [[gnu::always_inline]] void write(std::size_t offset, ConstBytes bytes) const noexcept {
    if (data_ != nullptr) [[likely]] {
      copy_few_bytes(data_ + offset, bytes);
    } else if (is_scattered()) {
      unpack(*layout_, offset, bytes);
    }
  }

  [[gnu::always_inline]] void fill(const SplitBytes& body) const noexcept {
    write(0, body.first);
    if (!body.second.empty()) {
      write(body.first.size(), body.second);
    }
  }

  void fill(const Body& body) const noexcept {
    if (!is_scattered()) {
      body.copy_to({data_, body.size()});
    } else if (!body.is_scattered()) {
      unpack(*layout_, 0, body.bytes());
    } else {
      repack(body);
    }
  }

  /// The first `size` bytes that were written.
  Body written(std::size_t size) const noexcept {
    return is_scattered() ? Body(*layout_).first(size) : ConstBytes(data_, size);
  }

 private:
  [[gnu::noinline]] void repack(const Body& body) const noexcept {
    std::array<std::byte, unpacked_piece_bytes> buffer;
    for (std::size_t offset = 0; offset < body.size(); offset += buffer.size()) {
      const Bytes piece = slice(Bytes(buffer), 0, body.size() - offset);
      body.after(offset).copy_to(piece);
      unpack(*layout_, offset, piece);
    }
  }

  std::byte* data_ = nullptr;
  const Layout* layout_ = nullptr;
};

}  // namespace rankmesh::detail
