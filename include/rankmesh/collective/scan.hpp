// scan: each rank gets the combination of the values of the ranks up to itself.
#pragma once

#include <utility>

#include <rankmesh/collective/detail/typed/own_buffers.hpp>
#include <rankmesh/collective/detail/typed/reduction.hpp>

namespace rankmesh {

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

}  // namespace rankmesh
