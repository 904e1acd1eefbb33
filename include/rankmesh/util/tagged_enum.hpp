// An enumeration declared in one line from its names, which it can print, parse and list.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>
#include <type_traits>

namespace rankmesh {

/// One name of a `TaggedEnum`. A string literal converts to it; `Enumerator{"EXIT", 10}` also gives the value.
template <std::size_t Size>
struct Enumerator {
  consteval Enumerator(const char (&name)[Size]) {
    for (std::size_t index = 0; index < Size; ++index) {
      letters[index] = name[index];
    }
  }

  consteval Enumerator(const char (&name)[Size], std::int64_t given_value) : Enumerator(name) {
    value = given_value;
    has_value = true;
  }

  // Public only because the members of a template argument must be.
  char letters[Size]{};
  std::int64_t value = 0;
  bool has_value = false;
};

namespace detail::enumeration {

template <std::size_t Size>
constexpr std::string_view name_of(const Enumerator<Size>& enumerator) {
  return {enumerator.letters, Size - 1};
}

// As in a C++ enum, a name without a value takes the one after its predecessor's.
template <std::size_t... Sizes>
consteval std::array<std::int64_t, sizeof...(Sizes)> assign_values(const Enumerator<Sizes>&... enumerators) {
  std::int64_t previous = -1;
  return {(previous = enumerators.has_value ? enumerators.value : previous + 1)...};
}

// The position of `wanted`, or `Size` if it is absent.
template <class Item, std::size_t Size>
constexpr std::size_t position_of(const std::array<Item, Size>& items, Item wanted) noexcept {
  std::size_t position = 0;
  while (position < Size && items[position] != wanted) {
    ++position;
  }
  return position;
}

template <class Item, std::size_t Size>
consteval bool all_distinct(const std::array<Item, Size>& items) {
  for (std::size_t position = 0; position < Size; ++position) {
    if (position_of(items, items[position]) != position) {
      return false;
    }
  }
  return true;
}

}  // namespace detail::enumeration

/// An enumeration such as `TaggedEnum<"READY", "DONE", Enumerator{"EXIT", 10}>`. An object holds one of the values.
template <Enumerator... Names>
class TaggedEnum {
  static constexpr std::array<std::string_view, sizeof...(Names)> names{detail::enumeration::name_of(Names)...};
  static constexpr std::array<std::int64_t, sizeof...(Names)> numbers = detail::enumeration::assign_values(Names...);

  static_assert(sizeof...(Names) > 0, "TaggedEnum needs at least one name");
  static_assert((!detail::enumeration::name_of(Names).empty() && ...), "TaggedEnum has an empty name");
  static_assert(((detail::enumeration::name_of(Names).find('=') == std::string_view::npos) && ...),
                "TaggedEnum has a name with '=' in it; to give a value, write Enumerator{name, value}");
  static_assert(detail::enumeration::all_distinct(names), "TaggedEnum has a duplicate name");
  static_assert(detail::enumeration::all_distinct(numbers), "TaggedEnum has a duplicate value");

  template <Enumerator Name>
  static consteval TaggedEnum look_up() {
    constexpr std::size_t position = detail::enumeration::position_of(names, detail::enumeration::name_of(Name));
    static_assert(position < names.size(), "TaggedEnum has no such name");
    static_assert(!Name.has_value, "TaggedEnum::of takes a name alone");
    return TaggedEnum{numbers[position]};
  }

 public:
  /// The first value.
  constexpr TaggedEnum() noexcept = default;

  /// The value with this name, as in `case Step::of<"DONE">:`. An unknown name is a compile error.
  template <Enumerator Name>
  static constexpr auto of = look_up<Name>();

  /// The value with exactly this name, if there is one.
  [[nodiscard]] static constexpr std::optional<TaggedEnum> parse(std::string_view text) noexcept {
    return at(detail::enumeration::position_of(names, text));
  }

  /// The value with this number, if there is one.
  [[nodiscard]] static constexpr std::optional<TaggedEnum> from_value(std::int64_t number) noexcept {
    return at(detail::enumeration::position_of(numbers, number));
  }

  /// Every value, in the order declared.
  [[nodiscard]] static constexpr std::array<TaggedEnum, sizeof...(Names)> values() noexcept {
    std::array<TaggedEnum, sizeof...(Names)> all;
    for (std::size_t position = 0; position < all.size(); ++position) {
      all[position].value_ = numbers[position];
    }
    return all;
  }

  /// The name, which lives as long as the program.
  [[nodiscard]] constexpr std::string_view name() const noexcept {
    // Only bytes copied in from outside can hold a number that has no name.
    const std::size_t position = detail::enumeration::position_of(numbers, value_);
    return position < names.size() ? names[position] : std::string_view{};
  }

  /// The number.
  [[nodiscard]] constexpr std::int64_t value() const noexcept { return value_; }

  /// Implicit, because `switch` and `case` need it to be. It also gives the comparisons.
  constexpr operator std::int64_t() const noexcept { return value_; }

  /// Prints the name.
  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& stream, TaggedEnum item) {
    return stream << item.name();
  }

 private:
  constexpr explicit TaggedEnum(std::int64_t number) noexcept : value_(number) {}

  static constexpr std::optional<TaggedEnum> at(std::size_t position) noexcept {
    return position < numbers.size() ? std::optional{TaggedEnum{numbers[position]}} : std::nullopt;
  }

  std::int64_t value_ = numbers[0];
};

namespace detail {

template <class T>
inline constexpr bool is_tagged_enum = false;

template <Enumerator... Names>
inline constexpr bool is_tagged_enum<TaggedEnum<Names...>> = true;

template <class T>
concept TaggedEnumValue = is_tagged_enum<std::remove_cvref_t<T>>;

}  // namespace detail

/// Values of different enumerations do not compare, although both convert to a number.
template <detail::TaggedEnumValue Left, detail::TaggedEnumValue Right>
  requires(!std::is_same_v<Left, Right>)
bool operator==(Left, Right) = delete;

template <detail::TaggedEnumValue Left, detail::TaggedEnumValue Right>
  requires(!std::is_same_v<Left, Right>)
std::strong_ordering operator<=>(Left, Right) = delete;

}  // namespace rankmesh

/// Lets a `TaggedEnum` be the key of an unordered container.
template <rankmesh::Enumerator... Names>
struct std::hash<rankmesh::TaggedEnum<Names...>> {  // NOLINT(bugprone-std-namespace-modification): ours is in it
  std::size_t operator()(rankmesh::TaggedEnum<Names...> item) const noexcept {
    return static_cast<std::size_t>(item.value());
  }
};
