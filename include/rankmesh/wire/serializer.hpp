// The customization point by which a program sends a type of its own.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <ratio>
#include <string_view>
#include <tuple>

#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>
#include <rankmesh/util/tagged_enum.hpp>

namespace rankmesh {

/// Specialize this to send any other type, as a stand-in that is serializable already:
///
///     static constexpr std::string_view name = "Grid";  // tells it apart from other types
///     static StandIn save(const Grid&);
///     static Grid load(StandIn);
template <class T>
struct Serializer {};

template <class Rep, std::intmax_t Numerator, std::intmax_t Denominator>
struct Serializer<std::chrono::duration<Rep, std::ratio<Numerator, Denominator>>> {
  using Duration = std::chrono::duration<Rep, std::ratio<Numerator, Denominator>>;
  using StandIn = std::tuple<Rep, std::int64_t, std::int64_t>;
  static constexpr std::string_view name = "std::chrono::duration";

  static StandIn save(const Duration& time) { return {time.count(), Numerator, Denominator}; }
  static Duration load(const StandIn& saved) {
    if (std::get<1>(saved) != Numerator || std::get<2>(saved) != Denominator) {
      throw Error(Errc::mismatch, "the duration was sent in another unit");
    }
    return Duration(std::get<0>(saved));
  }
};

template <detail::TaggedEnumValue Enum>
struct Serializer<Enum> {
  static constexpr std::string_view name = "rankmesh::TaggedEnum";

  static std::int64_t save(const Enum& value) { return value.value(); }
  static Enum load(std::int64_t number) {
    const std::optional<Enum> value = Enum::from_value(number);
    if (!value) {
      throw Error(Errc::mismatch, detail::concat("the TaggedEnum has no value ", number));
    }
    return *value;
  }
};

}  // namespace rankmesh
