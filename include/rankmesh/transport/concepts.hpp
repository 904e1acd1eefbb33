// What the mesh needs from a transport: a byte stream to each peer, and a way to sleep. See
// docs/reference/transports.md.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <rankmesh/util/bytes.hpp>

namespace rankmesh {

enum class LinkState {
  open,    ///< with no bytes moved, this means "would block"
  closed,  ///< the peer closed its transport
  lost,    ///< the peer died, or the path to it broke
};

/// What a read or write did. Bytes move only while the link is open.
struct IoResult {
  std::size_t bytes = 0;
  LinkState state = LinkState::open;
};

/// A reliable, ordered byte stream to every other rank. No call blocks, and none keeps the buffer that it is given.
template <class T>
concept Transport = std::move_constructible<T> && requires(T& transport, int peer, ConstBytes out, Bytes in) {
  { transport.rank() } -> std::convertible_to<int>;
  { transport.size() } -> std::convertible_to<int>;
  // Takes any prefix of the first buffer followed by the second.
  { transport.write(peer, out, out) } -> std::same_as<IoResult>;
  // Gives every byte that the peer wrote before reporting the link's end.
  { transport.read(peer, in) } -> std::same_as<IoResult>;
  // After true, anything new that a read or a blocked write would find makes `descriptor()` readable.
  { transport.arm() } -> std::same_as<bool>;
  // Always the same; -1 if there is none, and the mesh must poll.
  { transport.descriptor() } -> std::convertible_to<int>;
  // Called until true, which means that destroying the transport loses nothing that was written.
  { transport.close() } -> std::same_as<bool>;
};

/// A transport that can say which peers are worth reading, which saves trying each.
template <class T>
concept SelectiveTransport = Transport<T> && requires(T& transport, std::vector<int>& peers) {
  // Appends at least every peer for which a read would give bytes or the link's end.
  transport.ready(peers);
};

/// A transport that can use the moment in which a message is being put together.
template <class T>
concept AnticipatingTransport = Transport<T> && requires(T& transport, int peer) {
  // Only a hint: no write need follow.
  transport.expect_write(peer);
};

/// Names one direct transfer of a caller's buffer. Both ends give it the same number.
struct BulkTransfer {
  int peer = 0;
  std::uint64_t number = 0;
  bool sending = false;

  bool operator==(const BulkTransfer&) const = default;
};

struct BulkResult {
  BulkTransfer transfer;
  bool succeeded = false;
};

/// A transport that moves long messages straight between the callers' buffers, beside the stream.
template <class T>
concept BulkTransport = Transport<T> && requires(T& transport, BulkTransfer transfer, ConstBytes out, Bytes in,
                                                 std::vector<BulkResult>& done) {
  // These borrow the buffer. The receive is always started first, with the same size.
  transport.start_send(transfer, out);
  transport.start_receive(transfer, in);
  // Appends each transfer once, when it is over.
  transport.collect(done);
  // Returns when the transfer no longer uses its buffer. This is the one call that may block.
  transport.release(transfer);
};

/// A transport with its own way to end a job in which this rank has failed.
template <class T>
concept AbortingTransport =
    Transport<T> && requires(T& transport, std::string_view reason) { transport.abort(reason); };

/// A transport that can tell a peer that has died from one that it cannot reach.
template <class T>
concept DiagnosingTransport = Transport<T> && requires(T& transport, int peer) {
  // Asked once the link has ended. True only if the peer cannot be running on, behind a path that broke.
  { transport.is_known_dead(peer) } -> std::same_as<bool>;
};

/// The least size of each rank's window.
inline constexpr std::size_t window_bytes = 1152 * detail::kibibyte;

/// A transport whose ranks on one host share memory, in which collectives can work directly.
template <class T>
concept WindowTransport = Transport<T> && requires(T& transport, int peer) {
  // The rank's window, zero at first and aligned to a page; empty if this rank does not share it.
  { transport.window(peer) } -> std::same_as<Bytes>;
  // Makes the peer's descriptor readable if it is armed.
  transport.wake(peer);
};

}  // namespace rankmesh
