// What the ranks of a halo exchange must agree on, as the `count` of its signature.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail {

struct HaloTerms {
  static HaloTerms of(std::uint64_t count) noexcept {
    return {static_cast<std::uint32_t>(count >> 32), static_cast<std::uint32_t>(count) >> 1, (count & 1) != 0};
  }

  std::uint64_t as_count() const noexcept { return std::uint64_t{grid} << 32 | width << 1 | (corners ? 1U : 0U); }

  std::string describe() const { return concat("a halo of width ", width, corners ? " with" : " without", " corners"); }

  std::uint32_t grid;  // a digest of its shape, and of which axes are periodic
  std::uint32_t width;
  bool corners;
};

}  // namespace rankmesh::detail
