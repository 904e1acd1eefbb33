// What the built-in transports offer the mesh beyond their streams, between ranks of one host: reads of a peer's own
// memory, so that a long message is copied only once, and the rings themselves, so that a short one is read in place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <rankmesh/transport/concepts.hpp>
#include <rankmesh/util/bytes.hpp>
#include <rankmesh/wire/detail/loan.hpp>

namespace rankmesh::detail {

class PeerMemory {
 public:
  virtual bool can_read(int peer) const noexcept = 0;
  virtual bool is_readable_by(int peer) const noexcept = 0;

  /// Never 0, and unlike anything else that a process is likely to have in its memory.
  virtual std::uint64_t new_loan_key() noexcept = 0;

  /// Fills `into` from `offset` bytes into what `peer` has lent. False if that is forbidden, or the loan has ended or
  /// its lender has died. `into` may then hold anything.
  virtual bool read(int peer, const Loan& loan, std::size_t offset, Bytes into) noexcept = 0;

 protected:
  ~PeerMemory() = default;
};

struct ShmLink;

template <Transport Far>
class ByLocality;

// These are set for exact types. A transport that is derived from one may have its own `read` and `write`, which the
// mesh must not go around.
template <class T>
inline constexpr bool offers_shm_links = false;
template <class T>
inline constexpr bool offers_peer_memory = offers_shm_links<T>;

/// The transport that reaches other hosts, whose name and refinements count as those of the whole.
template <class T>
T& principal_of(T& transport) noexcept {
  return transport;
}

template <Transport Far>
Far& principal_of(ByLocality<Far>& transport) noexcept {
  return transport.between_hosts();
}

template <class T>
using Principal = std::remove_reference_t<decltype(principal_of(std::declval<T&>()))>;

}  // namespace rankmesh::detail
