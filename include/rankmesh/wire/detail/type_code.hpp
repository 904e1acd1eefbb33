// The layout of a fingerprint, and what can be read from one alone.
//
// The low 24 bits spell the three outermost type codes, which lets a receiver name a type that it was never compiled
// with; the rest is a hash of the whole structure.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail {

// The order is part of the wire format.
enum class TypeCode : std::uint8_t {
  nothing,
  boolean,
  character,
  wide_character,
  byte,
  int8,
  int16,
  int32,
  int64,
  int128,
  uint8,
  uint16,
  uint32,
  uint64,
  uint128,
  float16,
  float32,
  float64,
  long_double,
  tuple,
  aggregate,
  variant,
  custom,
  recursion,
  complex,  // from here on, a code is followed by that of its one part
  enumeration,
  array,
  sequence,
  optional,
};

inline constexpr int type_code_bits = 8;
inline constexpr std::uint64_t type_spelling_mask = 0xFF'FFFF;

/// Folds `value` into `state`, with the finalizer of SplitMix64.
constexpr std::uint64_t mix_bits(std::uint64_t state, std::uint64_t value) noexcept {
  std::uint64_t bits = (state ^ value) + 0x9E37'79B9'7F4A'7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58'476D'1CE4'E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D0'49BB'1331'11EB;
  return bits ^ (bits >> 31);
}

/// The fingerprint of a message that is a whole built-in array of characters. It suits any receive that `type` suits.
constexpr std::uint64_t as_character_array(std::uint64_t type) noexcept {
  return type ^ ~type_spelling_mask;
}

constexpr TypeCode outer_code(std::uint64_t type) noexcept {
  return static_cast<TypeCode>(type);
}

/// Whether the spelling leaves nothing to be said about the type.
constexpr bool is_spelled_out(std::uint64_t type) noexcept {
  const TypeCode code = outer_code(type);
  if (code >= TypeCode::complex) {
    return code != TypeCode::array && is_spelled_out((type & type_spelling_mask) >> type_code_bits);
  }
  return code != TypeCode::nothing && code != TypeCode::wide_character && code != TypeCode::float16 &&
         code < TypeCode::long_double;
}

/// For a code that has one part, the name of that part is to follow.
inline std::string_view name_of(TypeCode code) noexcept {
  static constexpr auto names = std::to_array<std::string_view>(
      {"...",      "bool",     "char",        "wide char",    "byte",     "int8",    "int16",       "int32",
       "int64",    "int128",   "uint8",       "uint16",       "uint32",   "uint64",  "uint128",     "half",
       "float",    "double",   "long double", "tuple",        "struct",   "variant", "custom type", "itself",
       "complex ", "enum of ", "array of ",   "sequence of ", "optional "});
  return names[static_cast<std::size_t>(code)];
}

/// Names a type as far as its fingerprint spells it.
inline std::string describe_type(std::uint64_t type) {
  type &= type_spelling_mask;
  const TypeCode code = outer_code(type);
  const std::uint64_t part = type >> type_code_bits;
  if (code > TypeCode::optional) {
    return "unknown type";
  }
  if (code == TypeCode::sequence && outer_code(part) == TypeCode::character) {
    return "string";
  }
  std::string name(name_of(code));
  return code >= TypeCode::complex ? name + describe_type(part) : name;
}

/// Like "100 x float" for a sequence, and the type alone for anything else.
inline std::string describe_values(std::uint64_t type, std::uint64_t count) {
  if (outer_code(type) != TypeCode::sequence) {
    return describe_type(type);
  }
  return concat(count, " x ", describe_type((type & type_spelling_mask) >> type_code_bits));
}

}  // namespace rankmesh::detail
