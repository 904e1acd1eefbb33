// Opens the two ends of a rendezvous: rank 0's listeners, and a client's connection to one of them.
#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/environment/interfaces.hpp>
#include <rankmesh/launch/detail/rendezvous/host_lookup.hpp>
#include <rankmesh/launch/detail/rendezvous/notes.hpp>
#include <rankmesh/transport/detail/socket/socket.hpp>

namespace rankmesh::detail {

inline bool is_unix_socket(const Descriptor& socket) noexcept {
  SocketAddress address;
  return ::getsockname(socket.get(), address.get(), &address.size) == 0 && address.storage.ss_family == AF_UNIX;
}

/// An abstract socket has no file permissions, so each end asks the kernel whose the other is.
inline bool is_same_user(const Descriptor& socket) noexcept {
  ucred peer{};
  socklen_t size = sizeof(peer);
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == ::geteuid();
}

/// A connection at the rendezvous.
struct Line {
  Channel channel{};
  /// This end's IP address; empty on a Unix socket.
  std::string address{};

  bool crosses_hosts() const noexcept { return !address.empty() && !is_loopback(address); }

  bool leads_to_another_host() const {
    SocketAddress far;
    return crosses_hosts() && ::getpeername(channel.descriptor(), far.get(), &far.size) == 0 &&
           numeric_host(far) != address;
  }
};

/// Nothing if the other end is another user's.
inline std::optional<Line> make_line(Descriptor socket) {
  Line line;
  if (!is_unix_socket(socket)) {
    line.address = local_endpoint(socket).host;
    set_socket_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  } else if (!is_same_user(socket)) {
    return std::nullopt;
  }
  line.channel = Channel(std::move(socket));
  line.channel.limit_notes(max_greeting_bytes);
  return line;
}

inline SocketOutcome try_to_listen(const SocketAddress& address) {
  SocketOutcome opened = open_socket(address);
  if (!opened.socket) {
    return opened;
  }
  // The connections of the previous job on this port may linger in TIME_WAIT.
  set_socket_option(opened.socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.storage.ss_family == AF_INET6) {
    set_socket_option(opened.socket, IPPROTO_IPV6, IPV6_V6ONLY, 1);
  }
  if (::bind(opened.socket.get(), address.get(), address.size) != 0 || ::listen(opened.socket.get(), SOMAXCONN) != 0) {
    return {.error = errno};
  }
  return opened;
}

/// The addresses that the place's host stands for. Many systems resolve their own name to 127.0.1.1, though other
/// hosts know it by a real address; only then does rank 0 listen on more than it was told.
inline std::vector<std::string> addresses_to_listen_on(const Ticket& ticket, Clock::time_point deadline) {
  const std::string& host = ticket.place.host;
  std::vector<std::string> addresses = HostLookup(ticket.place).await_addresses(deadline);
  const bool only_loopback = std::ranges::all_of(addresses, is_loopback);
  const bool is_literal = host.find(':') != std::string::npos || ::inet_addr(host.c_str()) != INADDR_NONE;
  const bool means_loopback = is_literal || host.starts_with("localhost") || host.ends_with("localhost");
  if (only_loopback ? !means_loopback && ticket.spread != Spread::one_host : !ticket.chosen_address.empty()) {
    const std::vector<std::string> outward = outward_addresses(ticket.chosen_address);
    addresses.insert(addresses.end(), outward.begin(), outward.end());
  }
  std::ranges::sort(addresses);
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  return addresses;
}

/// Listens on those of `addresses` that this host has. Empty if the port is taken on any.
inline std::vector<Descriptor> listen_on_port(const std::vector<std::string>& addresses, int port,
                                              const MeetingPlace& place) {
  std::vector<Descriptor> listeners;
  for (const std::string& address : addresses) {
    SocketOutcome opened = try_to_listen(resolve({address, concat(port)}).front());
    if (opened.socket) {
      listeners.push_back(std::move(opened.socket));
    } else if (opened.error == EADDRINUSE) {
      return {};
    } else if (opened.error != EADDRNOTAVAIL && opened.error != EAFNOSUPPORT) {
      throw_system_error(concat("listen at ", place.describe()), opened.error);
    }
  }
  if (listeners.empty()) {
    throw Error(Errc::invalid_argument,
                concat("rank 0 cannot listen at ", place.describe(),
                       ", which is no address of its host; if it is forwarded here, set RANKMESH_IFNAME"));
  }
  return listeners;
}

/// Rank 0's listeners at a place that is not a file. Empty if something else has taken it.
inline std::vector<Descriptor> open_listeners(const Ticket& ticket, Clock::time_point deadline) {
  std::vector<Descriptor> listeners;
  if (ticket.place.kind == MeetingPlace::Kind::this_host) {
    SocketOutcome opened = try_to_listen(abstract_address(ticket.place.name));
    if (opened.socket) {
      listeners.push_back(std::move(opened.socket));
    } else if (opened.error != EADDRINUSE) {
      throw_system_error(concat("listen on ", ticket.place.describe()), opened.error);
    }
    return listeners;
  }
  const std::vector<std::string> addresses = addresses_to_listen_on(ticket, deadline);
  for (auto port = ticket.place.ports.begin(); listeners.empty() && port != ticket.place.ports.end(); ++port) {
    listeners = listen_on_port(addresses, *port, ticket.place);
  }
  return listeners;
}

/// Dialling a port of this host on which nobody listens yet can connect a socket to itself, and so take the port.
inline bool drop_if_looped(Descriptor& socket) noexcept {
  SocketAddress near;
  SocketAddress far;
  if (::getsockname(socket.get(), near.get(), &near.size) != 0 ||
      ::getpeername(socket.get(), far.get(), &far.size) != 0 || near.size != far.size ||
      std::memcmp(near.get(), far.get(), near.size) != 0) {
    return false;
  }
  const linger at_once{1, 0};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
  socket = Descriptor();
  return true;
}

}  // namespace rankmesh::detail
