// Makes JSON of a text in which some strings are not escaped. PyTorch has written paths and names as they were.
#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

namespace rankmesh::detail::profiling {

/// A quote ends a string only if what follows it may follow a string.
class StringMender {
 public:
  /// Appends to `mended` what is settled so far.
  void take(std::string_view block, std::string& mended) {
    for (const char letter : block) {
      const bool is_blank = std::string_view(" \t\r\n").find(letter) != std::string_view::npos;
      if (follows_quote_ && std::string_view(",:}]").find(letter) != std::string_view::npos) {
        mended += as_json(open_);
        open_.clear();
      }
      if (open_.empty() && letter != '"') {
        mended += letter;
        follows_quote_ = false;
        continue;
      }
      follows_quote_ = (follows_quote_ && is_blank) || (letter == '"' && !open_.empty() && !is_escaped_);
      is_escaped_ = letter == '\\' && !is_escaped_;
      open_ += letter;
    }
  }

 private:
  /// `text` is in quotes, and may have blanks after them.
  static std::string as_json(const std::string& text) {
    if (nlohmann::ordered_json::accept(text)) {
      return text;
    }
    const nlohmann::ordered_json literal = text.substr(1, text.rfind('"') - 1);
    return literal.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
  }

  std::string open_;  // the string so far, from its quote
  bool follows_quote_ = false;
  bool is_escaped_ = false;
};

}  // namespace rankmesh::detail::profiling
