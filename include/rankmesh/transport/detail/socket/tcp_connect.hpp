// Makes the TCP transport's connections: each rank dials the lower ranks, and admits the higher ones.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <cerrno>
#include <cstddef>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <rankmesh/transport/detail/options.hpp>
#include <rankmesh/transport/detail/socket/handshake.hpp>
#include <rankmesh/transport/detail/socket/socket.hpp>

namespace rankmesh::detail {

struct TcpCard {
  Endpoint endpoint;
  Secret secret;
};

/// Connects to each of `peers`, and gives the sockets by rank. Every rank of the job must call it.
inline std::vector<Descriptor> connect_over_tcp(const Bootstrap& bootstrap, const std::vector<int>& peers) {
  check_bootstrap(bootstrap);
  const std::string host = find_option(bootstrap, "address").value_or(bootstrap.address);
  const Descriptor listener = listen_on(resolve({host, "0"}), host);
  const TcpCard mine{local_endpoint(listener), random_secret()};
  const std::vector<TcpCard> cards = exchange_cards(bootstrap, mine);

  std::vector<Descriptor> sockets(cards.size());
  std::vector<int> higher;
  for (const int peer : peers) {
    if (peer > bootstrap.rank) {
      higher.push_back(peer);
      continue;
    }
    const auto& [endpoint, secret] = cards[static_cast<std::size_t>(peer)];
    SocketOutcome dialled = dial(resolve(endpoint).front(), bootstrap.deadline);
    if (!dialled.socket) {
      throw Error(dialled.error == ETIMEDOUT ? Errc::timeout : Errc::peer_lost,
                  concat("cannot reach rank ", peer, " at ", endpoint.host, " port ", endpoint.port, ": ",
                         std::generic_category().message(dialled.error)),
                  peer);
    }
    introduce(dialled.socket, bootstrap.rank, peer, secret);
    sockets[static_cast<std::size_t>(peer)] = std::move(dialled.socket);
  }
  await_every_rank(bootstrap);
  admit(listener, mine.secret, higher, sockets, bootstrap.deadline);

  for (const int peer : peers) {
    set_socket_option(sockets[static_cast<std::size_t>(peer)], IPPROTO_TCP, TCP_NODELAY, 1);
  }
  return sockets;
}

}  // namespace rankmesh::detail
