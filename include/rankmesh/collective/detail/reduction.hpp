// What allreduce, reduce and scan share: from a typed value and an operator to the algorithm that suits them.
#pragma once

#include <algorithm>
#include <optional>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>

#include <rankmesh/collective/detail/algorithms/reducer.hpp>
#include <rankmesh/collective/detail/combine.hpp>
#include <rankmesh/collective/detail/runtime/call.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh::detail {

/// The caller's value as a result can be built on: moved if the operation owns it, and otherwise copied.
template <class Value>
Owned<Value> own(std::remove_reference_t<Value>& value) {
  using Result = Owned<Value>;
  if constexpr (std::is_same_v<Result, std::remove_cvref_t<Value>>) {
    return std::forward<Value>(value);
  } else {
    ValueSink<Result> sink;
    sink.fill(Payload(value).bytes());
    return sink.take();
  }
}

template <class T, class Operator>
concept ReducedAsArray =
    WorksOnElementsOf<Operator, T> && std::ranges::contiguous_range<T> && KernelElement<ElementOf<T>>;

/// The state of a reduction that leaves its result in `value`.
template <class T, class Operator>
auto reduction_of(T& value, Operator& op) {
  if constexpr (ReducedAsArray<T, Operator>) {
    const Bytes bytes = std::as_writable_bytes(std::span(value));
    return ArrayReducer(bytes, bytes, make_kernel<ElementOf<T>>(op));
  } else if constexpr (KernelElement<T>) {
    return ArrayReducer(bytes_of(value), writable_bytes_of(value), make_kernel<T>(op));
  } else {
    return ValueReducer<T, Operator>(value, op);
  }
}

template <class T, class Operator>
Signature reduction_signature(CallKind call, const T& value, int root) {
  // Values that are combined whole may differ in length, unless their type fixes it.
  const bool counted = WorksOnElementsOf<Operator, T> || KernelElement<T>;
  return {fingerprint<T>, counted ? count_of(value) : Signature::any_count, root, call, reduction_kind<Operator>};
}

/// `Result` is the value's own type, or for reduce an optional of it.
template <CallKind Kind, class Result, class Value, class Operator>
asio::awaitable<Result> reduce_value(GroupPtr group, Value value, Operator op, int root) {
  if constexpr (Kind == CallKind::reduce) {
    group->check_rank(root, "reduce", "root");
  }
  Owned<Value> result = own<Value>(value);
  auto&& callable = as_object(op);
  auto reduction = reduction_of(result, callable);
  Call call(*group, reduction_signature<Owned<Value>, Operator>(Kind, result, root));
  if (!call.complete_inline(reduction.run(call))) {
    co_await call.suspend();
  }
  call.check();
  if constexpr (Kind == CallKind::reduce) {
    co_return root == group->rank ? Result(std::move(result)) : Result();
  } else {
    co_return std::move(result);
  }
}

}  // namespace rankmesh::detail
