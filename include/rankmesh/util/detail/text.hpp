// Builds the text of error messages without streams or locales.
#pragma once

#include <array>
#include <charconv>
#include <chrono>
#include <concepts>
#include <initializer_list>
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

/// Borrows one argument of `concat`, whatever its type.
class TextPiece {
 public:
  TextPiece(const char* text) noexcept : value_(text), append_(append_characters) {}

  template <class Value>
  TextPiece(const Value& value) noexcept : value_(static_cast<const void*>(&value)), append_(append_value<Value>) {}

  void append_to(std::string& text) const { append_(text, value_); }

 private:
  static void append_characters(std::string& text, const void* value) { text += static_cast<const char*>(value); }

  template <class Value>
  [[gnu::cold]] static void append_value(std::string& text, const void* value) {
    append_text(text, *static_cast<const Value*>(value));
  }

  const void* value_;
  void (*append_)(std::string&, const void*);
};

[[gnu::cold, gnu::noinline]] inline std::string join_pieces(std::initializer_list<TextPiece> pieces) {
  std::string text;
  for (const TextPiece& piece : pieces) {
    piece.append_to(text);
  }
  return text;
}

/// Joins strings, integers, durations and lists of them. No function is generated for a list of argument types.
template <class... Pieces>
[[gnu::always_inline]] inline std::string concat(const Pieces&... pieces) {
  return join_pieces({TextPiece(pieces)...});
}

}  // namespace rankmesh::detail
