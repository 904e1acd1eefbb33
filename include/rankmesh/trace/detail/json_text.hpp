// Builds JSON text quickly, with no library, since recording must not need one.
#pragma once

#include <algorithm>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

namespace rankmesh::detail {

/// The length of the well-formed UTF-8 sequence at the front of `text`, or 0 if there is none.
inline std::size_t utf8_length(std::string_view text) noexcept {
  const auto byte = [&](std::size_t index) { return index < text.size() ? static_cast<std::uint8_t>(text[index]) : 0; };
  const int first = byte(0);
  if (first < 0xC2 || first > 0xF4) {
    return first < 0x80 ? 1 : 0;
  }
  // The second byte rules out overlong forms, surrogates, and what lies past U+10FFFF.
  const int lowest = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
  const int highest = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
  const std::size_t length = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
  bool valid = byte(1) >= lowest && byte(1) <= highest;
  for (std::size_t index = 2; index < length; ++index) {
    valid = valid && (byte(index) & 0xC0) == 0x80;
  }
  return valid ? length : 0;
}

/// Each call appends, and the caller sees to the syntax.
class JsonText {
 public:
  std::string_view view() const noexcept { return {buffer_.data(), size_}; }
  std::size_t size() const noexcept { return size_; }
  void shorten_to(std::size_t size) noexcept { size_ = size; }

  JsonText& raw(std::string_view text) {
    std::memcpy(extend(text.size()), text.data(), text.size());
    return *this;
  }

  /// The size is a constant here, so the copy takes a move or two.
  template <std::size_t Size>
  JsonText& raw(const char (&literal)[Size]) {
    std::memcpy(extend(Size - 1), literal, Size - 1);
    return *this;
  }

  template <std::integral Integer>
  JsonText& integer(Integer value) {
    return printed(value);
  }

  /// `value` must be finite.
  JsonText& real(double value) { return printed(value); }

  /// Exact, with three decimals.
  JsonText& microseconds(std::int64_t nanoseconds) {
    if (nanoseconds < 0) {
      raw("-");
    }
    const auto bits = static_cast<std::uint64_t>(nanoseconds);
    const std::uint64_t magnitude = nanoseconds < 0 ? 0 - bits : bits;
    const auto part = static_cast<unsigned>(magnitude % 1000);
    const char decimals[] = {'.', digit(part / 100), digit(part / 10 % 10), digit(part % 10), '\0'};
    return integer(magnitude / 1000).raw(decimals);
  }

  /// Any bytes make a valid string: those that are not UTF-8 become U+FFFD.
  JsonText& string(std::string_view text) {
    raw("\"");
    while (!text.empty()) {
      const auto plain = static_cast<std::size_t>(std::ranges::find_if_not(text, is_plain) - text.begin());
      raw(text.substr(0, plain));
      text.remove_prefix(plain);
      if (!text.empty()) {
        text.remove_prefix(escape_first(text));
      }
    }
    return raw("\"");
  }

 private:
  static constexpr auto is_plain = [](char letter) {
    const auto byte = static_cast<std::uint8_t>(letter);
    return byte >= ' ' && byte < 0x80 && letter != '"' && letter != '\\';
  };

  static char digit(unsigned value) noexcept { return "0123456789abcdef"[value]; }

  /// Gives the number of bytes that it took.
  [[gnu::cold]] std::size_t escape_first(std::string_view text) {
    const auto byte = static_cast<std::uint8_t>(text.front());
    const std::size_t length = utf8_length(text);
    if (byte < ' ') {
      const char code[] = {digit(byte / 16U), digit(byte % 16U), '\0'};
      raw("\\u00").raw(code);
    } else if (length == 0) {
      raw("\\ufffd");
    } else {
      raw(std::string_view(length == 1 ? "\\" : "")).raw(text.substr(0, length));
    }
    return std::max<std::size_t>(length, 1);
  }

  template <class Number>
  JsonText& printed(Number value) {
    constexpr std::size_t longest_number = 32;
    char* const first = extend(longest_number);
    size_ = static_cast<std::size_t>(std::to_chars(first, first + longest_number, value).ptr - buffer_.data());
    return *this;
  }

  char* extend(std::size_t count) {
    if (buffer_.size() - size_ < count) [[unlikely]] {
      grow(count);
    }
    return buffer_.data() + std::exchange(size_, size_ + count);
  }

  [[gnu::cold, gnu::noinline]] void grow(std::size_t count) { buffer_.resize(2 * (size_ + count)); }

  std::string buffer_;
  std::size_t size_ = 0;
};

}  // namespace rankmesh::detail
