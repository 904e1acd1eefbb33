// What the MPI and UCX transports each need from their library: tagged messages, started and tested without blocking.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <rankmesh/util/bytes.hpp>

namespace rankmesh::detail {

enum class RequestOutcome { pending, done, failed };

struct Packet {
  int source;
  std::size_t size;
};

/// Channel 0 carries the packets. A request is over once `test` has said so, or `cancel` has returned.
template <class F>
concept Fabric = requires(F& fabric, int peer, std::uint64_t channel, ConstBytes out, Bytes in, F::Request& request) {
  { fabric.send(peer, channel, out) } -> std::same_as<typename F::Request>;
  { fabric.receive(peer, channel, in) } -> std::same_as<typename F::Request>;
  { fabric.test(request) } -> std::same_as<RequestOutcome>;
  // Takes a receive back, or if it is too late for that, waits for it. True if it was taken back.
  { fabric.cancel(request) } -> std::same_as<bool>;
  fabric.make_progress();
  // Makes progress too. It is always given the same buffer, whose contents last until the next call.
  { fabric.poll_packet(in) } -> std::same_as<std::optional<Packet>>;
  { fabric.has_lost(peer) } -> std::same_as<bool>;
  { fabric.lost_peers() } -> std::convertible_to<std::span<const int>>;
};

}  // namespace rankmesh::detail
