// Decides whether a range is nothing but its elements. Only then can a new one stand for the one that was sent.
//
// A class's members cannot be listed, so this goes by what the class is built on, and by whether it is any larger.
#pragma once

#include <concepts>
#include <cstddef>
#include <deque>
#include <list>
#include <map>
#include <ranges>
#include <set>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace rankmesh::detail {

/// A new container gets new ones of these. Any hash function would do as well as the sender's, but not a null one.
template <class T>
concept HasPolicyWithState = !std::is_empty_v<typename T::key_compare> || !std::is_empty_v<typename T::key_equal> ||
                             std::is_constructible_v<bool, typename T::hasher>;

template <class Container>
Container* owner_of_swap(void (Container::*)(Container&));

/// The container that `T` is, or is derived from.
template <class T>
using SwappedAs = std::remove_pointer_t<decltype(detail::owner_of_swap(&T::swap))>;

template <class T, class Container>
concept IteratesLike = std::same_as<std::ranges::iterator_t<const T>, typename Container::const_iterator>;

template <class T, class... Containers>
consteval std::size_t size_of_first_alike() {
  std::size_t size = 0;
  ((size = size == 0 && IteratesLike<T, Containers> ? sizeof(Containers) : size), ...);
  return size;
}

/// The size of the standard container whose iterators `T` hands out, or 0.
template <class T, class Element = std::ranges::range_value_t<const T>>
consteval std::size_t size_of_wrapped_container() {
  if constexpr (IteratesLike<T, std::string>) {
    return sizeof(std::string);
  } else if constexpr (requires { requires std::is_const_v<typename Element::first_type>; }) {
    using Key = std::remove_const_t<typename Element::first_type>;
    using Value = typename Element::second_type;
    return size_of_first_alike<T, std::map<Key, Value>, std::unordered_map<Key, Value>>();
  } else {
    return size_of_first_alike<T, std::vector<Element>, std::deque<Element>, std::list<Element>, std::set<Element>,
                               std::unordered_set<Element>>();
  }
}

/// Has what the standard asks of a container, and a class of a program's own seldom bothers with.
template <class T>
concept ContainerByConvention =
    std::constructible_from<T, std::ranges::iterator_t<const T>, std::ranges::iterator_t<const T>> ||
    requires(const T& range) { range.max_size(); };

template <class T>
consteval bool is_only_its_elements() {
  constexpr std::size_t size = sizeof(T) - (std::is_polymorphic_v<T> ? sizeof(void*) : 0);
  if constexpr (HasPolicyWithState<T>) {
    return false;
  } else if constexpr (requires { requires !std::same_as<SwappedAs<T>, T>; }) {
    return size <= sizeof(SwappedAs<T>) && is_only_its_elements<SwappedAs<T>>();
  } else if constexpr (requires {
                         typename SwappedAs<T>;
                         typename T::allocator_type;
                       }) {
    return true;
  } else if constexpr (constexpr std::size_t wrapped = size_of_wrapped_container<T>(); wrapped > 0) {
    return size <= wrapped;
  } else {
    return ContainerByConvention<T> || size <= sizeof(std::vector<char>);
  }
}

/// To be called wherever a `T` is made, or overwritten, from elements.
template <class T>
constexpr void check_rebuildable() noexcept {
  static_assert(!std::ranges::view<T>,
                "rankmesh: a view owns no memory to receive into. Receive a std::vector or std::string, "
                "or use recv_into.");
  static_assert(std::ranges::view<T> || is_only_its_elements<T>(),
                "rankmesh: this range seems to hold more than its elements, such as another member or a comparator "
                "with state, and only the elements would arrive. Specialize rankmesh::Serializer for it.");
}

}  // namespace rankmesh::detail
