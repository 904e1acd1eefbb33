// The coroutines behind the collectives that work in the caller's own buffers.
#pragma once

#include <concepts>
#include <cstddef>
#include <ranges>
#include <span>
#include <utility>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/collective/detail/typed/folding.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh::detail {

/// `Out` can take the elements of `In`.
template <class In, class Out>
concept MatchingBuffers = std::ranges::contiguous_range<In> && std::ranges::borrowed_range<In> && WritableSpan<Out> &&
                          std::same_as<std::ranges::range_value_t<In>, std::ranges::range_value_t<Out>>;

/// The same, byte for byte.
template <class In, class Out>
concept FlatBuffers = MatchingBuffers<In, Out> && Flat<std::ranges::range_value_t<Out>>;

template <class In, class Out>
Buffers buffers_of(In& in, Out& out) noexcept {
  return {std::as_bytes(span_of(in)), std::as_writable_bytes(span_of(out)), sizeof(std::ranges::range_value_t<Out>)};
}

/// `counted` is a buffer whose length all ranks must agree on.
template <class Range>
Signature signature_of(CallKind call, Range& counted, int root = -1) noexcept {
  return {fingerprint<std::span<std::ranges::range_value_t<Range>>>, std::ranges::size(counted), root, call};
}

inline asio::awaitable<void> move_equal_parts(Startable start, GroupPtr group, Signature signature, Buffers buffers) {
  group->calls.note(name_of(signature.call), start.site);
  if (const OperationPtr call = group->collectives->move_into(signature, buffers)) {
    co_await *call;
  }
}

template <class InCounts, class OutCounts>
asio::awaitable<void> move_unequal_parts(Startable start, GroupPtr group, Signature signature, Buffers buffers,
                                         InCounts in_counts, OutCounts out_counts) {
  group->calls.note(name_of(signature.call), start.site);
  const PartCounts counts{Counts(in_counts), Counts(out_counts)};
  buffers.counts = &counts;
  if (const OperationPtr call = group->collectives->move_into(signature, buffers)) {
    co_await *call;
  }
}

template <class Element, class Operator>
asio::awaitable<void> reduce_elements(Startable start, GroupPtr group, Signature signature, Buffers buffers,
                                      Operator op) {
  group->calls.note(name_of(signature.call), start.site);
  Collectives& collectives = *group->collectives;
  if (const OperationPtr call = collectives.reduce_into(signature, buffers, kernel_for<Element>(collectives, op))) {
    co_await *call;
  }
}

template <class In, class Out, class Operator>
asio::awaitable<void> reduce_buffers(Site site, const GroupPtr& group, Signature signature, In& in, Out& out,
                                     Operator&& op) {
  using Element = std::ranges::range_value_t<Out>;
  static_assert(reduction_kind<Operator> != ReductionKind::whole_value,
                "rankmesh: a reduction into a buffer works element by element. Wrap the function in "
                "rankmesh::elementwise().");
  static_assert(KernelElement<Element>,
                "rankmesh: a reduction into a buffer needs numbers, or arrays or aggregates of them. Use the form "
                "without _into.");
  signature.reduction = reduction_kind<Operator>;
  return reduce_elements<Element, StoredArgument<Operator>>({site}, group, signature, buffers_of(in, out),
                                                            std::forward<Operator>(op));
}

}  // namespace rankmesh::detail
