// Turns values into bytes and back.
//
// Numbers are copied as they are. A bool and an optional's flag take one byte, a variant's index four, and the length
// of a nested sequence eight. A value without parts takes one byte, so every value takes at least one: a length can
// then be checked against the bytes that are left before anything is allocated for it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <ranges>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include <rankmesh/util/bytes.hpp>
#include <rankmesh/util/detail/containers/resize_for_overwrite.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>
#include <rankmesh/wire/detail/rebuilding.hpp>
#include <rankmesh/wire/detail/shape.hpp>

namespace rankmesh::detail {

/// How many sequences deep a received value may be.
inline constexpr int max_nesting = 256;

template <class T>
inline constexpr bool has_no_parts = [] {
  if constexpr (shape_of<T> == Shape::array) {
    return std::tuple_size_v<T> == 0;
  } else {
    return (shape_of<T> == Shape::tuple || shape_of<T> == Shape::aggregate) && std::is_same_v<PartsOf<T>, TypeList<>>;
  }
}();

template <class T>
void encode(ByteBuffer& out, const T& value);

template <Sequence T>
void encode_elements(ByteBuffer& out, const T& range) {
  if constexpr (FlatSequence<T>) {
    out.append(std::as_bytes(std::span(range)));
  } else {
    for (const auto& element : range) {
      encode<std::ranges::range_value_t<const T>>(out, element);
    }
  }
}

template <class Member>
void encode_member(ByteBuffer& out, const Member& member) {
  if constexpr (Flat<typename MemberType<Member>::type>) {
    out.append(bytes_of(member));
  } else if constexpr (std::is_array_v<Member>) {
    for (const auto& element : member) {
      encode_member(out, element);
    }
  } else {
    encode(out, member);
  }
}

template <class T>
void encode(ByteBuffer& out, const T& value) {
  constexpr Shape shape = shape_of<T>;
  if constexpr (Flat<T> || shape == Shape::boolean) {
    out.append(bytes_of(value));
  } else if constexpr (has_no_parts<T>) {
    encode(out, false);
  } else if constexpr (shape == Shape::custom) {
    encode(out, Serializer<T>::save(value));
  } else if constexpr (shape == Shape::array) {
    encode_elements(out, value);
  } else if constexpr (shape == Shape::sequence) {
    encode(out, static_cast<std::uint64_t>(std::ranges::distance(value)));
    encode_elements(out, value);
  } else if constexpr (shape == Shape::optional) {
    encode(out, value.has_value());
    if (value) {
      encode(out, *value);
    }
  } else if constexpr (shape == Shape::variant) {
    encode(out, static_cast<std::uint32_t>(value.index()));
    std::visit([&](const auto& alternative) { encode(out, alternative); }, value);
  } else if constexpr (shape == Shape::tuple) {
    std::apply([&](const auto&... parts) { (encode(out, parts), ...); }, value);
  } else if constexpr (shape == Shape::aggregate) {
    visit_members(value, [&](const auto&... members) { (encode_member(out, members), ...); });
  }
}

/// A position in bytes that nobody vouches for.
class ByteReader {
 public:
  explicit ByteReader(ConstBytes bytes) noexcept : rest_(bytes) {}

  std::size_t left() const noexcept { return rest_.size(); }

  /// Checks that `count` items of `size` bytes each are left.
  void expect(std::uint64_t count, std::size_t size) const {
    if (count > rest_.size() / size) {
      throw Error(Errc::truncated,
                  concat("the value claims ", count, " x ", size, " more bytes, but ", rest_.size(), " are left"));
    }
  }

