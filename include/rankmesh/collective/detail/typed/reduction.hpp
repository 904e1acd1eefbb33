// What allreduce, reduce and scan share: from a typed value and an operator to an operation.
#pragma once

#include <concepts>
#include <optional>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/collective/detail/typed/folding.hpp>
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

/// The operation does not own its elements, and they come back in a vector.
template <class Value>
concept BorrowedArray = !std::same_as<Value, Owned<Value>> && std::ranges::contiguous_range<Value> &&
                        std::same_as<Owned<Value>, std::vector<std::ranges::range_value_t<Value>>> &&
                        std::default_initializable<std::ranges::range_value_t<Value>>;

/// Reduces a value where it lies if it is made of numbers, and otherwise by decoding what other ranks send.
template <class Value, class Operator>
class ValueReduction {
 public:
  using T = Owned<Value>;

  ValueReduction(std::remove_reference_t<Value>& value, Operator& op, bool wants_result)
      : value_(value), result_(first_result(value, wants_result)), op_(op) {}

  /// Until the start, it has the length of this rank's value.
  const auto& input() const noexcept {
    if constexpr (reads_callers_array) {
      return value_;
    } else {
      return result_;
    }
  }

  OperationPtr start(Collectives& collectives, const Signature& signature) {
    if constexpr (ReducedAsArray<T, Operator>) {
      return collectives.reduce(signature, std::as_bytes(std::span(input())),
                                std::as_writable_bytes(std::span(result_)), kernel_for<ElementOf<T>>(collectives, op_));
    } else if constexpr (KernelElement<T>) {
      return collectives.reduce(signature, bytes_of(result_), writable_bytes_of(result_),
                                kernel_for<T>(collectives, op_));
    } else {
      return collectives.reduce(signature, accumulator_.emplace(result_, op_));
    }
  }

  T take(const Collectives& /*collectives*/) { return std::move(result_); }

  T take_after(const Collectives& /*collectives*/, const T& first) { return combine(op_, first, result_); }

 private:
  static constexpr bool decodes = !ReducedAsArray<T, Operator> && !KernelElement<T>;
  static constexpr bool reads_callers_array = ReducedAsArray<T, Operator> && BorrowedArray<Value>;

  static T first_result(std::remove_reference_t<Value>& value, [[maybe_unused]] bool wants_result) {
    if constexpr (reads_callers_array) {
      T result;
      resize_for_overwrite(result, wants_result ? std::ranges::size(value) : 0);
      return result;
    } else {
      return own<Value>(value);
    }
  }

  std::remove_reference_t<Value>& value_;
  T result_;
  Operator& op_;
  std::conditional_t<decodes, std::optional<ValueAccumulator<T, Operator>>, std::monostate> accumulator_;
};

/// For values that must be folded at once, but cannot be where they lie: it lists them in rank order, and then folds.
template <class Value, class Operator>
class ListReduction {
 public:
  using T = Owned<Value>;

  ListReduction(std::remove_reference_t<Value>& value, Operator& op, bool /*wants_result*/) : op_(op) {
    values_.push_back(own<Value>(value));
  }

  const T& input() const noexcept { return values_.front(); }

  OperationPtr start(Collectives& collectives, const Signature& signature) {
    return collectives.reduce(signature, accumulator_);
  }

  T take(const Collectives& collectives) { return fold_values(collectives, op_, std::move(values_)); }

  T take_after(const Collectives& collectives, const T& first) {
    values_.insert(values_.begin(), first);
    return take(collectives);
  }

 private:
  struct Join {
    std::vector<T> operator()(std::vector<T> left, const std::vector<T>& right) const {
      expect_same_lengths<Operator>(left.at(0), right.at(0));
      left.insert(left.end(), right.begin(), right.end());
      return left;
    }
  };

  Operator& op_;
  std::vector<T> values_;
  Join join_;
  ValueAccumulator<std::vector<T>, Join> accumulator_{values_, join_};
};

/// An exclusive scan has one more value to fold, which the engine does not see.
template <CallKind Kind, class T, class Operator>
concept ReducedAsList = FoldedAtOnce<T, Operator> &&
                        (Kind == CallKind::exclusive_scan || !(ReducedAsArray<T, Operator> || KernelElement<T>));

template <CallKind Kind, class Value, class Operator>
using ReductionFor = std::conditional_t<ReducedAsList<Kind, Owned<Value>, Operator>, ListReduction<Value, Operator>,
                                        ValueReduction<Value, Operator>>;

template <class T, class Operator, class Input>
Signature reduction_signature(CallKind call, const Input& value, int root) {
  // Values that are combined whole may differ in length, unless their type fixes it.
  const bool counted = WorksOnElementsOf<Operator, T> || KernelElement<T>;
  return {fingerprint<T>, counted ? count_of(value) : Signature::any_count, root, call, reduction_kind<Operator>};
}

/// `Result` is the value's own type, or for reduce an optional of it.
template <CallKind Kind, class Result, class Value, class Operator>
asio::awaitable<Result> reduce_value(Startable start, GroupPtr group, Value value, Operator op, int root) {
  group->calls.note(name_of(Kind), start.site);
  if constexpr (Kind == CallKind::reduce) {
    group->check_rank(root, "reduce", "root");
  }
  auto&& callable = as_object(op);
  const bool wants_result = Kind != CallKind::reduce || root == group->rank;
  ReductionFor<Kind, Value, std::remove_reference_t<decltype(callable)>> reduction(value, callable, wants_result);
  const OperationPtr call =
      reduction.start(*group->collectives, reduction_signature<Owned<Value>, Operator>(Kind, reduction.input(), root));
  if (call) {
    co_await *call;
  }
  if constexpr (Kind == CallKind::reduce) {
    co_return wants_result ? Result(reduction.take(*group->collectives)) : Result();
  } else {
    co_return reduction.take(*group->collectives);
  }
}

}  // namespace rankmesh::detail
