// reduce_scatter: each rank gets the combination of one value from every rank.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/typed/encoded_parts.hpp>
#include <rankmesh/collective/detail/typed/own_buffers.hpp>
#include <rankmesh/collective/detail/typed/reduction.hpp>
#include <rankmesh/collective/detail/typed/result_collector.hpp>

namespace rankmesh {
namespace detail {

template <class T>
void expect_equal_counts(const Group& group, const std::vector<T>& values) {
  const std::uint64_t count = count_of(values.front());
  for (int rank = 0; const T& value : values) {
    if (const int peer = group.world_rank(rank++); count_of(value) != count) {
      throw Error(Errc::mismatch,
                  concat("for rank ", group.own_world_rank, ", rank ", peer, " passed ",
                         describe_values(fingerprint<T>, count_of(value)), ", rank ", group.world_rank(0), " ",
                         describe_values(fingerprint<T>, count)),
                  peer);
    }
  }
}

template <class T, class Operator>
T combine_in_rank_order(const Group& group, std::vector<T> values, Operator& op) {
  if constexpr (WorksOnElementsOf<Operator, T>) {
    expect_equal_counts(group, values);
  }
  if constexpr (FoldedAtOnce<T, Operator>) {
    return fold_values(*group.collectives, op, std::move(values));
  } else {
    T result = std::move(values.front());
    for (std::size_t rank = 1; rank < values.size(); ++rank) {
      const T& next = values[rank];
      if constexpr (ReducedAsArray<T, Operator>) {
        const Bytes bytes = std::as_writable_bytes(std::span(result));
        kernel_for<ElementOf<T>>(*group.collectives, op)(bytes, bytes.data(), std::as_bytes(std::span(next)).data());
      } else {
        result = combine(op, result, next);
      }
    }
    return result;
  }
}

template <class T, class Operator>
class PartCombiner final : public Combiner {
 public:
  PartCombiner(const Group& group, Operator& op) : group_(group), op_(op), collector_(group.size) {}

  Sinks sinks() const noexcept { return collector_.sinks(); }
  void combine_parts() override { result_.emplace(combine_in_rank_order(group_, collector_.take(), op_)); }
  T take() { return std::move(*result_); }

 private:
  const Group& group_;
  Operator& op_;
  ResultCollector<T> collector_;
  std::optional<T> result_;
};

template <class Values, class Operator>
asio::awaitable<PartOf<Values>> reduce_scatter_values(Startable start, GroupPtr group, Values values, Operator op) {
  using T = PartOf<Values>;
  group->calls.note("reduce_scatter", start.site);
  const EncodedParts encoded(*group, "reduce_scatter", values);
  auto&& callable = as_object(op);
  PartCombiner<T, std::remove_reference_t<decltype(callable)>> combiner(*group, callable);
  const OperationPtr call = group->collectives->reduce_scatter(
      {.type = fingerprint<T>, .call = CallKind::reduce_scatter, .reduction = reduction_kind<Operator>},
      encoded.parts(), combiner.sinks(), combiner);
  co_await *call;
  co_return combiner.take();
}

}  // namespace detail

/// Gives rank r the combination, as in `allreduce`, of every rank's element r. Elements for different ranks may differ
/// in size.
template <Transport T, detail::RangeOfParts Values, detail::OperatorFor<detail::PartOf<Values>> Operator>
asio::awaitable<detail::PartOf<Values>> reduce_scatter(const BasicCommunicator<T>& comm, Values&& values, Operator&& op,
                                                       detail::Site site = detail::Site::current()) {
  return detail::reduce_scatter_values<detail::StoredArgument<Values>, detail::StoredArgument<Operator>>(
      {site}, detail::Access::group(comm), std::forward<Values>(values), std::forward<Operator>(op));
}

/// Cuts `in` into equal parts, and fills `out` on rank r with the combination of every rank's part r. `out` may be this
/// rank's own part of `in`.
template <Transport T, class In, class Out, class Operator>
  requires detail::MatchingBuffers<In, Out>
asio::awaitable<void> reduce_scatter_into(const BasicCommunicator<T>& comm, In&& in, Out&& out, Operator&& op,
                                          detail::Site site = detail::Site::current()) {
  return detail::reduce_buffers(site, detail::Access::group(comm),
                                detail::signature_of(detail::CallKind::reduce_scatter_into, out), in, out,
                                std::forward<Operator>(op));
}

}  // namespace rankmesh
