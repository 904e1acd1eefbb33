// A 64-bit hash of any values that is the same in every process, run, compiler and locale.
// Hashes are stored by users, so nothing here may change a result. docs/reference/hash64bits.md is the specification.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <locale>
#include <ranges>
#include <sstream>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <utility>

#include <rankmesh/util/detail/hash/record.hpp>
#include <rankmesh/util/detail/hash/shape.hpp>

namespace rankmesh {

namespace detail::hashing {

template <class T>
Record record_of(const T& value);

// Calls `visit` on each element. A proxy for a number, as std::vector<bool> gives, becomes the number.
template <class R, class Visitor>
void for_each_element(const R& range, Visitor visit) {
  std::conditional_t<std::ranges::input_range<const R>, const R&, R> iterable = range;
  using Element = std::ranges::range_value_t<decltype(iterable)>;
  for (auto&& element : iterable) {
    if constexpr (std::is_arithmetic_v<Element>) {
      visit(static_cast<Element>(element));
    } else {
      visit(element);
    }
  }
}

template <class R>
Record range_record(const R& range) {
  using Element = std::ranges::range_value_t<std::conditional_t<std::ranges::input_range<const R>, const R, R>>;
  if constexpr (!OneOf<Element, char, char8_t, std::byte>) {
    RunningDigest<Record> digest;
    for_each_element(range, [&digest](const auto& element) { digest.add(hashing::record_of(element)); });
    return {Kind::sequence, digest.finish()};
  } else if constexpr (std::ranges::contiguous_range<const R> && std::ranges::sized_range<const R>) {
    return {Kind::text, digest_bytes(std::ranges::data(range), std::ranges::size(range))};
  } else {
    RunningDigest<Element> digest;
    for_each_element(range, [&digest](Element byte) { digest.add(byte); });
    return {Kind::text, digest.finish()};
  }
}

// A sum does not depend on the order of its terms and, unlike exclusive or, does not cancel repeated ones.
template <class R>
Record unordered_record(const R& range) {
  std::uint64_t count = 0;
  std::uint64_t sum = 0;
  for_each_element(range, [&](const auto& element) {
    ++count;
    sum += digest_of(hashing::record_of(element));
  });
  return {Kind::unordered, digest_of<Word>(count, sum)};
}

template <class T>
Record string_record(const T& value) {
  if constexpr (OneOf<T, char, char8_t>) {
    return {Kind::text, digest_bytes(&value, 1)};
  } else if constexpr (Character<T>) {
    return integer_record(value);
  } else if constexpr (CharacterArray<T>) {
    // A buffer may be full, with no NUL to end it.
    const std::basic_string_view whole{value, std::extent_v<T>};
    return hashing::range_record(whole.substr(0, whole.find(std::remove_extent_t<T>{})));
  } else if constexpr (CharacterPointer<T>) {
    const auto* const pointer = value;
    if (pointer == nullptr) {
      throw std::invalid_argument("hash64bits: a null character pointer is not a string");
    }
    return hashing::range_record(std::basic_string_view{pointer});
  } else {
    return hashing::range_record(value);
  }
}

template <class T>
Record number_record(T value) {
  if constexpr (std::same_as<T, bool>) {
    return {Kind::boolean, std::uint64_t{value}};
  } else if constexpr (Integer<T>) {
    return integer_record(value);
  } else if constexpr (Complex<T>) {
    return {Kind::complex, digest_of(hashing::record_of(value.real()), hashing::record_of(value.imag()))};
  } else {
    return floating_record(static_cast<std::common_type_t<T, double>>(value));
  }
}

// Each value gets a new stream, so that no operator can leave flags behind for the next.
template <class T>
Record printed_record(const T& value) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  stream.precision(std::numeric_limits<double>::max_digits10);
  printing::print(stream, value);
  if (stream.fail()) {
    throw std::invalid_argument("hash64bits: the operator<< of an argument failed");
  }
  return hashing::range_record(stream.view());
}

template <class T>
Record optional_record(const T& value) {
  if constexpr (Optional<T>) {
    if (value.has_value()) {
      return {Kind::optional, digest_of(hashing::record_of(*value))};
    }
  }
  return {Kind::optional, digest_of()};
}

// Finds `get` where a structured binding would: as a member, or else by argument-dependent lookup.
template <std::size_t Index, class T>
Record element_record(const T& tuple) {
  if constexpr (requires { tuple.template get<Index>(); }) {
    return hashing::record_of(tuple.template get<Index>());
  } else {
    using std::get;
    return hashing::record_of(get<Index>(tuple));
  }
}

template <class T>
Record tuple_record(const T& tuple) {
  return [&]<std::size_t... Indices>(std::index_sequence<Indices...>) {
    return Record{Kind::sequence, digest_of(hashing::element_record<Indices>(tuple)...)};
  }(std::make_index_sequence<std::tuple_size_v<T>>{});
}

template <class T>
Record aggregate_record(const T& aggregate) {
  return visit_members(aggregate, [](const auto&... members) {
    return Record{Kind::sequence, digest_of(hashing::record_of(members)...)};
  });
}

template <class T>
Record record_of(const T& value) {
  constexpr Shape shape = shape_of<std::remove_cv_t<T>>();
  static_assert(shape != Shape::pointer,
                "hash64bits does not take a pointer, whose address differs between processes; hash what it points to");
  static_assert(shape != Shape::unsupported,
                "hash64bits takes strings, numbers, enums, types with operator<<, and ranges, tuples, optionals and "
                "plain aggregates of those");
  if constexpr (shape == Shape::string) {
    return hashing::string_record(value);
  } else if constexpr (shape == Shape::path) {
    return hashing::range_record(value.native());
  } else if constexpr (shape == Shape::number) {
    return hashing::number_record(value);
  } else if constexpr (shape == Shape::printable) {
    return hashing::printed_record(value);
  } else if constexpr (shape == Shape::enumeration) {
    return integer_record(static_cast<std::underlying_type_t<T>>(value));
  } else if constexpr (shape == Shape::optional) {
    return hashing::optional_record(value);
  } else if constexpr (shape == Shape::unordered) {
    return hashing::unordered_record(value);
  } else if constexpr (shape == Shape::range) {
    return hashing::range_record(value);
  } else if constexpr (shape == Shape::tuple) {
    return hashing::tuple_record(value);
  } else if constexpr (shape == Shape::aggregate) {
    return hashing::aggregate_record(value);
  } else {
    return {};  // Already rejected above; returning keeps that the only error.
  }
}

}  // namespace detail::hashing

/// XXH3 of strings, paths, numbers, enums and types with `operator<<`, and of ranges, tuples, optionals and plain
/// aggregates of them. Stable across machines and releases; not cryptographic. Only `operator<<` may allocate.
/// Throws `std::invalid_argument` for a null character pointer, or if an `operator<<` fails its stream.
template <class... Args>
[[nodiscard]] std::uint64_t hash64bits(const Args&... args) {
  return detail::hashing::digest_of(detail::hashing::record_of(args)...);
}

}  // namespace rankmesh
