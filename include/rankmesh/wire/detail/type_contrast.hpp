// The words for two types that should have been the same: both structures, and the first member that differs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/wire/detail/signature.hpp>
#include <rankmesh/wire/detail/structure_search.hpp>
#include <rankmesh/wire/detail/structure_table.hpp>
#include <rankmesh/wire/detail/structure_text.hpp>

namespace rankmesh::detail {

/// With these, a whole error stays well within what one rank can pass on to another.
inline constexpr std::size_t longest_type_text = 400;
inline constexpr std::size_t longest_member_text = 160;

/// A type, and the number of its elements if it is a sequence of known length.
struct TypedValues {
  std::uint64_t type = 0;
  std::uint64_t count = Signature::any_count;
};

struct TypeContrast {
  std::string first;
  std::string second;
  std::string remark;  ///< empty, or a clause that ends the sentence, with its semicolon
};

/// Where two structures part ways.
struct Divergence {
  std::vector<std::size_t> path;
  std::string place;  ///< like "member 2 of member 1"; empty if they differ before any member
  /// The innermost members on the path, one of which is null if its list has ended.
  const Structure* first = nullptr;
  const Structure* second = nullptr;
  std::size_t member_depth = 0;  ///< how much of the path leads to those
};

inline Divergence divergence_of(const Structure* first, const Structure* second) {
  const auto part = [](const Structure* whole, std::size_t index) {
    return index < whole->parts.size() ? whole->parts[index] : nullptr;
  };
  Divergence found;
  while (first != nullptr && second != nullptr && first->code() == second->code() &&
         (first->is_list() || first->detail == second->detail)) {
    const std::size_t shared = std::min(first->parts.size(), second->parts.size());
    std::size_t index = 0;
    while (index < shared && first->parts[index]->fingerprint == second->parts[index]->fingerprint) {
      ++index;
    }
    if (index == first->parts.size() && index == second->parts.size()) {
      break;
    }
    found.path.push_back(index);
    if (first->is_list()) {
      found.place = concat(first->code() == TypeCode::variant ? "alternative " : "member ", index + 1,
                           found.place.empty() ? "" : " of ", found.place);
      found.first = part(first, index);
      found.second = part(second, index);
      found.member_depth = found.path.size();
    }
    first = part(first, index);
    second = part(second, index);
  }
  return found;
}

inline std::string remark_on(const Divergence& divergence) {
  if (divergence.place.empty()) {
    return "";
  }
  const PartPath rest = PartPath(divergence.path).subspan(divergence.member_depth);
  const auto words = [&](const Structure* member) {
    return member != nullptr ? describe_structure(*member, rest, longest_member_text) : "none";
  };
  return concat("; they first differ in ", abridged(divergence.place, longest_member_text), ": ",
                words(divergence.first), " and ", words(divergence.second));
}

/// Null if this process has no such type, or if the fingerprint spells it out and nothing has listed it.
inline const Structure* known_structure(std::uint64_t type) noexcept {
  const Structure* const structure = structure_table.find(type);
  return structure != nullptr ? structure : structure_table.find(as_character_array(type));
}

/// Without a structure, it gives what the fingerprint spells.
inline std::string describe_values(TypedValues values, const Structure* structure = nullptr, PartPath path = {}) {
  const bool is_counted = values.count != Signature::any_count && outer_code(values.type) == TypeCode::sequence;
  if (structure == nullptr) {
    return is_counted ? describe_values(values.type, values.count) : describe_type(values.type);
  }
  if (!is_counted) {
    return describe_structure(*structure, path, longest_type_text);
  }
  return concat(values.count, " x ",
                describe_structure(*structure->parts[0], path.empty() ? path : path.subspan(1), longest_type_text));
}

/// `first` may come from another program, and `second` is this rank's own.
[[gnu::cold, gnu::noinline]] inline TypeContrast contrast(TypedValues first, TypedValues second) {
  const Structure* theirs = known_structure(first.type);
  const Structure* const ours = known_structure(second.type);
  if (theirs == nullptr && ours != nullptr && !is_spelled_out(first.type)) {
    theirs = StructureSearch(first.type).near(*ours);
  }
  const Divergence divergence = divergence_of(theirs, ours);
  TypeContrast types{describe_values(first, theirs, divergence.path), describe_values(second, ours, divergence.path),
                     remark_on(divergence)};
  if (ours == nullptr && !is_spelled_out(second.type)) {
    types.remark =
        "; their structures differ, and a program must be linked with -rdynamic to show those of a library "
        "that it loads";
  } else if (theirs == nullptr && !is_spelled_out(first.type)) {
    types.remark =
        "; the first cannot be shown in full, because it comes from another program or version, and this "
        "one has no such type";
  }
  return types;
}

}  // namespace rankmesh::detail