  ConstBytes take(std::uint64_t count, std::size_t size = 1) {
    expect(count, size);
    const ConstBytes taken = rest_.first(count * size);
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  void expect_end() const {
    if (!rest_.empty()) {
      throw Error(Errc::protocol, concat(rest_.size(), " bytes are left over after the value"));
    }
  }

  void descend() {
    if (++depth_ > max_nesting) {
      throw Error(Errc::protocol, concat("the value is nested more than ", max_nesting, " deep"));
    }
  }
  void ascend() noexcept { --depth_; }

 private:
  ConstBytes rest_;
  int depth_ = 0;
};

template <class T>
T decode(ByteReader& in);

template <class T>
concept Resizable = requires(T& range) { range.resize(std::size_t{}); };

/// A ring buffer, for one, has a capacity that did not travel, and drops what exceeds its own. A set may drop repeats.
template <Sequence T>
void check_all_kept([[maybe_unused]] const T& range, [[maybe_unused]] std::size_t count) {
  if constexpr (std::ranges::sized_range<const T> && !requires { typename T::key_type; }) {
    if (const auto kept = static_cast<std::size_t>(std::ranges::size(range)); kept != count) {
      throw Error(Errc::truncated, concat("a new container of this type has kept ", kept, " of ", count,
                                          " elements; specialize rankmesh::Serializer for it"));
    }
  }
}

/// Decodes elements into a container for as long as `more()` says so. It grows only as elements really arrive.
template <Sequence T, std::predicate More>
T decode_elements(ByteReader& in, More more) {
  using Element = ElementOf<T>;
  check_rebuildable<T>();
  in.descend();
  T range;
  [[maybe_unused]] auto last = [&] {
    if constexpr (requires { range.before_begin(); }) {
      return range.before_begin();
    } else {
      return nullptr;
    }
  }();
  std::size_t count = 0;
  for (; more(); ++count) {
    if constexpr (requires { range.before_begin(); }) {
      last = range.insert_after(last, decode<Element>(in));
    } else if constexpr (requires { range.push_back(std::declval<Element>()); }) {
      range.push_back(decode<Element>(in));
    } else {
      range.insert(range.end(), decode<Element>(in));
    }
  }
  in.ascend();
  check_all_kept(range, count);
  return range;
}

template <Sequence T>
T decode_counted(ByteReader& in) {
  auto count = decode<std::uint64_t>(in);
  if constexpr (FlatSequence<T> && Resizable<T>) {
    check_rebuildable<T>();
    const ConstBytes bytes = in.take(count, sizeof(ElementOf<T>));
    T range;
    resize_for_overwrite(range, count);
    copy_bytes(reinterpret_cast<std::byte*>(std::ranges::data(range)), bytes);
    return range;
  } else {
    in.expect(count, 1);
    return decode_elements<T>(in, [&] { return count-- > 0; });
  }
}

template <class T>
T decode_array(ByteReader& in) {
  if constexpr (std::default_initializable<T>) {
    T array{};
    for (auto& element : array) {
      element = decode<ElementOf<T>>(in);
    }
    return array;
  } else {
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return T{((void)Index, decode<ElementOf<T>>(in))...};
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  }
}

template <class Member>
void decode_member(ByteReader& in, Member& member) {
  if constexpr (Flat<typename MemberType<Member>::type>) {
    copy_bytes(writable_bytes_of(member).data(), in.take(sizeof(Member)));
  } else if constexpr (std::is_array_v<Member>) {
    for (auto& element : member) {
      decode_member(in, element);
    }
  } else {
    member = decode<Member>(in);
  }
}

template <class T>
concept HasArrayMember = shape_of<T> == Shape::aggregate && []<class... Members>(TypeList<Members...>) {
  return (std::is_array_v<Members> || ...);
}(MembersOf<T>());

/// A built-in array cannot be initialized from a value, so these members are assigned.
template <HasArrayMember T>
T decode_by_assignment(ByteReader& in) {
  constexpr bool is_assignable = std::is_move_assignable_v<T> && !has_bit_field<T>();
  static_assert(is_assignable,
                "rankmesh: an aggregate with a built-in array cannot also have a bit-field or a const member. "
                "Use std::array for the array, or specialize rankmesh::Serializer for it.");
  T value{};
  if constexpr (is_assignable) {
    visit_members(value, [&](auto&... members) { (decode_member(in, members), ...); });
  }
  return value;
}

template <class T, std::size_t Index = 0>
T decode_alternative(ByteReader& in, std::uint32_t index) {
  if constexpr (Index == std::variant_size_v<T>) {
    throw Error(Errc::protocol, concat("the variant has no alternative ", index));
  } else if (index == Index) {
    return T(std::in_place_index<Index>, decode<std::remove_cv_t<std::variant_alternative_t<Index, T>>>(in));
  } else {
    return decode_alternative<T, Index + 1>(in, index);
  }
}

template <class T>
T decode(ByteReader& in) {
  constexpr Shape shape = shape_of<T>;
  if constexpr (Flat<T>) {
    T value;
    copy_bytes(writable_bytes_of(value).data(), in.take(sizeof(T)));
    return value;
  } else if constexpr (shape == Shape::boolean) {
    const auto byte = decode<std::uint8_t>(in);
    if (byte > 1) {
      throw Error(Errc::protocol, concat("a bool holds ", byte));
    }
    return byte == 1;
  } else if constexpr (has_no_parts<T>) {
    decode<bool>(in);
    return T{};
  } else if constexpr (shape == Shape::custom) {
    in.descend();  // a stand-in can hold its own type behind a pointer, with no sequence between
    T value = Serializer<T>::load(decode<Owned<StandInOf<T>>>(in));
    in.ascend();
    return value;
  } else if constexpr (shape == Shape::array) {
    return decode_array<T>(in);
  } else if constexpr (shape == Shape::sequence) {
    return decode_counted<T>(in);
  } else if constexpr (shape == Shape::optional) {
    return decode<bool>(in) ? T(std::in_place, decode<std::remove_cv_t<typename T::value_type>>(in)) : T();
  } else if constexpr (shape == Shape::variant) {
    return decode_alternative<T>(in, decode<std::uint32_t>(in));
  } else if constexpr (HasArrayMember<T>) {
    return decode_by_assignment<T>(in);
  } else {
    // Braces evaluate from left to right. A bit-field gets a value that came from one.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
    return [&]<class... Parts>(TypeList<Parts...>) { return T{decode<Parts>(in)...}; }(PartsOf<T>());
#pragma GCC diagnostic pop
  }
}

}  // namespace rankmesh::detail
