// Makes the non-blocking stream sockets that the built-in transports connect with.
#pragma once

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail {

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);

  sockaddr* get() noexcept { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* get() const noexcept { return reinterpret_cast<const sockaddr*>(&storage); }
};

/// An IP address and port as text, which means the same on every host.
struct Endpoint {
  std::string host;
  std::string port;
};

/// An address in the abstract namespace, which leaves no file behind and is seen only on this host.
inline SocketAddress abstract_address(std::string_view name) {
  sockaddr_un local{};
  local.sun_family = AF_UNIX;
  const std::size_t length = name.copy(local.sun_path + 1, sizeof(local.sun_path) - 1);
  SocketAddress address;
  std::memcpy(&address.storage, &local, sizeof(local));
  address.size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  return address;
}

/// Every address of a host name or a literal, which may be in brackets. Never empty.
inline std::vector<SocketAddress> resolve(const Endpoint& endpoint) {
  std::string host = endpoint.host;
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  }
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_NUMERICSERV;
  addrinfo* first = nullptr;
  if (const int status = ::getaddrinfo(host.c_str(), endpoint.port.c_str(), &hints, &first); status != 0) {
    throw Error(Errc::invalid_argument,
                concat("cannot resolve the address \"", endpoint.host, "\": ", ::gai_strerror(status)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  std::vector<SocketAddress> addresses;
  for (const addrinfo* found = first; found != nullptr; found = found->ai_next) {
    SocketAddress& address = addresses.emplace_back();
    std::memcpy(&address.storage, found->ai_addr, found->ai_addrlen);
    address.size = found->ai_addrlen;
  }
  return addresses;
}

inline std::string numeric_host(const SocketAddress& address) {
  std::array<char, NI_MAXHOST> text{};
  ::getnameinfo(address.get(), address.size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

inline Endpoint local_endpoint(const Descriptor& socket) {
  SocketAddress address;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (::getsockname(socket.get(), address.get(), &address.size) != 0 ||
      ::getnameinfo(address.get(), address.size, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    throw_system_error("read a socket's address");
  }
  return {host.data(), port.data()};
}

/// A socket, or the reason why there is none.
struct SocketOutcome {
  Descriptor socket{};
  int error = 0;
};

inline SocketOutcome open_socket(const SocketAddress& address) {
  const int socket = ::socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (socket < 0 && errno == EAFNOSUPPORT) {
    return {.error = errno};
  }
  return {.socket = Descriptor(socket, "open a socket")};
}

/// Listens on the first of `addresses` that this host has. `name` is for the error.
inline Descriptor listen_on(const std::vector<SocketAddress>& addresses, std::string_view name) {
  int error = 0;
  for (const SocketAddress& address : addresses) {
    SocketOutcome opened = open_socket(address);
    if (opened.socket && ::bind(opened.socket.get(), address.get(), address.size) == 0 &&
        ::listen(opened.socket.get(), SOMAXCONN) == 0) {
      return std::move(opened.socket);
    }
    error = opened.socket ? errno : opened.error;
  }
  throw_system_error(concat("listen on ", name), error);
}

/// The next connection in the listener's backlog; none if it is empty.
inline Descriptor accept_from(const Descriptor& listener) {
  Descriptor socket(::accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket && (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)) {
    throw_system_error("accept a connection");
  }
  return socket;
}

inline SocketOutcome dial(const SocketAddress& address, Clock::time_point deadline) {
  SocketOutcome opened = open_socket(address);
  if (!opened.socket || ::connect(opened.socket.get(), address.get(), address.size) == 0) {
    return opened;
  }
  int error = errno;
  if (error == EINPROGRESS) {
    error = ETIMEDOUT;
    socklen_t size = sizeof(error);
    if (poll_until(opened.socket.get(), POLLOUT, deadline)) {
      ::getsockopt(opened.socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    }
  }
  return error == 0 ? std::move(opened) : SocketOutcome{.error = error};
}

inline void set_socket_option(const Descriptor& socket, int level, int name, int value) {
  if (::setsockopt(socket.get(), level, name, &value, sizeof(value)) != 0) {
    throw_system_error("set a socket option");
  }
}

}  // namespace rankmesh::detail
