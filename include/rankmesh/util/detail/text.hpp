// Builds the text of error messages without streams or locales.
#pragma once

#include <array>
#include <charconv>
#include <chrono>
#include <concepts>
#include <string>
#include <string_view>
#include <vector>

namespace rankmesh::detail {

inline void append_text(std::string& text, std::string_view piece) {
  text += piece;
}

template <std::integral Integer>
void append_text(std::string& text, Integer number) {
  text += std::to_string(number);
}

inline void append_text(std::string& text, std::chrono::duration<double> time) {
  constexpr int significant_digits = 4;
  std::array<char, 32> digits{};
  const auto printed = std::to_chars(digits.data(), digits.data() + digits.size(), time.count(),
                                     std::chars_format::general, significant_digits);
  text.append(digits.data(), printed.ptr);
  text += " s";
}

template <class Item>
void append_text(std::string& text, const std::vector<Item>& items) {
  std::string_view separator;
  for (const Item& item : items) {
    text += separator;
    append_text(text, item);
    separator = ", ";
  }
}

/// Joins strings, integers, durations and lists of them.
template <class... Pieces>
[[gnu::cold, gnu::noinline]] std::string concat(const Pieces&... pieces) {
  std::string text;
  (append_text(text, pieces), ...);
  return text;
}

}  // namespace rankmesh::detail
