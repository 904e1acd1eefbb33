// Checks that throw. They work inside a forked rank, where doctest's macros would report to nobody.
#pragma once

#include <algorithm>
#include <concepts>
#include <ranges>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>

#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rm = rankmesh;
using rm::Errc;
using rm::detail::concat;

using Where = std::source_location;

/// For a check that does not care which rank an error names.
inline constexpr int whichever_peer = -2;

[[noreturn]] inline void fail_check(std::string_view text, Where where = Where::current()) {
  throw std::logic_error(concat(where.file_name(), ":", where.line(), ": ", text));
}

inline void expect(bool holds, std::string_view claim, Where where = Where::current()) {
  if (!holds) {
    fail_check(concat("not true: ", claim), where);
  }
}

template <class T>
std::string show(const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return std::to_string(value);
  } else if constexpr (std::convertible_to<T, std::string_view>) {
    constexpr std::size_t longest = 200;
    return concat("\"", std::string_view(value).substr(0, longest), "\"");
  } else if constexpr (std::ranges::sized_range<const T>) {
    return concat(std::size(value), " elements", std::empty(value) ? "" : " from " + show(*std::begin(value)));
  } else {
    return "some value";
  }
}

template <class T>
void expect_equal(const T& actual, const std::type_identity_t<T>& expected, Where where = Where::current()) {
  if (!(actual == expected)) {
    fail_check(concat("got ", show(actual), ", which differs from ", show(expected)), where);
  }
}

/// Whether `text` holds, in order, the fragments that "..." separates in `pattern`.
inline bool mentions(std::string_view text, std::string_view pattern) {
  constexpr std::string_view gap = "...";
  while (!pattern.empty()) {
    const std::string_view fragment = pattern.substr(0, pattern.find(gap));
    const std::size_t found = text.find(fragment);
    if (found == std::string_view::npos) {
      return false;
    }
    text.remove_prefix(found + fragment.size());
    pattern.remove_prefix(std::min(pattern.size(), fragment.size() + gap.size()));
  }
  return true;
}

inline void check_error(const rm::Error& error, std::error_code code, std::string_view pattern, int peer,
                        Where where = Where::current()) {
  if (error.code() != code || !mentions(error.what(), pattern) || (peer != whichever_peer && error.peer() != peer)) {
    fail_check(concat("expected ", code.message(), " with \"", pattern, "\" and peer ", peer, "; got ",
                      error.code().message(), " with \"", error.what(), "\" and peer ", error.peer()),
               where);
  }
}

/// `action()` must throw an `Error` with this code and peer, whose text `mentions` the pattern.
template <std::invocable Action>
void expect_error(Action&& action, std::error_code code, std::string_view pattern, int peer = whichever_peer,
                  Where where = Where::current()) {
  try {
    action();
  } catch (const rm::Error& error) {
    check_error(error, code, pattern, peer, where);
    return;
  }
  fail_check(concat("expected ", code.message(), ", but nothing was thrown"), where);
}
