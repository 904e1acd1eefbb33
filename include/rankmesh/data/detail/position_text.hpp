// What the saved positions of a Shard and of a BatchLoader share: how their text is read, and how two are compared.
#pragma once

#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail::data {

inline std::string describe_seed(const std::optional<std::uint64_t>& seed) {
  return seed ? std::to_string(*seed) : "none";
}

/// The number that follows `label` in `text`, if any does.
template <std::integral Number>
std::optional<Number> number_after(std::string_view text, std::string_view label, int base = 10) {
  const std::size_t found = text.find(label);
  text.remove_prefix(found == std::string_view::npos ? text.size() : found + label.size());
  Number number = 0;
  const bool read = std::from_chars(text.data(), text.data() + text.size(), number, base).ec == std::errc();
  return read ? std::optional(number) : std::nullopt;
}

struct PositionFormat {
  std::string_view mark;  // which the version follows
  std::string_view name;  // for errors

  /// Throws unless `text` is what the position read from it writes. That shows whatever is missing, added or misspelt.
  void check(std::string_view text, std::string_view written_again) const {
    constexpr std::size_t most_quoted = 240;
    if (const int version = number_after<int>(text, mark).value_or(1); version > 1) {
      throw Error(Errc::invalid_argument,
                  concat("the ", name, " has version ", version, ", and so needs a later rankmesh"));
    }
    if (text != written_again) {
      throw Error(Errc::invalid_argument,
                  concat("\"", text.substr(0, most_quoted), "\" is not a ", name, ", or was cut short or changed"));
    }
  }
};

template <std::equality_comparable Value>
void note_change(std::vector<std::string>& changes, std::string_view name, const Value& saved, const Value& now) {
  if (saved != now) {
    changes.push_back(concat(name, " was ", saved, " and is now ", now));
  }
}

}  // namespace rankmesh::detail::data
