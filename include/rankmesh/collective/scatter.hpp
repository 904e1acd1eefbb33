// scatter: each rank gets one of the root's values.
#pragma once

#include <utility>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/collective/detail/typed/encoded_parts.hpp>
#include <rankmesh/collective/detail/typed/own_buffers.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh {
namespace detail {

template <class Values>
asio::awaitable<PartOf<Values>> scatter_values(Startable start, GroupPtr group, Values values, int root) {
  group->calls.note("scatter", start.site);
  group->check_rank(root, "scatter", "root");
  const EncodedParts encoded = group->rank == root ? EncodedParts(*group, "scatter", values) : EncodedParts();
  ValueSink<PartOf<Values>> sink;
  const OperationPtr call = group->collectives->scatter(
      {.type = fingerprint<PartOf<Values>>, .root = root, .call = CallKind::scatter}, encoded.parts(), sink);
  if (call) {
    co_await *call;
  }
  co_return conclude(*group, call, [&] { return sink.take(); });
}

}  // namespace detail

/// Gives rank r element r of the root's `values`, whose sizes may differ. Other ranks' `values` give only the type.
template <Transport T, detail::RangeOfParts Values>
asio::awaitable<detail::PartOf<Values>> scatter(const BasicCommunicator<T>& comm, Values&& values, int root,
                                                detail::Site site = detail::Site::current()) {
  return detail::scatter_values<detail::StoredArgument<Values>>({site}, detail::Access::group(comm),
                                                                std::forward<Values>(values), root);
}

/// Cuts the root's `in` into equal parts, and fills `out` on rank r with part r. Only on `root` is `in` looked at, and
/// there `out` may be its own part of that.
template <Transport T, class In, class Out>
  requires detail::FlatBuffers<In, Out>
asio::awaitable<void> scatter_into(const BasicCommunicator<T>& comm, In&& in, Out&& out, int root,
                                   detail::Site site = detail::Site::current()) {
  return detail::move_equal_parts({site}, detail::Access::group(comm),
                                  detail::signature_of(detail::CallKind::scatter_into, out, root),
                                  detail::buffers_of(in, out));
}

}  // namespace rankmesh
