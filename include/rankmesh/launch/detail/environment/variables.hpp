// Reads the numbers that launchers put in environment variables.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include <rankmesh/util/detail/settings.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail {

inline constexpr int unknown_size = 0;
inline constexpr int largest_job = 1 << 24;

/// Nothing unless `text` is a whole number from `least` to `most`.
inline std::optional<int> integer_in(std::string_view text, int least, int most) {
  const std::string_view digits = trim_blanks(text);
  int number = 0;
  const auto [rest, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || rest != digits.data() + digits.size() || number < least || number > most) {
    return std::nullopt;
  }
  return number;
}

inline int parse_integer(std::string_view name, std::string_view text, int least, int most) {
  const std::optional<int> number = integer_in(text, least, most);
  if (!number) {
    throw_bad_setting(name, text, concat("a whole number from ", least, " to ", most));
  }
  return *number;
}

inline bool is_set(const char* variable) {
  return environment_variable(variable).has_value();
}

/// For a variable that is only a hint, so that a bad value is no error.
inline std::optional<int> number_in(const char* variable) {
  return integer_in(environment_variable(variable).value_or(""), 0, largest_job);
}

inline std::string required_variable(const char* variable, std::string_view reason) {
  const auto text = environment_variable(variable);
  if (!text) {
    throw Error(Errc::invalid_argument, concat(variable, " is not set; ", reason));
  }
  return *text;
}

/// `unknown_size` if it is not set.
inline int read_size(const char* variable) {
  const auto text = environment_variable(variable);
  return text ? parse_integer(variable, *text, 1, largest_job) : unknown_size;
}

/// The variable holds `first` for rank 0.
inline int read_rank(const char* variable, int first, int size, std::string_view size_name) {
  const std::string text = required_variable(variable, concat("it must come with ", size_name));
  const int rank = parse_integer(variable, text, first, first + largest_job - 1) - first;
  if (size != unknown_size && rank >= size) {
    throw_bad_setting(variable, text, concat(first == 0 ? "less than " : "at most ", size_name, ", which is ", size));
  }
  return rank;
}

}  // namespace rankmesh::detail
