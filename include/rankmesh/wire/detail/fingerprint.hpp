// Gives each type its `Structure`, and so the 64-bit fingerprint that every message carries.
//
// No compiler-made name goes into a fingerprint, so it is the same everywhere.
#pragma once

#include <bit>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

#include <rankmesh/wire/detail/shape.hpp>
#include <rankmesh/wire/detail/structure.hpp>
#include <rankmesh/wire/detail/structure_table.hpp>
#include <rankmesh/wire/detail/type_code.hpp>

namespace rankmesh::detail {

template <TypeCode Code, std::uint64_t Detail = 0>
inline constexpr Structure leaf_structure = make_structure(Code, Detail, {});

template <TypeCode Code, const Structure* Part>
struct Wrapped {
  static constexpr const Structure* part = Part;
  static constexpr Structure structure = make_structure(Code, 0, {&part, 1});
};

/// The code for a width of `size` bytes, among codes that double in width.
consteval TypeCode code_for_width(TypeCode first, std::size_t first_size, std::size_t size) {
  return static_cast<TypeCode>(static_cast<int>(first) + std::countr_zero(size / first_size));
}

template <class T>
consteval const Structure* number_structure() {
  if constexpr (std::is_same_v<T, std::byte>) {
    return &leaf_structure<TypeCode::byte>;
  } else if constexpr (std::is_enum_v<T>) {
    return &Wrapped<TypeCode::enumeration, number_structure<std::underlying_type_t<T>>()>::structure;
  } else if constexpr (is_instance_of<T, std::complex>) {
    return &Wrapped<TypeCode::complex, number_structure<typename T::value_type>()>::structure;
  } else if constexpr (std::is_same_v<T, char>) {
    return &leaf_structure<TypeCode::character>;
  } else if constexpr (std::is_same_v<T, wchar_t> || std::is_same_v<T, char8_t> || std::is_same_v<T, char16_t> ||
                       std::is_same_v<T, char32_t>) {
    return &leaf_structure<TypeCode::wide_character, sizeof(T)>;
  } else if constexpr (ShortFloat<T>) {
    return &leaf_structure<TypeCode::float16, static_cast<std::uint64_t>(short_format_of<T>)>;
  } else if constexpr (std::is_floating_point_v<T>) {
    constexpr bool is_long = sizeof(T) > sizeof(double);
    constexpr TypeCode code = is_long ? TypeCode::long_double : code_for_width(TypeCode::float16, 2, sizeof(T));
    // The digits tell apart formats of one width, such as the long double of x86 and of Arm.
    return &leaf_structure<code, std::numeric_limits<T>::digits>;
  } else {
    return &leaf_structure<code_for_width(std::is_signed_v<T> ? TypeCode::int8 : TypeCode::uint8, 1, sizeof(T))>;
  }
}

template <class T>
consteval Structure composite_structure(Structure::Parts parts) {
  constexpr Shape shape = shape_of<T>;
  if constexpr (shape == Shape::array) {
    return make_structure(TypeCode::array, std::tuple_size_v<T>, parts);
  } else if constexpr (shape == Shape::aggregate) {
    // Bit-fields count, so that no wider value is cut to fit one.
    return make_structure(TypeCode::aggregate, has_bit_field<T>() ? 1 : 0, parts);
  } else if constexpr (shape == Shape::custom) {
    const std::string_view name = Serializer<T>::name;
    return make_structure(TypeCode::custom, hash_of_name(name), parts, name);
  } else {
    constexpr TypeCode code = shape == Shape::sequence   ? TypeCode::sequence
                              : shape == Shape::optional ? TypeCode::optional
                              : shape == Shape::variant  ? TypeCode::variant
                                                         : TypeCode::tuple;
    return make_structure(code, 0, parts);
  }
}

template <class T, class... Enclosing>
consteval std::uint64_t levels_up_to() {
  std::uint64_t levels = 0;
  (void)((++levels, std::is_same_v<T, Enclosing>) || ...);
  return levels;
}

template <class T, class Parts, class... Enclosing>
struct Composite;

/// The structure of a `T` found inside `Enclosing`, innermost first.
template <class T, class... Enclosing>
consteval const Structure* nested_structure() {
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
    return &leaf_structure<TypeCode::recursion, levels_up_to<T, Enclosing...>()>;
  } else if constexpr (shape == Shape::boolean) {
    return &leaf_structure<TypeCode::boolean>;
  } else if constexpr (shape == Shape::number) {
    return number_structure<T>();
  } else {
    return &Composite<T, PartsOf<T>, Enclosing...>::structure;
  }
}

template <class T, class... Parts, class... Enclosing>
struct Composite<T, TypeList<Parts...>, Enclosing...> {
  // The null is there because an array cannot be empty.
  static constexpr const Structure* parts[] = {nested_structure<Parts, T, Enclosing...>()..., nullptr};
  static constexpr Structure structure = composite_structure<T>({&parts[0], sizeof...(Parts)});
};

template <class T>
consteval const Structure* message_structure() {
  if constexpr (Sequence<T>) {
    // A message knows its own length, so at this level an array is a sequence like any other.
    return &Wrapped<TypeCode::sequence, nested_structure<ElementOf<T>>()>::structure;
  } else {
    return nested_structure<T>();
  }
}

/// To compile this is to have the program enter the structure in the table as it loads, whichever code it then runs.
template <const Structure* Whole>
consteval std::uint64_t listed_fingerprint() {
  if constexpr (!is_spelled_out(Whole->fingerprint)) {
    (void)&structure_listing<Whole>;
  }
  return Whole->fingerprint;
}

/// The fingerprint of a message that is a `T`. Naming it is also what checks that `T` is serializable.
template <class T>
inline constexpr std::uint64_t fingerprint = listed_fingerprint<message_structure<std::remove_cvref_t<T>>()>();

/// The fingerprint of a `T` as `encode` writes it, where an array, which has no count, differs from other sequences.
template <class T>
inline constexpr std::uint64_t encoded_fingerprint = listed_fingerprint<nested_structure<std::remove_cvref_t<T>>()>();

}  // namespace rankmesh::detail
