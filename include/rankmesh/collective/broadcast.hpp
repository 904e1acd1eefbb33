// broadcast: every rank gets the root's value.
#pragma once

#include <algorithm>
#include <cstddef>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh {
namespace detail {

/// Overwrites a value: a container takes the root's size, and a span or an array must have it already.
template <class T>
class OverwritingSink final : public Sink {
 public:
  OverwritingSink(T& value, int root_world_rank) noexcept : value_(value), root_(root_world_rank) {}

  Bytes prepare(std::size_t size) override {
    if constexpr (has_fixed_length && FlatSequence<T>) {
      const Bytes target = std::as_writable_bytes(std::span(value_));
      if (size != target.size()) {
        refuse(size / sizeof(ElementOf<T>));
      }
      return target;
    } else if constexpr (FlatView<T>) {
      if (size != value_.size() * sizeof(ElementOf<T>)) {
        refuse(size / sizeof(ElementOf<T>));
      }
      return buffer_.reset(size);
    } else if constexpr (ReceivedInPlace<T>) {
      return prepare_in_place(value_, size);
    } else {
      return buffer_.reset(affordable(size));
    }
  }

  void finish() {
    if constexpr (FlatView<T>) {
      ViewLayout(value_).fill(buffer_.bytes());
    } else if constexpr (has_fixed_length && !FlatSequence<T>) {
      auto elements = decode_payload<std::vector<ElementOf<T>>>(buffer_.bytes());
      if (elements.size() != count_of(value_)) {
        refuse(elements.size());
      }
      std::move(elements.begin(), elements.end(), std::ranges::begin(value_));
    } else if constexpr (!has_fixed_length && !ReceivedInPlace<T>) {
      value_ = decode_payload<T>(buffer_.bytes());
    }
  }

 private:
  static constexpr bool has_fixed_length = std::ranges::view<T> || is_std_array<T>;

  [[noreturn]] void refuse(std::size_t count) const {
    throw Error(Errc::mismatch,
                concat("rank ", root_, " passed ", describe_values(fingerprint<T>, count), ", this rank ",
                       describe_values(fingerprint<T>, count_of(value_))),
                root_);
  }

  T& value_;
  int root_;
  ByteBuffer buffer_;
};

template <class Target>
asio::awaitable<void> broadcast_value(Startable start, GroupPtr group, Target target, int root) {
  using T = std::remove_reference_t<Target>;
  group->calls.note("broadcast", start.site);
  group->check_rank(root, "broadcast", "root");
  const bool is_root = group->rank == root;
  Payload payload;
  if (is_root) {
    payload.assign(target);
  }
  OverwritingSink<T> sink(target, group->world_rank(root));
  const OperationPtr call = group->collectives->broadcast(
      {.type = fingerprint<T>, .root = root, .call = CallKind::broadcast}, payload.bytes(), sink);
  if (call) {
    co_await *call;
  }
  if (!is_root) {
    conclude(*group, call, [&] { sink.finish(); });
  }
}

}  // namespace detail

/// Overwrites `value` with the root's. A container is resized; a span or a view is filled, and must have the root's
/// length.
template <Transport T, class Value>
  requires(std::is_lvalue_reference_v<Value> && !std::is_const_v<std::remove_reference_t<Value>> &&
           !std::ranges::view<std::remove_cvref_t<Value>>) ||
          detail::ReceiveTarget<Value>
asio::awaitable<void> broadcast(const BasicCommunicator<T>& comm, Value&& value, int root,
                                detail::Site site = detail::Site::current()) {
  using Plain = std::remove_cvref_t<Value>;
  if constexpr (std::ranges::view<Plain> || std::is_array_v<Plain> || detail::Strided<Plain>) {
    return detail::broadcast_value({site}, detail::Access::group(comm), detail::target_of(value), root);
  } else {
    return detail::broadcast_value<Plain&>({site}, detail::Access::group(comm), value, root);
  }
}

}  // namespace rankmesh
