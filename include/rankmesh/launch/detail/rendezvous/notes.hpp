// What rank 0 and the other ranks say to each other at the rendezvous.
//
// Rank 0 speaks first, with a banner, so a token is never sent to some other service that holds the port. The client
// answers with a Hello, and rank 0 with an empty greeting. When all have come, each gets a Welcome, and from then on
// rank 0 relays the transports' exchanges. At any point a failure note with a Verdict ends it. Under TLS, all but the
// banner is encrypted.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/launch/detail/channel.hpp>
#include <rankmesh/launch/detail/rendezvous/ticket.hpp>
#include <rankmesh/wire/detail/frame.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

/// The longest note that is read from someone who has not shown the token.
inline constexpr std::size_t max_greeting_bytes = 2 * kibibyte;
/// How long to wait for an answer that a live peer gives at once.
inline constexpr std::chrono::seconds answer_time{3};

inline std::string banner_of(std::string_view name, bool encrypts) {
  return concat(encrypts ? "encrypted " : "", "rankmesh rendezvous ", name);
}

/// Its layout is the same in every version, so that a difference of versions can be reported.
struct Hello {
  std::uint32_t version;
  std::int32_t rank;
  std::int32_t size;
  std::string token;
};

struct Welcome {
  std::int32_t size;
  /// Rank 0's address as other hosts reached it, which the ranks that came by loopback take for their own.
  std::string address;
};

struct Verdict {
  Errc code;
  std::int32_t peer;
  std::string text;

  [[noreturn]] void raise() const { throw Error(code, text, peer); }
};

template <class Body>
bool send_note(const Channel& channel, NoteKind kind, const Body& body, Clock::time_point deadline) {
  return channel.send(kind, Payload(body).bytes(), deadline);
}

template <class Body>
Body body_of(const Note& note) {
  return decode_payload<Body>(bytes_of_text(note.body));
}

/// Takes the same time wherever the first difference is.
inline bool same_secret(std::string_view shown, std::string_view expected) noexcept {
  unsigned difference = shown.size() == expected.size() ? 0 : 1;
  for (std::size_t index = 0; index < shown.size() && index < expected.size(); ++index) {
    difference |= static_cast<unsigned char>(shown[index] ^ expected[index]);
  }
  return difference == 0;
}

}  // namespace rankmesh::detail
