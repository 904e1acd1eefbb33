// reduce: one rank gets the combination of all ranks' values.
#pragma once

#include <optional>
#include <utility>

#include <rankmesh/collective/detail/typed/own_buffers.hpp>
#include <rankmesh/collective/detail/typed/reduction.hpp>

namespace rankmesh {

/// Like `allreduce`, but the result is engaged only on `root`.
template <Transport T, class Value, detail::OperatorFor<detail::Owned<Value>> Operator>
asio::awaitable<std::optional<detail::Owned<Value>>> reduce(const BasicCommunicator<T>& comm, Value&& value,
                                                            Operator&& op, int root,
                                                            detail::Site site = detail::Site::current()) {
  return detail::reduce_value<detail::CallKind::reduce, std::optional<detail::Owned<Value>>,
                              detail::StoredArgument<Value>, detail::StoredArgument<Operator>>(
      {site}, detail::Access::group(comm), std::forward<Value>(value), std::forward<Operator>(op), root);
}

/// Like `allreduce_into`, but only on `root` is `out` looked at.
template <Transport T, class In, class Out, class Operator>
  requires detail::MatchingBuffers<In, Out>
asio::awaitable<void> reduce_into(const BasicCommunicator<T>& comm, In&& in, Out&& out, Operator&& op, int root,
                                  detail::Site site = detail::Site::current()) {
  return detail::reduce_buffers(site, detail::Access::group(comm),
                                detail::signature_of(detail::CallKind::reduce, in, root), in, out,
                                std::forward<Operator>(op));
}

}  // namespace rankmesh
