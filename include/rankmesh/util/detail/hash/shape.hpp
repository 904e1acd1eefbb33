// Decides, from a type alone, which rule of hash64bits applies to it.
#pragma once

#include <complex>
#include <concepts>
#include <optional>
#include <ostream>
#include <ranges>
#include <tuple>
#include <type_traits>

#include <rankmesh/util/detail/hash/record.hpp>
#include <rankmesh/util/detail/members.hpp>

namespace rankmesh::detail::hashing {

namespace printing {

// A stream also accepts what merely converts to a flag, an address or a character. These overloads make such a call
// ill-formed, yet lose to an operator written for the type. They also hide the operators of enclosing namespaces, so
// that only argument-dependent lookup counts and the order of includes cannot change a hash.
void operator<<(std::ostream&, bool) = delete;
void operator<<(std::ostream&, const void*) = delete;
void operator<<(std::ostream&, char) = delete;
void operator<<(std::ostream&, signed char) = delete;
void operator<<(std::ostream&, unsigned char) = delete;

// Called as a function, the operator cannot be one of the stream's members, which take any unscoped enum.
template <class T>
concept PrintableEnum =
    std::is_enum_v<T> && requires(std::ostream& stream, const T& value) { operator<<(stream, value); };

template <class T>
concept PrintableClass =
    (std::is_class_v<T> || std::is_union_v<T>) && requires(std::ostream& stream, const T& value) { stream << value; };

template <class T>
concept Printable = PrintableEnum<T> || PrintableClass<T>;

template <Printable T>
void print(std::ostream& stream, const T& value) {
  stream << value;
}

}  // namespace printing

template <class T>
concept Character = OneOf<std::remove_cv_t<T>, char, char8_t, char16_t, char32_t, wchar_t>;

template <class T>
concept CharacterArray = std::is_bounded_array_v<T> && Character<std::remove_extent_t<T>>;

template <class T>
concept CharacterPointer = std::is_pointer_v<std::decay_t<T>> && Character<std::remove_pointer_t<std::decay_t<T>>>;

template <class T>
concept StringClass = std::ranges::contiguous_range<const T> && Character<std::ranges::range_value_t<const T>> &&
                      requires { typename T::traits_type; };

// Recognized by its members, which spares every user the cost of <filesystem>.
template <class T>
concept Path = requires(const T& path) {
  path.generic_string();
  requires StringClass<std::remove_cvref_t<decltype(path.native())>>;
};

// Smart pointers print their address, which differs from run to run.
template <class T>
concept SmartPointer = requires(const T& pointer) {
  { pointer.get() } -> std::same_as<typename T::element_type*>;
};

template <class T>
concept Pointer = std::is_pointer_v<T> || std::is_member_pointer_v<T> || std::is_null_pointer_v<T> ||
                  std::is_function_v<T> || SmartPointer<T>;

template <class T>
concept Floating = std::same_as<T, long double> || (std::floating_point<T> && sizeof(T) <= sizeof(double));

template <class T>
concept Complex = std::same_as<T, std::complex<typename T::value_type>>;

template <class T>
concept Optional = std::derived_from<T, std::optional<typename T::value_type>>;

// Some views, such as a filter, cannot be iterated while const; a copy of them can.
template <class T>
concept Range = std::ranges::input_range<const T> ||
                (std::ranges::input_range<T> && std::ranges::view<T> && std::copy_constructible<T>);

template <class T>
concept Unordered = Range<T> && requires {
  typename T::hasher;
  typename T::key_equal;
};

template <class T>
concept Tuple = requires { std::tuple_size<T>::value; };

enum class Shape {
  string,
  path,
  number,
  pointer,
  printable,
  enumeration,
  optional,
  unordered,
  range,
  tuple,
  aggregate,
  unsupported,
};

// The order of these tests is the documented precedence.
template <class T>
consteval Shape shape_of() {
  if constexpr (Character<T> || CharacterPointer<T> || StringClass<T>) {
    return Shape::string;
  } else if constexpr (Path<T>) {
    return Shape::path;
  } else if constexpr (Integer<T> || Floating<T> || Complex<T>) {
    return Shape::number;
  } else if constexpr (Pointer<T>) {
    return Shape::pointer;
  } else if constexpr (printing::Printable<T>) {
    return Shape::printable;
  } else if constexpr (std::is_enum_v<T>) {
    return Shape::enumeration;
  } else if constexpr (Optional<T> || std::same_as<T, std::nullopt_t>) {
    return Shape::optional;
  } else if constexpr (Unordered<T>) {
    return Shape::unordered;
  } else if constexpr (Range<T>) {
    return Shape::range;
  } else if constexpr (Tuple<T>) {
    return Shape::tuple;
  } else if constexpr (PlainAggregate<T>) {
    return Shape::aggregate;
  } else {
    return Shape::unsupported;
  }
}

}  // namespace rankmesh::detail::hashing
