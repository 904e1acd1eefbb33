// The bytes that the conformance kit sends. Both ends can compute them, so a lost or misplaced one shows.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <random>
#include <vector>

#include <rankmesh/util/bytes.hpp>

namespace rankmesh::detail::conformance {

class Pattern {
 public:
  static constexpr std::size_t longest_piece = mebibyte;

  Pattern() : bytes_(period + longest_piece) {
    std::minstd_rand random;
    for (std::byte& byte : Bytes(bytes_).first(period)) {
      byte = static_cast<std::byte>(random());
    }
    for (std::size_t offset = period; offset < bytes_.size(); offset += period) {
      copy_bytes(bytes_.data() + offset, slice(ConstBytes(bytes_), 0, std::min(period, bytes_.size() - offset)));
    }
  }

  /// A piece of the endless stream from one rank to another.
  ConstBytes piece(int from, int to, std::size_t offset, std::size_t size) const noexcept {
    const std::size_t start = static_cast<std::size_t>(from) * 7919 + static_cast<std::size_t>(to) * 1013;
    return ConstBytes(bytes_).subspan((start + offset) % period, size);
  }

 private:
  // A prime, so that no buffer's size is likely to be a multiple of it.
  static constexpr std::size_t period = 65'521;

  std::vector<std::byte> bytes_;
};

inline constexpr std::byte spoilt{0xA5};

/// Overwrites a buffer that the transport must no longer use.
inline void spoil(Bytes bytes) noexcept {
  if (!bytes.empty()) {
    std::memset(bytes.data(), static_cast<int>(spoilt), bytes.size());
  }
}

/// The index of the first byte that differs, or the size, which both have in common.
inline std::size_t first_difference(ConstBytes first, ConstBytes second) noexcept {
  if (first.empty() || std::memcmp(first.data(), second.data(), first.size()) == 0) {
    return first.size();
  }
  return static_cast<std::size_t>(std::mismatch(first.begin(), first.end(), second.begin()).first - first.begin());
}

inline bool is_filled_with(ConstBytes bytes, std::byte value) noexcept {
  return bytes.empty() || (bytes[0] == value && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

}  // namespace rankmesh::detail::conformance
