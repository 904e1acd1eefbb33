// gather: the root gets every rank's value.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/collective/detail/typed/own_buffers.hpp>
#include <rankmesh/collective/detail/typed/result_collector.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh {
namespace detail {

template <class Value>
asio::awaitable<std::optional<std::vector<Owned<Value>>>> gather_value(Startable start, GroupPtr group, Value value,
                                                                       int root) {
  using Result = std::optional<std::vector<Owned<Value>>>;
  group->calls.note("gather", start.site);
  group->check_rank(root, "gather", "root");
  const Payload payload(value);
  ResultCollector<Owned<Value>> collector(group->rank == root ? group->size : 0);
  if (group->rank == root) {
    sink_of(collector.sinks(), root).fill(payload.bytes());
  }
  const OperationPtr call = group->collectives->gather({.type = payload.type(), .root = root, .call = CallKind::gather},
                                                       payload.bytes(), collector.sinks());
  if (call) {
    co_await *call;
  }
  co_return conclude(*group, call, [&] { return group->rank == root ? Result(collector.take()) : Result(); });
}

}  // namespace detail

/// The values of all ranks in rank order, engaged only on `root`. Their sizes may differ.
template <Transport T, class Value>
asio::awaitable<std::optional<std::vector<detail::Owned<Value>>>> gather(const BasicCommunicator<T>& comm,
                                                                         Value&& value, int root,
                                                                         detail::Site site = detail::Site::current()) {
  return detail::gather_value<detail::StoredArgument<Value>>({site}, detail::Access::group(comm),
                                                             std::forward<Value>(value), root);
}

/// Like `allgather_into`, but only on `root` is `out` looked at.
template <Transport T, class In, class Out>
  requires detail::FlatBuffers<In, Out>
asio::awaitable<void> gather_into(const BasicCommunicator<T>& comm, In&& in, Out&& out, int root,
                                  detail::Site site = detail::Site::current()) {
  return detail::move_equal_parts({site}, detail::Access::group(comm),
                                  detail::signature_of(detail::CallKind::gather_into, in, root),
                                  detail::buffers_of(in, out));
}

}  // namespace rankmesh
