// Calls a task's function in whichever form it has: with the task whole or unpacked, with its group or without.
#pragma once

#include <concepts>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

#include <rankmesh/farm/detail/boundary.hpp>

namespace rankmesh::detail {

template <class Function, class Values, class... Group>
inline constexpr bool takes_moved = false;
template <class Function, template <class...> class Tuple, class... Values, class... Group>
  requires is_instance_of<Tuple<Values...>, std::tuple> || is_instance_of<Tuple<Values...>, std::pair>
inline constexpr bool takes_moved<Function, Tuple<Values...>, Group...> =
    std::invocable<Function&, Values..., Group&...>;

template <class Function, class Values, class... Group>
inline constexpr bool takes_named = false;
template <class Function, template <class...> class Tuple, class... Values, class... Group>
  requires is_instance_of<Tuple<Values...>, std::tuple> || is_instance_of<Tuple<Values...>, std::pair>
inline constexpr bool takes_named<Function, Tuple<Values...>, Group...> =
    std::invocable<Function&, Values&..., Group&...>;

/// `Values` is a tuple or pair whose parts, as rvalues or else as lvalues, are the function's first arguments.
template <class Function, class Values, class... Group>
concept Takes = takes_moved<Function, Values, Group...> || takes_named<Function, Values, Group...>;

template <class Function, class Task>
concept TaskFunction = Takes<Function, Task> || Takes<Function, Task, Communicator> ||
                       Takes<Function, std::tuple<Task>> || Takes<Function, std::tuple<Task>, Communicator>;

/// An argument that is converted for a reference parameter is a temporary, which lives here as long as the coroutine.
template <class Function, class... Arguments>
std::invoke_result_t<Function&, Arguments...> await_call(Function& function, Arguments&&... arguments) {
  co_return co_await function(std::forward<Arguments>(arguments)...);
}

template <class Function, class... Arguments>
decltype(auto) call_with(Function& function, Arguments&&... arguments) {
  if constexpr (is_instance_of<std::invoke_result_t<Function&, Arguments...>, asio::awaitable> &&
                !std::is_member_pointer_v<Function>) {
    return await_call(function, std::forward<Arguments>(arguments)...);
  } else {
    return std::invoke(function, std::forward<Arguments>(arguments)...);
  }
}

/// The function may move from the values.
template <class Function, class... Values, class... Group>
decltype(auto) hand_over(Function& function, std::tuple<Values&...> values, Group&... group) {
  const auto call = [&](Values&... parts) -> decltype(auto) {
    if constexpr (std::invocable<Function&, Values..., Group&...>) {
      return call_with(function, std::move(parts)..., group...);
    } else {
      return call_with(function, parts..., group...);
    }
  };
  return std::apply(call, values);
}

template <class Task, TaskFunction<Task> Function>
decltype(auto) invoke_task(Function& function, Task& task, Attempt& attempt) {
  [[maybe_unused]] const auto tie = [](auto&... parts) { return std::tie(parts...); };
  if constexpr (Takes<Function, Task>) {
    return hand_over(function, std::apply(tie, task));
  } else if constexpr (Takes<Function, Task, Communicator>) {
    return hand_over(function, std::apply(tie, task), attempt.group());
  } else if constexpr (Takes<Function, std::tuple<Task>>) {
    return hand_over(function, std::tie(task));
  } else {
    return hand_over(function, std::tie(task), attempt.group());
  }
}

template <class Function, class Task>
using TaskReturn = decltype(invoke_task(std::declval<Function&>(), std::declval<Task&>(), std::declval<Attempt&>()));

}  // namespace rankmesh::detail
