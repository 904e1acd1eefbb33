// nlohmann/json, and how quantities are written in it.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include <nlohmann/json.hpp>

#include <rankmesh/profile/detail/model.hpp>
#include <rankmesh/profile/detail/read/files.hpp>

namespace rankmesh::detail::profiling {

using Json = nlohmann::ordered_json;

inline constexpr Nanos nanos_per_microsecond = 1000;
inline constexpr double nanos_per_second = 1e9;

/// An integer where that is exact.
inline Json microseconds(Nanos time) {
  if (time % nanos_per_microsecond == 0) {
    return time / nanos_per_microsecond;
  }
  return static_cast<double>(time) / nanos_per_microsecond;
}

inline Json microseconds(std::optional<Nanos> time) {
  return time ? microseconds(*time) : Json();
}

/// To two decimals; null for nothing.
inline Json rounded(std::optional<double> value) {
  constexpr double hundredths = 100;
  return value ? Json(std::round(*value * hundredths) / hundredths) : Json();
}

/// Nothing if `whole` is zero.
template <class Part, class Whole>
  requires std::is_arithmetic_v<Part> && std::is_arithmetic_v<Whole>
std::optional<double> ratio(Part part, Whole whole) noexcept {
  return whole > 0 ? std::optional(static_cast<double>(part) / static_cast<double>(whole)) : std::nullopt;
}

inline Json percent(std::optional<double> share) {
  return share ? rounded(*share * 100) : Json();
}

inline Json per_second(double amount, Nanos time) {
  return rounded(ratio(amount * nanos_per_second, time));
}

/// For a whole number that is held as a double.
inline Json count_or_null(std::optional<double> count) {
  return count ? Json(std::llround(*count)) : Json();
}

/// A weighted mean of the values that exist.
class Mean {
 public:
  void add(std::optional<double> value, double weight = 1) noexcept {
    sum_ += value.value_or(0) * weight;
    weight_ += value ? weight : 0;
  }

  std::optional<double> value() const noexcept { return ratio(sum_, weight_); }

 private:
  double sum_ = 0;
  double weight_ = 0;
};

/// Paths need not be UTF-8.
inline std::string to_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// What nlohmann/json's streaming parser calls. Each of its users derives from this, so it is compiled once.
using JsonEvents = nlohmann::json_sax<Json>;

inline bool stream_json(InputFile& file, JsonEvents& handler) {
  return Json::sax_parse(file.iterator(), file.iterator(), &handler);
}

/// A parser's message, without its code and the text that it quotes, which may be anything.
inline std::string complaint_of(const Json::exception& error) {
  std::string_view text = error.what();
  text.remove_prefix(text.find("] ") + 2);
  return std::string(text.substr(0, text.find("; last read")));
}

}  // namespace rankmesh::detail::profiling
