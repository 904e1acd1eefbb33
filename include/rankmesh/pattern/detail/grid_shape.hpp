// Checks the shape of a process grid, and chooses the lengths that were left open.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include <rankmesh/mesh/detail/boundary/group.hpp>
#include <rankmesh/wire/detail/extents.hpp>

namespace rankmesh::detail {

/// Fills `factors` with numbers up to `limit` whose product is `number`, the largest first and each as small as it can
/// be. False if there are none.
inline bool factor_evenly(int number, int limit, std::span<int> factors) noexcept {
  if (factors.empty()) {
    return number == 1;
  }
  for (int factor = factors.size() == 1 ? number : 1; factor <= std::min(number, limit); ++factor) {
    if (number % factor == 0 && factor_evenly(number / factor, factor, factors.subspan(1))) {
      factors.front() = factor;
      return true;
    }
  }
  return false;
}

/// Replaces the zeros, so that the product is the size of `group`.
inline void complete_shape(std::span<int> shape, const Group& group, Site site) {
  int left = group.size;
  for (const int length : shape) {
    if (length != 0) {
      left = length > 0 && left % length == 0 ? left / length : 0;
    }
  }
  std::vector<int> chosen(static_cast<std::size_t>(std::ranges::count(shape, 0)));
  if (left == 0 || !factor_evenly(left, left, chosen)) {
    group.reject_at(site, "ProcessGrid",
                    concat("the shape ", describe_extents(shape), " does not fit ", group.size, " ranks"));
  }
  auto next = chosen.begin();
  for (int& length : shape) {
    length = length == 0 ? *next++ : length;
  }
}

}  // namespace rankmesh::detail
