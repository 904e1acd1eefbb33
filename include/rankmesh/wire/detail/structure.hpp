// What a type is made of, as far as the wire is concerned, and the fingerprint that follows from that.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include <rankmesh/wire/detail/type_code.hpp>

namespace rankmesh::detail {

/// A node of a tree. A recursive type ends in a leaf that says how many levels up it repeats.
struct Structure {
  using Parts = std::span<const Structure* const>;

  constexpr TypeCode code() const noexcept { return outer_code(fingerprint); }

  /// Whether the parts are members or alternatives. Any other type has one part at most.
  constexpr bool is_list() const noexcept {
    return code() == TypeCode::aggregate || code() == TypeCode::tuple || code() == TypeCode::variant;
  }

  std::uint64_t fingerprint = 0;
  /// An array's length, a wide character's size, a floating-point type's digits, a recursion's levels, the hash of
  /// `name`, or 1 for an aggregate that has bit-fields.
  std::uint64_t detail = 0;
  Parts parts;
  std::string_view name;  ///< of a `Serializer`
};

constexpr std::uint64_t hash_of_name(std::string_view name) noexcept {
  std::uint64_t hash = 0;
  for (const char letter : name) {
    hash = mix_bits(hash, static_cast<unsigned char>(letter));
  }
  return hash;
}

/// Borrows `parts` and `name`.
constexpr Structure make_structure(TypeCode code, std::uint64_t detail, Structure::Parts parts,
                                   std::string_view name = {}) noexcept {
  auto spelling = static_cast<std::uint64_t>(code);
  std::uint64_t hash = mix_bits(mix_bits(0, spelling), detail);
  for (const Structure* part : parts) {
    hash = mix_bits(hash, part->fingerprint);
  }
  if (code >= TypeCode::complex) {
    spelling |= parts[0]->fingerprint << type_code_bits;
  }
  return {(hash & ~type_spelling_mask) | (spelling & type_spelling_mask), detail, parts, name};
}

}  // namespace rankmesh::detail
