// Gives each type a 64-bit fingerprint of its structure, which every message carries.
//
// No compiler-made name goes into it, so it is the same everywhere. The low 24 bits spell the three outermost type
// codes, which lets a receiver name a type that it was never compiled with; the rest is a hash of the whole structure.
#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include <rankmesh/wire/detail/shape.hpp>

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

template <std::same_as<std::uint64_t>... Parts>
constexpr std::uint64_t make_fingerprint(TypeCode code, std::uint64_t detail, Parts... parts) noexcept {
  auto spelling = static_cast<std::uint64_t>(code);
  std::uint64_t hash = mix_bits(mix_bits(0, spelling), detail);
  ((hash = mix_bits(hash, parts)), ...);
  if (code >= TypeCode::complex) {
    ((spelling |= parts << type_code_bits), ...);
  }
  return (hash & ~type_spelling_mask) | (spelling & type_spelling_mask);
}

template <class T>
consteval std::uint64_t number_fingerprint() {
  const auto by_width = [](TypeCode one_byte) {
    return static_cast<TypeCode>(static_cast<int>(one_byte) + std::countr_zero(sizeof(T)));
  };
  if constexpr (std::is_same_v<T, std::byte>) {
    return make_fingerprint(TypeCode::byte, 0);
  } else if constexpr (std::is_enum_v<T>) {
    return make_fingerprint(TypeCode::enumeration, 0, number_fingerprint<std::underlying_type_t<T>>());
  } else if constexpr (is_instance_of<T, std::complex>) {
    return make_fingerprint(TypeCode::complex, 0, number_fingerprint<typename T::value_type>());
  } else if constexpr (std::is_same_v<T, char>) {
    return make_fingerprint(TypeCode::character, 0);
  } else if constexpr (std::is_same_v<T, wchar_t> || std::is_same_v<T, char8_t> || std::is_same_v<T, char16_t> ||
                       std::is_same_v<T, char32_t>) {
    return make_fingerprint(TypeCode::wide_character, sizeof(T));
  } else if constexpr (std::is_floating_point_v<T>) {
    // The digits tell apart formats of one width, such as the long double of x86 and of Arm.
    constexpr auto before_half = static_cast<TypeCode>(static_cast<int>(TypeCode::float16) - 1);
    return make_fingerprint(sizeof(T) > sizeof(double) ? TypeCode::long_double : by_width(before_half),
                            std::numeric_limits<T>::digits);
  } else {
    return make_fingerprint(by_width(std::is_signed_v<T> ? TypeCode::int8 : TypeCode::uint8), 0);
  }
}

/// The fingerprint of a `T` found inside `Enclosing`, innermost first.
template <class T, class... Enclosing>
consteval std::uint64_t nested_fingerprint() {
  constexpr Shape shape = shape_of<T>;
  static_assert(shape != Shape::pointer,
                "rankmesh: a pointer cannot be sent, because an address means nothing to another rank. "
                "Send what it points to: a value, a std::span or a std::string_view.");
  static_assert(shape != Shape::derived,
                "rankmesh: an aggregate that has a base class cannot be taken apart. Make the base a member, "
                "or specialize rankmesh::Serializer for it.");
  static_assert(shape != Shape::unknown,
                "rankmesh: this type is not serializable. Make it an aggregate of serializable members, "
                "or specialize rankmesh::Serializer for it.");

  if constexpr ((std::is_same_v<T, Enclosing> || ...)) {
    std::uint64_t levels_up = 0;
    (void)((++levels_up, std::is_same_v<T, Enclosing>) || ...);
    return make_fingerprint(TypeCode::recursion, levels_up);
  } else if constexpr (shape == Shape::boolean) {
    return make_fingerprint(TypeCode::boolean, 0);
  } else if constexpr (shape == Shape::number) {
    return number_fingerprint<T>();
  } else {
    TypeCode code = shape == Shape::sequence   ? TypeCode::sequence
                    : shape == Shape::optional ? TypeCode::optional
                    : shape == Shape::variant  ? TypeCode::variant
                    : shape == Shape::tuple    ? TypeCode::tuple
                                               : TypeCode::aggregate;
    std::uint64_t detail = 0;
    if constexpr (shape == Shape::array) {
      code = TypeCode::array;
      detail = std::tuple_size_v<T>;
    } else if constexpr (shape == Shape::aggregate) {
      detail = has_bit_field<T>() ? 1 : 0;  // so that no wider value is cut to fit one
    } else if constexpr (shape == Shape::custom) {
      code = TypeCode::custom;
      for (const char letter : std::string_view(Serializer<T>::name)) {
        detail = mix_bits(detail, static_cast<unsigned char>(letter));
      }
    }
    return [&]<class... Parts>(TypeList<Parts...>) {
      return make_fingerprint(code, detail, nested_fingerprint<Parts, T, Enclosing...>()...);
    }(PartsOf<T>());
  }
}

template <class T>
consteval std::uint64_t message_fingerprint() {
  if constexpr (Sequence<T>) {
    // A message knows its own length, so at this level an array is a sequence like any other.
    return make_fingerprint(TypeCode::sequence, 0, nested_fingerprint<ElementOf<T>>());
  } else {
    return nested_fingerprint<T>();
  }
}

/// The fingerprint of a message that is a `T`. Naming it is also what checks that `T` is serializable.
template <class T>
inline constexpr std::uint64_t fingerprint = message_fingerprint<std::remove_cvref_t<T>>();

/// The fingerprint of a `T` as `encode` writes it, where an array, which has no count, differs from other sequences.
template <class T>
inline constexpr std::uint64_t encoded_fingerprint = nested_fingerprint<std::remove_cvref_t<T>>();

/// The fingerprint of a message that is a whole built-in array of characters. It suits any receive that `type` suits.
constexpr std::uint64_t as_character_array(std::uint64_t type) noexcept {
  return type ^ ~type_spelling_mask;
}

inline TypeCode outer_code(std::uint64_t type) noexcept {
  return static_cast<TypeCode>(type);
}

/// Names a type as far as its fingerprint spells it.
inline std::string describe_type(std::uint64_t type) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"...",      "bool",     "char",        "wide char",    "byte",     "int8",    "int16",       "int32",
       "int64",    "int128",   "uint8",       "uint16",       "uint32",   "uint64",  "uint128",     "half",
       "float",    "double",   "long double", "tuple",        "struct",   "variant", "custom type", "itself",
       "complex ", "enum of ", "array of ",   "sequence of ", "optional "});
  type &= type_spelling_mask;
  const TypeCode code = outer_code(type);
  const std::uint64_t part = type >> type_code_bits;
  if (code > TypeCode::optional) {
    return "unknown type";
  }
  if (code == TypeCode::sequence && outer_code(part) == TypeCode::character) {
    return "string";
  }
  std::string name(names[static_cast<std::size_t>(code)]);
  return code >= TypeCode::complex ? name + describe_type(part) : name;
}

/// Like "100 x float" for a sequence, and the type alone for anything else.
inline std::string describe_values(std::uint64_t type, std::uint64_t count) {
  if (outer_code(type) != TypeCode::sequence) {
    return describe_type(type);
  }
  return concat(count, " x ", describe_type((type & type_spelling_mask) >> type_code_bits));
}

/// What to add to the name of `type` where it differs from `other`, yet has the same name.
inline std::string_view hidden_difference(std::uint64_t type, std::uint64_t other) noexcept {
  return type != other && ((type ^ other) & type_spelling_mask) == 0 ? " (of another structure)" : "";
}

}  // namespace rankmesh::detail
