// The frames that two ranks exchange over a transport's byte stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <rankmesh/util/bytes.hpp>
#include <rankmesh/wire/detail/body.hpp>
#include <rankmesh/wire/detail/loan.hpp>
#include <rankmesh/wire/detail/signature.hpp>

namespace rankmesh::detail {

/// Ranks of one job must agree on this. It changes with any change to frames, fingerprints or shared memory.
inline constexpr std::uint32_t wire_version = 5;

inline constexpr std::uint64_t max_message_bytes = std::uint64_t{1} << 40;
/// A long message is cut into chunks of this size, so that other frames can pass it.
inline constexpr std::size_t max_chunk_bytes = mebibyte;
inline constexpr std::size_t max_reason_bytes = 4 * kibibyte;

/// In a goodbye or an abort, `root` is the rank that the sender blames for its end, or -1, and `type` is 1 if that rank
/// is lost. In a notice, `type` is 1 if `root` is to blame.
enum class FrameKind : std::uint32_t {
  message = 1,       ///< a whole message, sent on credit
  offer,             ///< the header of a message whose body awaits a grant; offers on a link are numbered from 1
  grant,             ///< send the body of offer `tag` in chunks
  decline,           ///< nobody will ever receive offer `tag`
  chunk,             ///< the next part of the body of offer `tag`
  credit,            ///< `tag` bytes of messages have left the receiver's buffer
  probe,             ///< the sender has long been waiting in collective number `tag`
  notice,            ///< collectives from number `tag` on have failed: the code is `count`, the peer `root`
  goodbye,           ///< the sender has finished, and everything that it sent came before
  abort,             ///< the sender has failed, or has given up this link; the body says why
  revocation,        ///< every operation on the communicator fails: the culprit is `root`, and the body says why
  departure,         ///< the sender has left the communicator; the body says why
  job_abort,         ///< rank `root` ends the whole job with the status `count`; the body says why
  loan,              ///< an offer whose body is a `Loan`, so that the receiver can read the message where it lies
  taken,             ///< the receiver has read all of loan `tag`
  handover,          ///< the whole message of loan `tag`, sent on credit because no answer has come
  summary,           ///< the sender calls no more collectives on the communicator; the body is a `LogSummary`
  inquiry,           ///< a question or an answer about waits; `tag` is an `Inquiry`
  bulk_offer,        ///< an offer whose body the transport could move in one bulk transfer
  bulk_grant,        ///< send the body of bulk offer `tag` that way
  group_revocation,  ///< rank `root` has revoked the communicator
  agreement,         ///< the body is an `AgreementNote` of agreement `tag`; the sender's number for the communicator is
                     ///< `count`
};

/// The `tag` of an abort: what has become of its sender.
enum class Parting : std::uint8_t {
  failed,    ///< it has stopped for good
  gave_up,   ///< it goes on without this link
  left_out,  ///< it goes on without the receiver, which must stop
};

/// With the eight bytes that a shared ring adds, a header and an eight-byte body fill one cache line.
struct FrameHeader {
  FrameKind kind{};
  std::uint32_t context = 0;  ///< the receiver's own number for the communicator
  std::uint64_t size = 0;     ///< of the body; for an offer, of the body to come
  std::uint64_t tag = 0;      ///< the user's tag, or the number of a collective or of a farm's call
  Signature signature{};

  bool is_collective() const noexcept { return signature.call > CallKind::farm; }
  bool is_offer() const noexcept {
    return kind == FrameKind::offer || kind == FrameKind::loan || kind == FrameKind::bulk_offer;
  }
  std::size_t body_size() const noexcept { return !is_offer() ? size : kind == FrameKind::loan ? sizeof(Loan) : 0; }
};

static_assert(sizeof(FrameHeader) == 48 && std::has_unique_object_representations_v<FrameHeader>);

inline std::size_t frame_size(const Body& body) noexcept {
  return sizeof(FrameHeader) + body.size();
}

/// Whether a header's kind is known, and its size possible for that kind.
inline bool is_well_formed(const FrameHeader& header) noexcept {
  switch (header.kind) {
    case FrameKind::message:
    case FrameKind::chunk:
    case FrameKind::handover:
    case FrameKind::inquiry:
    case FrameKind::agreement:
      return header.size <= max_chunk_bytes;
    case FrameKind::offer:
    case FrameKind::bulk_offer:
    case FrameKind::loan:
      return header.size <= max_message_bytes;
    case FrameKind::notice:
    case FrameKind::abort:
    case FrameKind::revocation:
    case FrameKind::departure:
    case FrameKind::job_abort:
    case FrameKind::summary:
      return header.size <= max_reason_bytes;
    case FrameKind::grant:
    case FrameKind::bulk_grant:
    case FrameKind::decline:
    case FrameKind::taken:
    case FrameKind::credit:
    case FrameKind::probe:
    case FrameKind::goodbye:
    case FrameKind::group_revocation:
      return header.size == 0;
  }
  return false;
}

}  // namespace rankmesh::detail
