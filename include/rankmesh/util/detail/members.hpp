// Takes an aggregate apart into its members.
//
// Boost.PFR counts each element of a built-in array as a member, and cannot bind a bit-field. So members are counted
// here by empty braces, each of which initializes exactly one. Boost is left with the aggregates for which that fails:
// very long ones, and those with a member that has no default constructor.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include <boost/pfr/core.hpp>

#include <rankmesh/util/detail/member_bindings.hpp>

namespace rankmesh::detail {

struct AnyMember {
  template <class T>
  operator T() const;
};

template <class Derived>
struct AnyBaseOf {
  template <class T>
    requires(std::is_base_of_v<T, Derived> && !std::is_same_v<T, Derived>)
  operator T() const;
};

/// A first member that can be made from anything, such as `std::any`, takes what converts to nothing too.
template <class T>
concept AggregateWithBase = requires { T{AnyBaseOf<T>()}; } && !requires { T{AnyBaseOf<void>()}; };

template <class T>
concept PlainAggregate = std::is_class_v<T> && std::is_aggregate_v<T> && !AggregateWithBase<T>;

/// 0 if braces cannot tell.
template <class T, std::size_t Count = 1>
consteval std::size_t count_members() {
  constexpr bool has_as_many = MemberBinding<Count>::template initializes<T>;
  if constexpr (has_as_many && !MemberBinding<Count>::template initializes<T, AnyMember>) {
    return Count;
  } else if constexpr (has_as_many && Count < most_bound_members) {
    return count_members<T, Count + 1>();
  } else {
    return 0;
  }
}

/// Gives `visit(members...)`.
template <class T, class Visit>
  requires PlainAggregate<std::remove_const_t<T>>
auto visit_members(T& value, Visit visit) {
  if constexpr (constexpr std::size_t count = count_members<std::remove_const_t<T>>(); count > 0) {
    return MemberBinding<count>::visit(value, visit);
  } else {
    return std::apply(visit, boost::pfr::structure_tie(value));
  }
}

template <PlainAggregate T>
consteval bool has_bit_field() {
  if constexpr (constexpr std::size_t count = count_members<T>(); count > 0) {
    return decltype(MemberBinding<count>::has_bit_field(std::declval<T&>()))::value;
  } else {
    return false;
  }
}

}  // namespace rankmesh::detail
