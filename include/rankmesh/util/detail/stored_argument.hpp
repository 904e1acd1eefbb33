// How an operation holds its arguments, and the guard against a GCC 12 fault that would corrupt some of them.
#pragma once

#include <ranges>
#include <string_view>
#include <type_traits>

namespace rankmesh::detail {

#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13

template <class T>
constexpr bool is_closure() {
  const std::string_view signature = __PRETTY_FUNCTION__;
  return signature.find("<lambda(") != std::string_view::npos && signature.ends_with(")>]");
}

/// GCC 12 destroys a temporary aggregate or closure twice when it is built inside a co_await expression.
template <class T>
inline constexpr bool destroyed_twice =
    !std::is_reference_v<T> && !std::is_trivially_destructible_v<T> && (std::is_aggregate_v<T> || is_closure<T>());

#else

template <class T>
inline constexpr bool destroyed_twice = false;

#endif

/// `Argument` is as deduced for a forwarding reference.
template <class Argument>
struct ArgumentStorage {
  static_assert(!destroyed_twice<Argument>,
                "rankmesh: GCC 12 destroys a temporary aggregate or capturing lambda twice inside co_await. "
                "Give it a name first, and pass the name (without std::move).");

  using Plain = std::remove_cvref_t<Argument>;
  static constexpr bool is_view = std::ranges::borrowed_range<Plain> && std::is_trivially_copyable_v<Plain>;
  using Type = std::conditional_t<std::is_lvalue_reference_v<Argument> && !is_view, Argument, Plain>;
};

/// The parameter type by which a coroutine owns an rvalue, copies a view, and borrows any other lvalue.
template <class Argument>
using StoredArgument = typename ArgumentStorage<Argument>::Type;

}  // namespace rankmesh::detail
