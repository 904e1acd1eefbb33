// allreduce: every rank gets the combination of all ranks' values.
#pragma once

#include <concepts>
#include <ranges>
#include <span>
#include <utility>

#include <rankmesh/collective/detail/typed/reduction.hpp>

namespace rankmesh {
namespace detail {

template <class Element, class Operator>
asio::awaitable<void> allreduce_array(Startable /*kind*/, GroupPtr group, std::span<const Element> in,
                                      std::span<Element> out, Operator op) {
  if (out.size() != in.size()) {
    group->reject("allreduce_into", concat("the output has ", out.size(), " elements, and the input ", in.size()),
                  out.size() < in.size() ? Errc::truncated : Errc::invalid_argument);
  }
  if (in.data() != out.data() && overlap(std::as_bytes(in), std::as_bytes(out))) {
    group->reject("allreduce_into", "the input and the output overlap without being the same");
  }
  const OperationPtr call = group->collectives->reduce(
      {fingerprint<std::span<Element>>, in.size(), -1, CallKind::allreduce, reduction_kind<Operator>},
      std::as_bytes(in), std::as_writable_bytes(out), make_kernel<Element>(op));
  co_await *call;
}

}  // namespace detail

/// `sum`, `prod`, `min`, `max` and `elementwise(f)` work element by element; any other associative callable combines
/// whole values. Either way the order is that of the ranks, and every rank gets the same bits.
template <Transport T, class Value, detail::OperatorFor<detail::Owned<Value>> Operator>
asio::awaitable<detail::Owned<Value>> allreduce(const BasicCommunicator<T>& comm, Value&& value, Operator&& op) {
  return detail::reduce_value<detail::CallKind::allreduce, detail::Owned<Value>, detail::StoredArgument<Value>,
                              detail::StoredArgument<Operator>>(
      {}, detail::Access::group(comm), std::forward<Value>(value), std::forward<Operator>(op), -1);
}

/// Like `allreduce` element by element, without allocating. `in` and `out` have one length, and may be the same.
template <Transport T, std::ranges::contiguous_range In, detail::WritableSpan Out, class Operator>
  requires std::ranges::borrowed_range<In> &&
           std::same_as<std::ranges::range_value_t<In>, std::ranges::range_value_t<Out>>
asio::awaitable<void> allreduce_into(const BasicCommunicator<T>& comm, In&& in, Out&& out, Operator&& op) {
  using Element = std::ranges::range_value_t<Out>;
  static_assert(detail::reduction_kind<Operator> != detail::ReductionKind::whole_value,
                "rankmesh: allreduce_into works element by element. Wrap the function in rankmesh::elementwise().");
  static_assert(detail::KernelElement<Element>,
                "rankmesh: allreduce_into needs numbers, or arrays or aggregates of them. Use allreduce.");
  return detail::allreduce_array<Element, detail::StoredArgument<Operator>>(
      {}, detail::Access::group(comm), detail::span_of(in), detail::span_of(out), std::forward<Operator>(op));
}

}  // namespace rankmesh
