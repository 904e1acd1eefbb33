// alltoall: every rank has a value for every rank.
#pragma once

#include <utility>
#include <vector>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/collective/detail/typed/encoded_parts.hpp>
#include <rankmesh/collective/detail/typed/own_buffers.hpp>
#include <rankmesh/collective/detail/typed/result_collector.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh {
namespace detail {

template <class Values>
asio::awaitable<std::vector<PartOf<Values>>> alltoall_values(Startable start, GroupPtr group, Values values) {
  group->calls.note("alltoall", start.site);
  const EncodedParts encoded(*group, "alltoall", values);
  ResultCollector<PartOf<Values>> collector(group->size);
  const OperationPtr call = group->collectives->alltoall(
      {.type = fingerprint<PartOf<Values>>, .call = CallKind::alltoall}, encoded.parts(), collector.sinks());
  if (call) {
    co_await *call;
  }
  co_return conclude(*group, call, [&] { return collector.take(); });
}

}  // namespace detail

/// Sends element r of `values` to rank r, and gives what each rank sent to this one. Sizes may differ.
template <Transport T, detail::RangeOfParts Values>
asio::awaitable<std::vector<detail::PartOf<Values>>> alltoall(const BasicCommunicator<T>& comm, Values&& values,
                                                              detail::Site site = detail::Site::current()) {
  return detail::alltoall_values<detail::StoredArgument<Values>>({site}, detail::Access::group(comm),
                                                                 std::forward<Values>(values));
}

/// Cuts `in` into equal parts, sends part r to rank r, and fills part r of `out` from rank r. The two must not overlap.
template <Transport T, class In, class Out>
  requires detail::FlatBuffers<In, Out>
asio::awaitable<void> alltoall_into(const BasicCommunicator<T>& comm, In&& in, Out&& out,
                                    detail::Site site = detail::Site::current()) {
  return detail::move_equal_parts({site}, detail::Access::group(comm),
                                  detail::signature_of(detail::CallKind::alltoall_into, in),
                                  detail::buffers_of(in, out));
}

/// The same for parts of unequal length: `in_counts[r]` elements go to rank r, and `out_counts[r]` come from it.
template <Transport T, class In, detail::RangeOfCounts InCounts, class Out, detail::RangeOfCounts OutCounts>
  requires detail::FlatBuffers<In, Out>
asio::awaitable<void> alltoall_into(const BasicCommunicator<T>& comm, In&& in, InCounts&& in_counts, Out&& out,
                                    OutCounts&& out_counts, detail::Site site = detail::Site::current()) {
  detail::Signature signature = detail::signature_of(detail::CallKind::alltoall_with_counts, in);
  signature.count = detail::Signature::any_count;
  return detail::move_unequal_parts<detail::StoredArgument<InCounts>, detail::StoredArgument<OutCounts>>(
      {site}, detail::Access::group(comm), signature, detail::buffers_of(in, out), std::forward<InCounts>(in_counts),
      std::forward<OutCounts>(out_counts));
}

}  // namespace rankmesh
