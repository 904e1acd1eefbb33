// Views of raw bytes, and a growable buffer for them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

namespace rankmesh {

/// Bytes to fill.
using Bytes = std::span<std::byte>;
/// Bytes to read.
using ConstBytes = std::span<const std::byte>;

namespace detail {

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;
inline constexpr std::size_t cache_line = 64;

constexpr std::size_t round_up(std::size_t value, std::size_t unit) noexcept {
  return (value + unit - 1) / unit * unit;
}

/// Unlike memcpy, accepts the null pointer of an empty range.
inline void copy_bytes(std::byte* to, ConstBytes from) noexcept {
  if (!from.empty()) {
    std::memcpy(to, from.data(), from.size());
  }
}

/// Copies the first and the last `Width` bytes, which is all of them up to twice that.
template <std::size_t Width>
void copy_both_ends(std::byte* to, ConstBytes from) noexcept {
  std::memcpy(to, from.data(), Width);
  std::memcpy(to + from.size() - Width, from.data() + from.size() - Width, Width);
}

/// `copy_bytes` for the message path, where a call to the C library would cost more than the usual few bytes do.
[[gnu::always_inline]] inline void copy_few_bytes(std::byte* to, ConstBytes from) noexcept {
  if (from.size() <= 16 && from.size() >= 8) {
    copy_both_ends<8>(to, from);
  } else if (from.size() < 8 && from.size() >= 4) {
    copy_both_ends<4>(to, from);
  } else if (from.size() >= 32 && from.size() <= 64) {
    copy_both_ends<32>(to, from);
  } else {
    copy_bytes(to, from);
  }
}

template <class T>
  requires std::is_trivially_copyable_v<T>
ConstBytes bytes_of(const T& object) noexcept {
  return {reinterpret_cast<const std::byte*>(std::addressof(object)), sizeof(T)};
}

template <class T>
  requires std::is_trivially_copyable_v<T>
Bytes writable_bytes_of(T& object) noexcept {
  return {reinterpret_cast<std::byte*>(std::addressof(object)), sizeof(T)};
}

inline ConstBytes bytes_of_text(std::string_view text) noexcept {
  return std::as_bytes(std::span(text));
}

inline std::string_view text_of(ConstBytes bytes) noexcept {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline bool overlap(ConstBytes first, ConstBytes second) noexcept {
  const std::less<const std::byte*> before;
  return !first.empty() && !second.empty() && before(first.data(), second.data() + second.size()) &&
         before(second.data(), first.data() + first.size());
}

/// The part of `bytes` that starts at `offset` and is at most `limit` long; empty past the end.
template <class Byte>
[[gnu::always_inline]] inline std::span<Byte> slice(std::span<Byte> bytes, std::size_t offset,
                                                    std::size_t limit) noexcept {
  offset = std::min(offset, bytes.size());
  return bytes.subspan(offset, std::min(limit, bytes.size() - offset));
}

/// Removes up to `limit` bytes from the front of `bytes`, and gives them.
inline ConstBytes take_front(ConstBytes& bytes, std::size_t limit) noexcept {
  const ConstBytes front = slice(bytes, 0, limit);
  bytes = bytes.subspan(front.size());
  return front;
}

/// One run of bytes that lies in two places.
struct SplitBytes {
  std::size_t size() const noexcept { return first.size() + second.size(); }

  ConstBytes first;
  ConstBytes second{};
};

/// Like a vector of bytes, but it never zeroes what is about to be overwritten.
class ByteBuffer {
 public:
  ByteBuffer() = default;
  ByteBuffer(ByteBuffer&& other) noexcept { *this = std::move(other); }
  ByteBuffer& operator=(ByteBuffer&& other) noexcept {
    data_ = std::move(other.data_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, 0);
    return *this;
  }

  Bytes bytes() noexcept { return {data_.get(), size_}; }
  ConstBytes bytes() const noexcept { return {data_.get(), size_}; }
  std::size_t size() const noexcept { return size_; }

  /// Keeps the existing bytes; new ones are indeterminate.
  Bytes resize(std::size_t size) {
    if (size > capacity_) {
      grow(size);
    }
    size_ = size;
    return bytes();
  }

  /// Forgets the contents, then makes room for `size` bytes.
  Bytes reset(std::size_t size = 0) {
    size_ = 0;
    return resize(size);
  }

  void append(ConstBytes more) {
    const std::size_t offset = size_;
    copy_bytes(resize(offset + more.size()).data() + offset, more);
  }

  /// Empties the buffer, and frees its memory if that is more than `limit` bytes.
  void trim(std::size_t limit) noexcept {
    size_ = 0;
    if (capacity_ > limit) {
      *this = ByteBuffer();
    }
  }

 private:
  [[gnu::noinline]] void grow(std::size_t size) {
    const std::size_t capacity = std::max({size, 2 * size_, cache_line});
    auto data = std::make_unique_for_overwrite<std::byte[]>(capacity);
    copy_bytes(data.get(), bytes());
    data_ = std::move(data);
    capacity_ = capacity;
  }

  std::unique_ptr<std::byte[]> data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace detail
}  // namespace rankmesh
