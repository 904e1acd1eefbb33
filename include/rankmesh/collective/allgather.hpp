// allgather: every rank gets every rank's value.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/collective/detail/typed/own_buffers.hpp>
#include <rankmesh/collective/detail/typed/result_collector.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh {
namespace detail {

/// `kind` is the call that the user made, which may be one that is built on an allgather.
template <class Value>
asio::awaitable<std::vector<Owned<Value>>> allgather_value(Startable start, GroupPtr group, Value value,
                                                           CallKind kind) {
  group->calls.note(name_of(kind), start.site);
  const Payload payload(value);
  ResultCollector<Owned<Value>> collector(group->size);
  sink_of(collector.sinks(), group->rank).fill(payload.bytes());
  const OperationPtr call =
      group->collectives->allgather({.type = payload.type(), .call = kind}, payload.bytes(), collector.sinks());
  if (call) {
    co_await *call;
  }
  co_return conclude(*group, call, [&] { return collector.take(); });
}

}  // namespace detail

/// The values of all ranks in rank order. Their sizes may differ.
template <Transport T, class Value>
asio::awaitable<std::vector<detail::Owned<Value>>> allgather(const BasicCommunicator<T>& comm, Value&& value,
                                                             detail::Site site = detail::Site::current()) {
  return detail::allgather_value<detail::StoredArgument<Value>>(
      {site}, detail::Access::group(comm), std::forward<Value>(value), detail::CallKind::allgather);
}

/// Fills `out` with every rank's `in`, in rank order. All have one length. `in` may be this rank's own part of `out`.
template <Transport T, class In, class Out>
  requires detail::FlatBuffers<In, Out>
asio::awaitable<void> allgather_into(const BasicCommunicator<T>& comm, In&& in, Out&& out,
                                     detail::Site site = detail::Site::current()) {
  return detail::move_equal_parts({site}, detail::Access::group(comm),
                                  detail::signature_of(detail::CallKind::allgather_into, in),
                                  detail::buffers_of(in, out));
}

/// The same for parts of unequal length: rank r has `counts[r]` elements.
template <Transport T, class In, class Out, detail::RangeOfCounts Counts>
  requires detail::FlatBuffers<In, Out>
asio::awaitable<void> allgather_into(const BasicCommunicator<T>& comm, In&& in, Out&& out, Counts&& counts,
                                     detail::Site site = detail::Site::current()) {
  return detail::move_unequal_parts<std::span<const int>, detail::StoredArgument<Counts>>(
      {site}, detail::Access::group(comm), detail::signature_of(detail::CallKind::allgather_with_counts, out),
      detail::buffers_of(in, out), {}, std::forward<Counts>(counts));
}

}  // namespace rankmesh
