// scan and exclusive_scan: each rank gets the combination of the values of the ranks up to itself, or before itself.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <rankmesh/collective/detail/typed/own_buffers.hpp>
#include <rankmesh/collective/detail/typed/reduction.hpp>

namespace rankmesh {
namespace detail {

/// `First` can stand for a `T`, without losing a fraction.
template <class First, class T>
concept FirstValueFor =
    std::same_as<Owned<First>, T> ||
    (std::convertible_to<First, T> && !(std::integral<T> && std::floating_point<std::remove_cvref_t<First>>));

template <class T, class First>
T own_as(std::remove_reference_t<First>& first) {
  if constexpr (std::same_as<Owned<First>, T>) {
    return own<First>(first);
  } else {
    return static_cast<T>(std::forward<First>(first));
  }
}

template <class Value, class Operator, class First>
asio::awaitable<Owned<Value>> scan_exclusively(Startable start, GroupPtr group, Value value, Operator op, First first) {
  using T = Owned<Value>;
  constexpr CallKind kind = CallKind::exclusive_scan;
  group->calls.note(name_of(kind), start.site);
  T own_first = own_as<T, First>(first);
  T own_value = own<Value>(value);
  if (!have_same_lengths<Operator>(own_first, own_value)) {
    group->reject(name_of(kind), "`first` and the value are combined element by element, but differ in length");
  }
  auto&& callable = as_object(op);
  ReductionFor<kind, T, std::remove_reference_t<decltype(callable)>> reduction(own_value, callable, true);
  if (const OperationPtr call =
          reduction.start(*group->collectives, reduction_signature<T, Operator>(kind, reduction.input(), -1))) {
    co_await *call;
  }
  if (group->rank == 0) {
    co_return own_first;
  }
  co_return reduction.take_after(*group->collectives, own_first);
}

}  // namespace detail

/// Like `allreduce`, but over ranks 0 to this one, inclusive.
template <Transport T, class Value, detail::OperatorFor<detail::Owned<Value>> Operator>
asio::awaitable<detail::Owned<Value>> scan(const BasicCommunicator<T>& comm, Value&& value, Operator&& op,
                                           detail::Site site = detail::Site::current()) {
  return detail::reduce_value<detail::CallKind::scan, detail::Owned<Value>, detail::StoredArgument<Value>,
                              detail::StoredArgument<Operator>>(
      {site}, detail::Access::group(comm), std::forward<Value>(value), std::forward<Operator>(op), -1);
}

/// Like `allreduce_into`, but over ranks 0 to this one, inclusive.
template <Transport T, class In, class Out, class Operator>
  requires detail::MatchingBuffers<In, Out>
asio::awaitable<void> scan_into(const BasicCommunicator<T>& comm, In&& in, Out&& out, Operator&& op,
                                detail::Site site = detail::Site::current()) {
  return detail::reduce_buffers(site, detail::Access::group(comm), detail::signature_of(detail::CallKind::scan, in), in,
                                out, std::forward<Operator>(op));
}

/// Gives `first` on rank 0, and on any other rank `first` combined with the values of the ranks before it.
template <Transport T, class Value, detail::OperatorFor<detail::Owned<Value>> Operator,
          detail::FirstValueFor<detail::Owned<Value>> First = detail::Owned<Value>>
asio::awaitable<detail::Owned<Value>> exclusive_scan(const BasicCommunicator<T>& comm, Value&& value, Operator&& op,
                                                     First&& first, detail::Site site = detail::Site::current()) {
  static_assert(detail::reduction_kind<Operator> != detail::ReductionKind::mean,
                "rankmesh: exclusive_scan cannot take a mean, since no `first` leaves a mean as it is. Use scan, or "
                "take the sum and divide it by the rank.");
  return detail::scan_exclusively<detail::StoredArgument<Value>, detail::StoredArgument<Operator>,
                                  detail::StoredArgument<First>>({site}, detail::Access::group(comm),
                                                                 std::forward<Value>(value), std::forward<Operator>(op),
                                                                 std::forward<First>(first));
}

}  // namespace rankmesh
