// Splits a command into words by a shell's rules for quotes and backslashes. Nothing is expanded.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rankmesh::cli {

/// Nothing if a quote is left open, or the text ends in a backslash.
inline std::optional<std::vector<std::string>> split_words(std::string_view text) {
  constexpr std::string_view blanks = " \t\n";
  constexpr std::string_view special_in_double_quotes = "\"\\$`";
  constexpr char no_quote = '\0';
  std::vector<std::string> words;
  bool in_word = false;
  char quote = no_quote;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const char character = text[index];
    if (quote == no_quote && blanks.find(character) != std::string_view::npos) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) {
      words.emplace_back();
    }
    if (character == quote) {
      quote = no_quote;
    } else if (quote == no_quote && (character == '\'' || character == '"')) {
      quote = character;
    } else if (character != '\\' || quote == '\'') {
      words.back() += character;
    } else if (index + 1 == text.size()) {
      return std::nullopt;
    } else {
      const bool escapes =
          quote == no_quote || special_in_double_quotes.find(text[index + 1]) != std::string_view::npos;
      words.back() += escapes ? text[++index] : character;
    }
  }
  return quote == no_quote ? std::optional(std::move(words)) : std::nullopt;
}

}  // namespace rankmesh::cli
