// The few fields that the readers want of one event, or of a trace's header.
#pragma once

#include <array>
#include <bitset>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <rankmesh/profile/detail/analysis/intervals.hpp>
#include <rankmesh/util/tagged_enum.hpp>

namespace rankmesh::detail::profiling {

// Up to `dur` they are an event's own members, and the rest are nested in it or in a header.
using Field = TaggedEnum<"ph", "cat", "name", "tid", "ts", "dur", "group", "tag", "sequence", "peer", "transport",
                         "bytes", "background", "failed", "last_peer", "farm_call", "flops", "model", "queue_size",
                         "mode", "process_pct", "system_pct", "no_core_pct", "process_bytes", "system_bytes",
                         "total_bytes", "site", "any_of", "queued", "collective", "may_end", "code", "reason",
                         // PyTorch's
                         "correlation", "device", "Input Dims", "Input type", "Collective name", "In msg nelems",
                         "dtype", "Process Group Name", "Process Group Ranks",
                         // Headers'
                         "version", "job", "rank", "size", "host", "clock_uncertainty_ns", "world_size", "pg_size",
                         "baseTimeNanoseconds">;

/// Like `Field::parse`, whose search took a seventh of the time of reading.
inline std::optional<Field> find_field(std::string_view name) noexcept {
  constexpr std::size_t slots = 256;
  static constexpr auto hash = [](std::string_view text) {
    const auto byte = [](char letter) { return std::size_t{static_cast<unsigned char>(letter)}; };
    return text.empty() ? 0 : (31 * text.size() + 7 * byte(text.front()) + byte(text.back())) % slots;
  };
  static constexpr auto table = [] {
    std::array<std::pair<std::string_view, Field>, slots> entries;
    for (const Field field : Field::values()) {
      std::size_t slot = hash(field.name());
      while (!entries[slot].first.empty()) {
        slot = (slot + 1) % slots;
      }
      entries[slot] = {field.name(), field};
    }
    return entries;
  }();
  for (std::size_t slot = hash(name); !table[slot].first.empty(); slot = (slot + 1) % slots) {
    if (table[slot].first == name) {
      return table[slot].second;
    }
  }
  return std::nullopt;
}

/// Microseconds in decimal, exactly, rounded down to the nanosecond. Nothing if that is no number, or too large.
inline std::optional<Nanos> parse_microseconds(std::string_view text) noexcept {
  constexpr Nanos most = 4'000'000'000'000'000;
  const char* const first = std::to_address(text.begin());
  const char* const end = first + text.size();
  Nanos whole = 0;
  const auto [point, error] = std::from_chars(first, end, whole);
  if (error != std::errc() || whole > most || whole < -most) {
    return std::nullopt;
  }
  Nanos fraction = 0;
  Nanos weight = 100;
  const char* next = point != end && *point == '.' ? point + 1 : point;
  for (; next != end && *next >= '0' && *next <= '9'; ++next, weight /= 10) {
    fraction += (*next - '0') * weight;
  }
  if (next == end) {
    return whole * 1000 + (text.front() == '-' ? -fraction : fraction);
  }
  double value = 0;
  const bool valid = std::from_chars(first, end, value).ptr == end && std::abs(value) <= most;
  return valid ? std::optional<Nanos>(std::llround(value * 1000)) : std::nullopt;
}

/// Holds each field as text, since one writer quotes what another does not. The strings are reused for each event.
class Record {
 public:
  void clear() noexcept { present_.reset(); }

  void set(Field field, std::string_view text) {
    present_.set(index_of(field));
    texts_[index_of(field)] = text;
  }

  bool has(Field field) const noexcept { return present_[index_of(field)]; }

  /// Empty if it is absent.
  std::string_view text(Field field) const noexcept {
    return has(field) ? texts_[index_of(field)] : std::string_view();
  }

  bool flag(Field field) const noexcept { return text(field) == "true"; }

  /// Nothing if it is absent, or is no `Number`.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  std::optional<Number> number(Field field) const noexcept {
    const std::string_view digits = text(field);
    Number value{};
    const auto [rest, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    const bool valid = error == std::errc() && rest == digits.data() + digits.size() && std::isfinite(value);
    return valid ? std::optional(value) : std::nullopt;
  }

  /// The event's time, if it has a credible one. An instant has no `dur`.
  std::optional<Interval> interval() const noexcept {
    constexpr Nanos longest = 30'000'000'000'000'000;  // about a year, so that sums cannot overflow
    const std::optional<Nanos> start = parse_microseconds(text(Field::of<"ts">));
    const std::optional<Nanos> length = text(Field::of<"ph">) == "X" ? parse_microseconds(text(Field::of<"dur">)) : 0;
    if (!start || !length || *start < -longest || *length < 0 || *length > longest) {
      return std::nullopt;
    }
    return Interval{*start, *start + *length};
  }

 private:
  static constexpr std::size_t field_count = Field::values().size();

  static std::size_t index_of(Field field) noexcept { return static_cast<std::size_t>(field.value()); }

  std::bitset<field_count> present_;
  std::array<std::string, field_count> texts_;
};

}  // namespace rankmesh::detail::profiling
