// Waits for several requests at once. Cancelling such a wait leaves the requests running.
#pragma once

#include <cstddef>
#include <optional>
#include <ranges>
#include <tuple>
#include <utility>

#include <rankmesh/mesh/detail/typed/wait_for_many.hpp>
#include <rankmesh/mesh/request.hpp>
#include <rankmesh/util/detail/stored_argument.hpp>

namespace rankmesh {

/// Gives the results of the requests that are not empty, as a vector in their order; nothing for `Request<>`.
///
/// If any fails, this throws the first one's failure once none is running, and the others keep their outcomes.
template <detail::RequestRange Range>
asio::awaitable<detail::AllResults<detail::ResultInRange<Range>>> wait_all(Range&& requests) {
  return detail::wait_for_range<detail::ResultInRange<Range>, detail::StoredArgument<Range>>(
      {}, std::forward<Range>(requests));
}

/// Like the above, for requests of any types and for operations, which it starts in order. It gives a tuple, with
/// `std::monostate` for void.
template <detail::RequestOrOperation... Arguments>
  requires(sizeof...(Arguments) > 0)
asio::awaitable<std::tuple<detail::Storable<detail::ResultOfWait<Arguments>>...>> wait_all(Arguments&&... arguments) {
  return detail::wait_for_arguments(
      {}, detail::WaitArgument<detail::ResultOfWait<Arguments>>(std::forward<Arguments>(arguments))...);
}

/// Gives the index of the first request that is done, whose `wait()` then gives its result; nothing if all are empty.
template <detail::RequestRange Range>
  requires std::ranges::borrowed_range<Range>
asio::awaitable<std::optional<std::size_t>> wait_any(Range&& requests) {
  return detail::wait_for_first<detail::StoredArgument<Range>>({}, std::forward<Range>(requests));
}

}  // namespace rankmesh
