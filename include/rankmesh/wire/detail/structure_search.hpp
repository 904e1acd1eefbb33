// Finds the structure behind a fingerprint from another program, among the small changes to a structure of this one.
//
// Two versions of a program mostly differ in one member of a type. A fingerprint has 40 bits of hash, so the chance
// that a search settles on a wrong structure is below one in ten million.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/wire/detail/fingerprint.hpp>

namespace rankmesh::detail {

class StructureSearch {
 public:
  explicit StructureSearch(std::uint64_t wanted) noexcept : wanted_(wanted) {}

  /// Null unless `known` becomes the wanted type when one basic type replaces a part or joins a list, a list loses a
  /// part or has two exchanged, or a short array changes its length.
  const Structure* near(const Structure& known) && {
    vary(known, nullptr);
    return found_;
  }

 private:
  using PartList = std::vector<const Structure*>;

  /// Where a part lies in the whole type.
  struct Place {
    const Structure& parent;
    std::size_t index;
    const Place* outer;
  };

  static constexpr std::size_t most_steps = 50'000;  // a trial takes one for each level
  static constexpr std::uint64_t longest_array = 256;

  template <class... Types>
  static constexpr std::array<const Structure*, sizeof...(Types)> structures{nested_structure<Types>()...};
  static constexpr auto basic_types =
      structures<bool, char, std::byte, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                 std::uint16_t, std::uint32_t, std::uint64_t, float, double, std::string>;

  bool is_over() const noexcept { return found_ != nullptr || steps_ >= most_steps; }

  void vary(const Structure& part, const Place* place) {
    for (const Structure* basic : basic_types) {
      try_part(*basic, place);
    }
    if (part.is_list()) {
      vary_list(part, place);
    } else if (part.code() == TypeCode::array) {
      for (std::uint64_t length = 0; length <= longest_array; ++length) {
        try_part(make_structure(TypeCode::array, length, part.parts), place);
      }
    }
    for (std::size_t index = 0; index < part.parts.size() && !is_over(); ++index) {
      const Place inner{part, index, place};
      vary(*part.parts[index], &inner);
    }
  }

  void vary_list(const Structure& list, const Place* place) {
    // The added part moves from the back to the front.
    PartList longer(list.parts.size() + 1);
    std::copy(list.parts.begin(), list.parts.end(), longer.begin());
    for (std::size_t index = longer.size(); index-- > 0;) {
      for (const Structure* basic : basic_types) {
        longer[index] = basic;
        try_parts(list, longer, place);
      }
      longer[index] = index > 0 ? longer[index - 1] : nullptr;
    }
    for (std::size_t index = 0; index < list.parts.size() && !is_over(); ++index) {
      PartList parts(list.parts.begin(), list.parts.end());
      for (std::size_t other = 0; other < index; ++other) {
        std::swap(parts[index], parts[other]);
        try_parts(list, parts, place);
        std::swap(parts[index], parts[other]);
      }
      parts.erase(parts.begin() + static_cast<std::ptrdiff_t>(index));
      try_parts(list, parts, place);
    }
  }

  void try_parts(const Structure& original, const PartList& parts, const Place* place) {
    try_part(make_structure(original.code(), original.detail, parts, original.name), place);
  }

  /// Builds the whole type around `part`, from the inside out.
  void try_part(const Structure& part, const Place* place) {
    if (is_over()) {
      return;
    }
    ++steps_;
    if (place == nullptr) {
      found_ = part.fingerprint == wanted_ ? structure_table.enter(part) : nullptr;
      return;
    }
    PartList parts(place->parent.parts.begin(), place->parent.parts.end());
    parts[place->index] = &part;
    try_parts(place->parent, parts, place->outer);
  }

  std::uint64_t wanted_;
  std::size_t steps_ = 0;
  const Structure* found_ = nullptr;
};

}  // namespace rankmesh::detail
