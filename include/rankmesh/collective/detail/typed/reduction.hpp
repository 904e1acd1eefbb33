// What allreduce, reduce and scan share: from a typed value and an operator to an operation.
#pragma once

#include <optional>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <variant>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/collective/detail/typed/combine.hpp>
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

/// Reduces into `value`: where it lies if it is made of numbers, and otherwise by decoding what other ranks send.
template <class T, class Operator>
class InPlaceReduction {
 public:
  InPlaceReduction(T& value, Operator& op) noexcept : value_(value), op_(op) {}

  OperationPtr start(Collectives& collectives, const Signature& signature) {
    if constexpr (ReducedAsArray<T, Operator>) {
      const Bytes bytes = std::as_writable_bytes(std::span(value_));
      return collectives.reduce(signature, bytes, bytes, make_kernel<ElementOf<T>>(op_));
    } else if constexpr (KernelElement<T>) {
      return collectives.reduce(signature, bytes_of(value_), writable_bytes_of(value_), make_kernel<T>(op_));
    } else {
      return collectives.reduce(signature, accumulator_.emplace(value_, op_));
    }
  }

 private:
  static constexpr bool decodes = !ReducedAsArray<T, Operator> && !KernelElement<T>;

  T& value_;
  Operator& op_;
  std::conditional_t<decodes, std::optional<ValueAccumulator<T, Operator>>, std::monostate> accumulator_;
};

template <class T, class Operator>
Signature reduction_signature(CallKind call, const T& value, int root) {
  // Values that are combined whole may differ in length, unless their type fixes it.
  const bool counted = WorksOnElementsOf<Operator, T> || KernelElement<T>;
  return {fingerprint<T>, counted ? count_of(value) : Signature::any_count, root, call, reduction_kind<Operator>};
}

/// `Result` is the value's own type, or for reduce an optional of it.
template <CallKind Kind, class Result, class Value, class Operator>
asio::awaitable<Result> reduce_value(Startable /*kind*/, GroupPtr group, Value value, Operator op, int root) {
  if constexpr (Kind == CallKind::reduce) {
    group->check_rank(root, "reduce", "root");
  }
  Owned<Value> result = own<Value>(value);
  auto&& callable = as_object(op);
  InPlaceReduction reduction(result, callable);
  const OperationPtr call =
      reduction.start(*group->collectives, reduction_signature<Owned<Value>, Operator>(Kind, result, root));
  co_await *call;
  if constexpr (Kind == CallKind::reduce) {
    co_return root == group->rank ? Result(std::move(result)) : Result();
  } else {
    co_return std::move(result);
  }
}

}  // namespace rankmesh::detail
