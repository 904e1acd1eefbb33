// scatter: each rank gets one of the root's values.
#pragma once

#include <utility>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/collective/detail/typed/result_collector.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh {
namespace detail {

template <class Values>
asio::awaitable<PartOf<Values>> scatter_values(Startable /*kind*/, GroupPtr group, Values values, int root) {
  group->check_rank(root, "scatter", "root");
  const Parts parts = group->rank == root ? Parts(*group, "scatter", values) : Parts();
  ValueSink<PartOf<Values>> sink;
  const OperationPtr call = group->collectives->scatter(
      {.type = fingerprint<PartOf<Values>>, .root = root, .call = CallKind::scatter}, parts, sink);
  co_await *call;
  co_return call->conclude([&] { return sink.take(); });
}

}  // namespace detail

/// Gives rank r element r of the root's `values`, whose sizes may differ. Other ranks' `values` give only the type.
template <Transport T, detail::RangeOfParts Values>
asio::awaitable<detail::PartOf<Values>> scatter(const BasicCommunicator<T>& comm, Values&& values, int root) {
  return detail::scatter_values<detail::StoredArgument<Values>>({}, detail::Access::group(comm),
                                                                std::forward<Values>(values), root);
}

}  // namespace rankmesh
