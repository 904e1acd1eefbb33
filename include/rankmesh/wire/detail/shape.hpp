// Sorts types into the few shapes that the serializer knows.
#pragma once

#include <array>
#include <bit>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <rankmesh/util/detail/members.hpp>
#include <rankmesh/wire/detail/short_float.hpp>
#include <rankmesh/wire/serializer.hpp>

namespace rankmesh::detail {

static_assert(std::endian::native == std::endian::little, "rankmesh: the wire format is little-endian");

template <class T, template <class...> class Template>
inline constexpr bool is_instance_of = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_instance_of<Template<Arguments...>, Template> = true;

template <class T>
inline constexpr bool is_std_array = false;
template <class Element, std::size_t Size>
inline constexpr bool is_std_array<std::array<Element, Size>> = true;

template <class T>
concept Customized = requires(const T& value) {
  { Serializer<T>::name } -> std::convertible_to<std::string_view>;
  Serializer<T>::save(value);
};

template <Customized T>
using StandInOf = std::remove_cvref_t<decltype(Serializer<T>::save(std::declval<const T&>()))>;

enum class Shape {
  unknown,
  pointer,
  derived,
  custom,
  boolean,
  number,
  array,
  sequence,
  optional,
  variant,
  tuple,
  aggregate
};

template <class T>
consteval Shape classify() {
  if constexpr (Customized<T>) {
    return Shape::custom;
  } else if constexpr (std::is_pointer_v<T> || std::is_member_pointer_v<T> || std::is_null_pointer_v<T>) {
    return Shape::pointer;
  } else if constexpr (std::is_same_v<T, bool>) {
    return Shape::boolean;
  } else if constexpr (std::is_arithmetic_v<T> || ShortFloat<T> || std::is_enum_v<T> ||
                       is_instance_of<T, std::complex>) {
    return Shape::number;
  } else if constexpr (is_std_array<T>) {
    return Shape::array;
  } else if constexpr (is_instance_of<T, std::optional>) {
    return Shape::optional;
  } else if constexpr (is_instance_of<T, std::variant>) {
    return Shape::variant;
  } else if constexpr (is_instance_of<T, std::tuple> || is_instance_of<T, std::pair>) {
    return Shape::tuple;
  } else if constexpr (std::is_class_v<T> && std::is_aggregate_v<T>) {
    return PlainAggregate<T> ? Shape::aggregate : Shape::derived;
  } else if constexpr (std::ranges::forward_range<const T>) {
    // A path is a range of paths, which would never end.
    return std::is_same_v<std::ranges::range_value_t<const T>, T> ? Shape::unknown : Shape::sequence;
  } else {
    return Shape::unknown;
  }
}

template <class T>
inline constexpr Shape shape_of = classify<T>();

template <class... Types>
struct TypeList {};

template <class T>
struct ElementType {
  using Type = std::ranges::range_value_t<T>;
};
template <class T>
  requires requires { typename T::mapped_type; }
struct ElementType<T> {
  using Type = std::pair<typename T::key_type, typename T::mapped_type>;
};

/// What a range holds; for a map, without the const on the key.
template <class T>
using ElementOf = typename ElementType<T>::Type;

/// A member that is a built-in array is encoded like a `std::array`.
template <class T>
struct MemberType : std::remove_cv<T> {};
template <class Element, std::size_t Size>
struct MemberType<Element[Size]> : std::type_identity<std::array<typename MemberType<Element>::type, Size>> {};

struct ListMembers {
  template <class... Members>
  TypeList<Members...> operator()(const Members&... /*members*/) const noexcept {
    return {};
  }
};

template <PlainAggregate T>
using MembersOf = decltype(visit_members(std::declval<const T&>(), ListMembers()));

template <class T>
consteval auto list_parts() {
  constexpr Shape shape = shape_of<T>;
  if constexpr (shape == Shape::custom) {
    return TypeList<StandInOf<T>>();
  } else if constexpr (shape == Shape::array || shape == Shape::sequence) {
    return TypeList<ElementOf<T>>();
  } else if constexpr (shape == Shape::optional || shape == Shape::variant || shape == Shape::tuple) {
    return []<template <class...> class Template, class... Parts>(Template<Parts...>*) {
      return TypeList<std::remove_cvref_t<Parts>...>();
    }(static_cast<T*>(nullptr));
  } else if constexpr (shape == Shape::aggregate) {
    return []<class... Members>(TypeList<Members...>) {
      return TypeList<typename MemberType<Members>::type...>();
    }(MembersOf<T>());
  } else {
    return TypeList<>();
  }
}

/// The types that a `T` is directly made of.
template <class T>
using PartsOf = decltype(list_parts<T>());

/// Whether a `T` is only numbers at fixed places. If `Exact`, its memory must also be its encoding, and any bytes must
/// be a valid `T`, which rules out padding, bit-fields and bool.
template <class T, bool Exact>
consteval bool is_block() {
  constexpr Shape shape = shape_of<T>;
  if constexpr (shape == Shape::number || shape == Shape::boolean) {
    return shape == Shape::number || !Exact;
  } else if constexpr (shape == Shape::array) {
    return std::tuple_size_v<T> > 0 && is_block<ElementOf<T>, Exact>();
  } else if constexpr (shape == Shape::aggregate && std::is_trivially_copyable_v<T>) {
    return []<class... Fields>(TypeList<Fields...>) {
      const bool padded = (std::size_t{0} + ... + sizeof(Fields)) != sizeof(T);
      return std::is_copy_assignable_v<T> && (is_block<Fields, Exact>() && ...) &&
             !(Exact && (padded || has_bit_field<T>()));
    }(PartsOf<T>());
  } else {
    return false;
  }
}

/// A type that is encoded by copying its memory.
template <class T>
concept Flat = is_block<T, true>();

/// A range that a whole message can be, element after element.
template <class T>
concept Sequence = shape_of<T> == Shape::sequence || shape_of<T> == Shape::array;

template <class T>
concept FlatSequence = Sequence<T> && std::ranges::contiguous_range<T> && Flat<ElementOf<T>>;

template <class T>
concept Text = is_instance_of<T, std::basic_string> || is_instance_of<T, std::basic_string_view>;

template <class T>
struct OwnedType {
  using Type = T;
};
template <class Element, std::size_t Extent>
struct OwnedType<std::span<Element, Extent>> {
  using Type = std::vector<typename OwnedType<std::remove_cv_t<Element>>::Type>;
};
template <class Character, class Traits>
struct OwnedType<std::basic_string_view<Character, Traits>> {
  using Type = std::basic_string<Character, Traits>;
};
template <class First, class Second>
struct OwnedType<std::pair<First, Second>> {
  using Type = std::pair<typename OwnedType<std::remove_cvref_t<First>>::Type,
                         typename OwnedType<std::remove_cvref_t<Second>>::Type>;
};
template <class... Parts>
struct OwnedType<std::tuple<Parts...>> {
  using Type = std::tuple<typename OwnedType<std::remove_cvref_t<Parts>>::Type...>;
};
template <class Element, std::size_t Size>
struct OwnedType<Element[Size]> {
  using Type = std::conditional_t<std::is_same_v<Element, char>, std::string, std::array<Element, Size>>;
};

/// The type in which a sent value comes back: itself, unless it is a view or a built-in array, or a tuple with one.
template <class T>
using Owned = typename OwnedType<std::remove_cvref_t<T>>::Type;

}  // namespace rankmesh::detail
