// The inner loop of all packing: it copies runs of bytes that lie at regular distances.
#pragma once

#include <cstddef>
#include <cstdint>

#include <rankmesh/util/bytes.hpp>

namespace rankmesh::detail {

template <class Byte>
struct Runs {
  Byte* at(std::ptrdiff_t index) const noexcept { return first + index * stride; }

  /// The processor foresees no access in another page. The run need not exist.
  void prefetch(std::ptrdiff_t index) const noexcept {
    const auto address = reinterpret_cast<std::uintptr_t>(first) + static_cast<std::uintptr_t>(index * stride);
    __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
  }

  Byte* first;
  std::ptrdiff_t stride;
};

/// `Length` is 0 unless it is known when compiling.
template <std::size_t Length>
void copy_runs_of(Runs<std::byte> to, Runs<const std::byte> from, std::size_t length, std::size_t count) noexcept {
  constexpr std::ptrdiff_t ahead = Length > 0 ? 16 : 2;
  for (std::ptrdiff_t index = 0; index < static_cast<std::ptrdiff_t>(count); ++index) {
    to.prefetch(index + ahead);
    from.prefetch(index + ahead);
    copy_few_bytes(to.at(index), {from.at(index), Length > 0 ? Length : length});
  }
}

/// A call of memcpy would cost more than a short run does.
[[gnu::noinline]] inline void copy_runs(Runs<std::byte> to, Runs<const std::byte> from, std::size_t length,
                                        std::size_t count) noexcept {
  switch (length) {
    case 1:
      return copy_runs_of<1>(to, from, length, count);
    case 2:
      return copy_runs_of<2>(to, from, length, count);
    case 4:
      return copy_runs_of<4>(to, from, length, count);
    case 8:
      return copy_runs_of<8>(to, from, length, count);
    case 16:
      return copy_runs_of<16>(to, from, length, count);
    default:
      return copy_runs_of<0>(to, from, length, count);
  }
}

}  // namespace rankmesh::detail
