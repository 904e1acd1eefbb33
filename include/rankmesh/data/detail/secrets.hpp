// Keeps the passwords and keys in URLs out of errors and logs.
#pragma once

#include <algorithm>
#include <array>
#include <cctype>
#include <cstddef>
#include <string>
#include <string_view>

namespace rankmesh::detail::data {

inline constexpr std::string_view hidden_secret = "***";

/// `start` follows a "://". A secret key may hold a slash, so only a port ends the search for "user:secret@".
inline void hide_password(std::string& text, std::size_t start) {
  const std::size_t colon = text.find_first_of(":/[ \n", start);
  if (colon == std::string::npos || text[colon] != ':') {
    return;
  }
  const std::size_t after_digits = text.find_first_not_of("0123456789", colon + 1);
  const bool is_port = after_digits > colon + 1 && after_digits == text.find_first_of("/?", colon);
  const std::size_t first_at = text.find_first_of("@ \n", colon);
  if (!is_port && first_at != std::string::npos && text[first_at] == '@') {
    const std::size_t last_at = text.rfind('@', text.find_first_of("/ \n", first_at));
    text.replace(colon + 1, last_at - colon - 1, hidden_secret);
  }
}

inline bool names_a_secret(std::string name) {
  constexpr std::array words{"key", "secret", "token", "sig", "password", "credential"};
  std::ranges::transform(name, name.begin(),
                         [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
  return std::ranges::any_of(words, [&](const char* word) { return name.find(word) != std::string::npos; });
}

/// `start` is at the "?" or "&" before a parameter.
inline void hide_parameter(std::string& text, std::size_t start) {
  const std::size_t equals = text.find_first_of("=&/ \n", start + 1);
  if (equals != std::string::npos && text[equals] == '=' && names_a_secret(text.substr(start, equals - start))) {
    text.replace(equals + 1, text.find_first_of("&'\" \n", equals) - equals - 1, hidden_secret);
  }
}

/// For any text that quotes URLs, such as an error of Arrow's.
inline std::string without_secrets(std::string text) {
  constexpr std::string_view after_scheme = "://";
  for (std::size_t at = text.find(after_scheme); at < text.size(); ++at) {
    if (text.compare(at, after_scheme.size(), after_scheme) == 0) {
      hide_password(text, at + after_scheme.size());
    } else if (text[at] == '?' || text[at] == '&') {
      hide_parameter(text, at);
    }
  }
  return text;
}

}  // namespace rankmesh::detail::data
