// reduce_scatter: each rank gets the combination of one value from every rank.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <rankmesh/collective/alltoall.hpp>
#include <rankmesh/collective/detail/reduction.hpp>

namespace rankmesh {
namespace detail {

template <class T, class Operator>
T combine_in_rank_order(const Call& call, std::vector<T> values, Operator& op) {
  T result = std::move(values.front());
  for (std::size_t rank = 1; rank < values.size(); ++rank) {
    const T& next = values[rank];
    if (const int peer = call.world_rank(static_cast<int>(rank));
        WorksOnElementsOf<Operator, T> && count_of(next) != count_of(result)) {
      throw Error(Errc::mismatch,
                  concat("for rank ", call.world_rank(call.rank()), ", rank ", peer, " passed ",
                         describe_values(fingerprint<T>, count_of(next)), ", rank ", call.world_rank(0), " ",
                         describe_values(fingerprint<T>, count_of(result))),
                  peer);
    }
    if constexpr (ReducedAsArray<T, Operator>) {
      const Bytes bytes = std::as_writable_bytes(std::span(result));
      make_kernel<ElementOf<T>>(op)(bytes, bytes.data(), std::as_bytes(std::span(next)).data());
    } else {
      result = combine(op, result, next);
    }
  }
  return result;
}

/// Combining is a part of the call, so that the other ranks hear if it fails.
template <class T, class Operator>
Task reduce_scatter_steps(Call& call, const Parts& parts, ResultCollector<T>& collector, Operator& op,
                          std::optional<T>& result) {
  co_await alltoall_steps(call, parts, collector.sinks());
  result.emplace(combine_in_rank_order(call, collector.take(), op));
}

template <class Values, class Operator>
asio::awaitable<PartOf<Values>> reduce_scatter_values(GroupPtr group, Values values, Operator op) {
  using T = PartOf<Values>;
  const Parts parts(*group, "reduce_scatter", values);
  ResultCollector<T> collector(group->size());
  std::optional<T> result;
  auto&& callable = as_object(op);
  Call call(*group, {.type = fingerprint<T>, .call = CallKind::reduce_scatter, .reduction = reduction_kind<Operator>});
  if (!call.complete_inline(reduce_scatter_steps(call, parts, collector, callable, result))) {
    co_await call.suspend();
  }
  call.check();
  co_return std::move(*result);
}

}  // namespace detail

/// Gives rank r the combination, as in `allreduce`, of every rank's element r. Elements for different ranks may differ
/// in size.
template <Transport T, detail::RangeOfParts Values, detail::OperatorFor<detail::PartOf<Values>> Operator>
asio::awaitable<detail::PartOf<Values>> reduce_scatter(const BasicCommunicator<T>& comm, Values&& values,
                                                       Operator&& op) {
  return detail::reduce_scatter_values<detail::StoredArgument<Values>, detail::StoredArgument<Operator>>(
      detail::Access::group(comm), std::forward<Values>(values), std::forward<Operator>(op));
}

}  // namespace rankmesh
