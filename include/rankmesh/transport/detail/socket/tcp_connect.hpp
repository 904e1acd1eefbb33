// Makes the TCP transport's connections: each rank dials the lower ranks, and admits the higher ones.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <rankmesh/transport/detail/options.hpp>
#include <rankmesh/transport/detail/socket/handshake.hpp>
#include <rankmesh/transport/detail/socket/rounds.hpp>
#include <rankmesh/transport/detail/socket/socket.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

inline constexpr int most_ranks_over_tcp = 1024;

struct TcpCard {
  Endpoint endpoint;
  Secret secret;
  std::int32_t backlog;
  std::int32_t probe_seconds;  // between its keepalive probes; 0 if it sends none
};

/// Both are by rank.
struct TcpConnections {
  std::vector<Descriptor> sockets;
  std::vector<TcpCard> cards;
};

inline Descriptor dial_tcp_peer(const Bootstrap& bootstrap, int peer, const TcpCard& card) {
  SocketOutcome dialled = dial(resolve(card.endpoint).front(), bootstrap.deadline);
  if (!dialled.socket) {
    throw Error(dialled.error == ETIMEDOUT ? Errc::timeout : Errc::peer_lost,
                concat("cannot reach rank ", peer, " at ", card.endpoint.host, " port ", card.endpoint.port, ": ",
                       std::generic_category().message(dialled.error)),
                peer);
  }
  introduce(dialled.socket, bootstrap.rank, peer, card.secret);
  return std::move(dialled.socket);
}

/// Connects to each of `peers`. Every rank of the job must call it.
inline TcpConnections connect_over_tcp(const Bootstrap& bootstrap, const std::vector<int>& peers, int probe_seconds) {
  check_bootstrap(bootstrap);
  if (bootstrap.rank == 0 && bootstrap.size > most_ranks_over_tcp) {
    log_message(LogLevel::warning, concat("TCP connects every pair of ranks, and is meant for up to ",
                                          most_ranks_over_tcp, "; run a job of ", bootstrap.size, " over MPI or UCX"));
  }
  const std::string host = find_option(bootstrap, "address").value_or(bootstrap.address);
  const Descriptor listener = listen_on(resolve({host, "0"}), host);
  const TcpCard mine{local_endpoint(listener), random_secret(), backlog_limit(), probe_seconds};
  std::vector<TcpCard> cards = exchange_cards(bootstrap, mine);

  std::vector<Descriptor> sockets(cards.size());
  Admission admission(listener, mine.secret, sockets);
  dial_in_rounds(bootstrap, cards, admission, bootstrap.size - 1, [&](int distance) {
    if (const int peer = bootstrap.rank - distance; std::ranges::find(peers, peer) != peers.end()) {
      sockets[static_cast<std::size_t>(peer)] = dial_tcp_peer(bootstrap, peer, cards[static_cast<std::size_t>(peer)]);
    }
  });
  admission.await(peers, bootstrap.deadline);

  for (const int peer : peers) {
    set_socket_option(sockets[static_cast<std::size_t>(peer)], IPPROTO_TCP, TCP_NODELAY, 1);
  }
  return {std::move(sockets), std::move(cards)};
}

}  // namespace rankmesh::detail
