// Tells text from other data in a built-in array of characters, which may hold either.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <string_view>
#include <type_traits>

namespace rankmesh::detail {

template <class T>
concept Character = std::same_as<T, char> || std::same_as<T, wchar_t> || std::same_as<T, char8_t> ||
                    std::same_as<T, char16_t> || std::same_as<T, char32_t>;

template <class T>
concept CharacterArray = std::is_array_v<T> && Character<std::remove_cv_t<std::remove_extent_t<T>>>;

/// How much of `array` a string takes: what comes before its NUL. If that is nothing but control codes, as in a mask of
/// ones and zeros, the array holds no text, and the string takes it all.
template <Character Letter>
constexpr std::size_t length_as_string(std::basic_string_view<Letter> array) noexcept {
  const auto is_control_code = [](Letter letter) {
    const auto code = static_cast<std::make_unsigned_t<Letter>>(letter);
    return code < ' ' && (code < '\a' || code > '\r');
  };
  const std::basic_string_view<Letter> text = array.substr(0, array.find(Letter()));
  return !text.empty() && std::ranges::all_of(text, is_control_code) ? array.size() : text.size();
}

template <std::size_t Size>
constexpr std::string_view text_in(const char (&array)[Size]) noexcept {
  return {array, length_as_string(std::string_view(array, Size))};
}

/// Whether `array` could be a string literal, whose NUL is no part of its value. `Array` keeps its const.
template <CharacterArray Array>
constexpr bool is_like_literal([[maybe_unused]] Array& array) noexcept {
  if constexpr (std::same_as<std::remove_extent_t<Array>, const char>) {
    return text_in(array).size() + 1 == std::extent_v<Array>;
  } else {
    return false;
  }
}

}  // namespace rankmesh::detail
