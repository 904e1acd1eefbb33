// What allgather_into and alltoall_into share: parts of one length, between the caller's own buffers.
#pragma once

#include <concepts>
#include <cstddef>
#include <ranges>
#include <span>

#include <rankmesh/collective/detail/boundary/collectives.hpp>
#include <rankmesh/mesh/communicator.hpp>

namespace rankmesh::detail {

/// `Out` can take the elements of `In` byte for byte.
template <class In, class Out>
concept FlatBuffers = std::ranges::contiguous_range<In> && std::ranges::borrowed_range<In> && WritableSpan<Out> &&
                      std::same_as<std::ranges::range_value_t<In>, std::ranges::range_value_t<Out>> &&
                      Flat<std::ranges::range_value_t<Out>>;

inline asio::awaitable<void> move_equal_parts(Startable /*kind*/, GroupPtr group, Signature signature, ConstBytes in,
                                              Bytes out, std::size_t element_size) {
  const OperationPtr call = group->collectives->move_equal_parts(signature, in, out, element_size);
  co_await *call;
}

template <class Element>
asio::awaitable<void> move_equal_parts(const GroupPtr& group, CallKind kind, std::span<const Element> in,
                                       std::span<Element> out) {
  const Signature signature{.type = fingerprint<std::span<Element>>, .count = in.size(), .call = kind};
  return move_equal_parts({}, group, signature, std::as_bytes(in), std::as_writable_bytes(out), sizeof(Element));
}

}  // namespace rankmesh::detail
