// Parses sizes and times from options and environment variables, naming the setting when one is wrong.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail {

/// A variable's value; an empty one counts as unset.
inline std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') {
    return std::nullopt;
  }
  return value;
}

[[noreturn]] inline void throw_bad_setting(std::string_view name, std::string_view value, std::string_view expected) {
  throw Error(Errc::invalid_argument, concat(name, " is \"", value, "\"; expected ", expected));
}

inline std::string_view trim_blanks(std::string_view text) noexcept {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

struct Unit {
  std::string_view name;
  double factor;
};

/// Reads a non-negative number followed by one of `units`, in any letter case.
inline std::optional<double> parse_quantity(std::string_view text, std::span<const Unit> units) {
  text = trim_blanks(text);
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || !(number >= 0)) {
    return std::nullopt;
  }
  std::string unit_name(trim_blanks(text.substr(static_cast<std::size_t>(rest - text.data()))));
  for (char& letter : unit_name) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  for (const Unit& unit : units) {
    if (unit.name == unit_name) {
      return number * unit.factor;
    }
  }
  return std::nullopt;
}

/// A time limit: seconds unless a unit follows. Zero means no limit.
inline Clock::duration parse_time_limit(std::string_view name, std::string_view text) {
  constexpr std::array<Unit, 6> units{{{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}}};
  const std::optional<double> seconds = parse_quantity(text, units);
  if (!seconds) {
    throw_bad_setting(name, text, "a time such as 30, 2.5s, 500ms, 10min or 2h");
  }
  return *seconds == 0 ? forever : to_time_limit(std::chrono::duration<double>(*seconds));
}

/// A size from `least` to `most`: bytes unless a unit follows. Units are powers of 1024.
inline std::size_t parse_size(std::string_view name, std::string_view text, std::size_t least, std::size_t most) {
  constexpr double kibi = 1024;
  constexpr double mebi = kibi * kibi;
  constexpr double gibi = mebi * kibi;
  constexpr std::array<Unit, 7> units{
      {{"", 1}, {"k", kibi}, {"kib", kibi}, {"m", mebi}, {"mib", mebi}, {"g", gibi}, {"gib", gibi}}};
  const std::optional<double> size = parse_quantity(text, units);
  if (!size || *size < static_cast<double>(least) || *size > static_cast<double>(most)) {
    throw_bad_setting(name, text, concat("a size from ", least, " to ", most, " bytes, such as 65536, 256KiB or 8MiB"));
  }
  return static_cast<std::size_t>(*size);
}

}  // namespace rankmesh::detail
