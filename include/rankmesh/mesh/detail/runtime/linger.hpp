// Keeps a rank that has failed for as long as it takes to deliver what it has sent, and why it failed.
//
// Its last words may not fit in a link yet, and a transport that is destroyed unclosed may lose what it has taken.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <thread>

#include <rankmesh/mesh/detail/protocol/protocol.hpp>

namespace rankmesh::detail {

/// Throws away what has come, since the peer may be lingering too. False if it will read no more.
inline bool discard_input(AnyTransport& transport, int peer) {
  constexpr int most_reads = 64;
  std::array<std::byte, 16 * kibibyte> discarded;
  IoResult result = transport.read(peer, discarded);
  for (int reads = 1; reads < most_reads && result.bytes > 0; ++reads) {
    result = transport.read(peer, discarded);
  }
  return result.state == LinkState::open;
}

/// True if no peer that is still there lacks anything.
inline bool write_last_words(Links& links) {
  bool all_written = true;
  for (int peer = 0; peer < links.size(); ++peer) {
    Link& link = links[peer];
    if (peer != links.rank() && link.ending != Ending::vanished && discard_input(links.transport(), peer)) {
      while (link.outbox.flush()) {
      }
      all_written = all_written && (!link.outbox.has_backlog() || link.outbox.broken());
    }
  }
  return all_written;
}

/// Every link must have ended. It blocks the thread.
[[gnu::cold]] inline void linger_until(Protocol& protocol, Clock::time_point deadline) {
  while (!protocol.transport_closed() && !(write_last_words(protocol.links()) && protocol.close_transport()) &&
         Clock::now() < deadline) {
    protocol.links().transport().arm();  // which is when some transports learn of a death
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace rankmesh::detail
