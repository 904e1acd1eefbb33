// The list of transports that have a name, and the choice among them.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/transport/detail/by_locality.hpp>
#include <rankmesh/transport/detail/socket/handshake.hpp>
#include <rankmesh/transport/factory.hpp>
#include <rankmesh/util/detail/settings.hpp>

namespace rankmesh {
namespace detail {

/// Null if the program lacks UCX, or has a setting that only TCP would follow.
inline const NamedTransport* ucx_for_auto(const Bootstrap& bootstrap) {
  const bool is_set_for_tcp = find_option(bootstrap, "address") || find_option(bootstrap, "keepalive") ||
                              environment_variable("RANKMESH_IFNAME");
  return is_set_for_tcp ? nullptr : find_transport("ucx");
}

inline AnyTransport connect_by_locality(Bootstrap& bootstrap) {
  HostNeighbours host(bootstrap);
  if (host.distant.empty()) {
    return std::move(host.near);
  }
  const NamedTransport* const ucx = ucx_for_auto(bootstrap);
  if (std::ranges::all_of(exchange_cards(bootstrap, ucx != nullptr), std::identity()) && ucx != nullptr) {
    return ucx->connect_hosts(std::move(host), bootstrap);
  }
  return ByLocality(std::move(host.near), TcpTransport(bootstrap, host.distant));
}

inline std::vector<NamedTransport>& named_transports() {
  static std::vector<NamedTransport> transports{
      {"auto", connect_by_locality},
      {"shm", [](Bootstrap& bootstrap) -> AnyTransport { return ShmTransport(bootstrap); }},
      {"tcp", [](Bootstrap& bootstrap) -> AnyTransport { return TcpTransport(bootstrap); }},
  };
  return transports;
}

RANKMESH_DECL bool register_transport(const NamedTransport& transport) {
  if (find_transport(transport.name) == nullptr) {
    named_transports().push_back(transport);
  }
  return true;
}

RANKMESH_DECL const NamedTransport* find_transport(std::string_view name) {
  for (const NamedTransport& transport : named_transports()) {
    if (transport.name == name) {
      return &transport;
    }
  }
  return nullptr;
}

RANKMESH_DECL std::vector<std::string> transport_names() {
  std::vector<std::string> names;
  for (const NamedTransport& transport : named_transports()) {
    names.emplace_back(transport.name);
  }
  return names;
}

RANKMESH_DECL AnyTransport make_transport(const AnyFactory& factory, Bootstrap& bootstrap) {
  const int rank = bootstrap.rank;
  const int size = bootstrap.size;
  AnyTransport transport = factory(bootstrap);
  if (transport.rank() != rank || transport.size() != size) {
    throw Error(Errc::invalid_argument, concat("the factory made a transport for rank ", transport.rank(), " of ",
                                               transport.size(), ", not rank ", rank, " of ", size));
  }
  return transport;
}

}  // namespace detail

RANKMESH_DECL std::string TransportChoice::name() const {
  if (factory_ || name_) {
    return name_.value_or("");
  }
  return std::string(detail::trim_blanks(detail::environment_variable("RANKMESH_TRANSPORT").value_or("auto")));
}

RANKMESH_DECL std::function<AnyTransport(Bootstrap&)> TransportChoice::factory() const {
  if (factory_) {
    return factory_;
  }
  const std::string chosen = name();
  const detail::NamedTransport* found = detail::find_transport(chosen);
  if (found != nullptr && found->connect != nullptr) {
    return found->connect;
  }
  const std::string quoted = detail::concat("\"", chosen, "\"", name_ ? "" : " in RANKMESH_TRANSPORT");
  if (found != nullptr) {
    throw Error(Errc::invalid_argument,
                detail::concat("the transport ", quoted, " needs its own launcher, and rankmesh::run"));
  }
  throw Error(Errc::invalid_argument,
              detail::concat("unknown transport ", quoted, "; known are ", detail::transport_names(),
                             chosen.ends_with("tls") ? ". For TLS, include <rankmesh/transport/tls.hpp>" : ""));
}

}  // namespace rankmesh
