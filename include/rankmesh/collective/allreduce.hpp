// allreduce: every rank gets the combination of all ranks' values.
#pragma once

#include <utility>

#include <rankmesh/collective/detail/typed/own_buffers.hpp>
#include <rankmesh/collective/detail/typed/reduction.hpp>

namespace rankmesh {

/// The built-in operators and `elementwise(f)` work element by element; any other associative callable combines
/// whole values. Either way the order is that of the ranks, and every rank gets the same bits.
template <Transport T, class Value, detail::OperatorFor<detail::Owned<Value>> Operator>
asio::awaitable<detail::Owned<Value>> allreduce(const BasicCommunicator<T>& comm, Value&& value, Operator&& op,
                                                detail::Site site = detail::Site::current()) {
  return detail::reduce_value<detail::CallKind::allreduce, detail::Owned<Value>, detail::StoredArgument<Value>,
                              detail::StoredArgument<Operator>>(
      {site}, detail::Access::group(comm), std::forward<Value>(value), std::forward<Operator>(op), -1);
}

/// Like `allreduce` element by element, without allocating. `in` and `out` have one length, and may be the same.
template <Transport T, class In, class Out, class Operator>
  requires detail::MatchingBuffers<In, Out>
asio::awaitable<void> allreduce_into(const BasicCommunicator<T>& comm, In&& in, Out&& out, Operator&& op,
                                     detail::Site site = detail::Site::current()) {
  return detail::reduce_buffers(site, detail::Access::group(comm),
                                detail::signature_of(detail::CallKind::allreduce, in), in, out,
                                std::forward<Operator>(op));
}

}  // namespace rankmesh
