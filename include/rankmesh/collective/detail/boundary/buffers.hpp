// The caller's own memory in a collective whose name ends in _into, without the type of its elements.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <type_traits>

#include <rankmesh/util/bytes.hpp>

namespace rankmesh::detail {

/// A number of elements for each rank.
template <class Range>
concept RangeOfCounts = std::ranges::random_access_range<const std::remove_cvref_t<Range>> &&
                        std::ranges::sized_range<const std::remove_cvref_t<Range>> &&
                        std::integral<std::ranges::range_value_t<const std::remove_cvref_t<Range>>>;

/// Borrows such a range, whatever its type of integer.
class Counts {
 public:
  Counts() = default;

  template <RangeOfCounts Range>
  explicit Counts(const Range& range) noexcept
      : range_(std::addressof(range)), size_(std::ranges::size(range)), at_([](const void* erased, int rank) {
          return static_cast<std::int64_t>(+std::ranges::begin(*static_cast<const Range*>(erased))[rank]);
        }) {}

  std::size_t size() const noexcept { return size_; }
  std::int64_t operator[](int rank) const { return at_(range_, rank); }

 private:
  const void* range_ = nullptr;
  std::size_t size_ = 0;
  std::int64_t (*at_)(const void*, int) = nullptr;
};

struct PartCounts {
  Counts in;
  Counts out;
};

struct Buffers {
  ConstBytes in;
  Bytes out;
  std::size_t element_size;
  const PartCounts* counts = nullptr;  // unless the parts are equal
};

}  // namespace rankmesh::detail
