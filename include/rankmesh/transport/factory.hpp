// Chooses a transport, by name or by a function that makes one.
#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <rankmesh/transport/any_transport.hpp>
#include <rankmesh/transport/bootstrap.hpp>
#include <rankmesh/transport/detail/by_locality.hpp>
#include <rankmesh/transport/shm.hpp>
#include <rankmesh/transport/tcp.hpp>
#include <rankmesh/util/detail/settings.hpp>

namespace rankmesh {

/// A function that is called inside each rank, and gives that rank's connected transport.
template <class F>
concept TransportFactory = std::invocable<F&, Bootstrap&> && Transport<std::invoke_result_t<F&, Bootstrap&>>;

namespace detail {

using AnyFactory = std::function<AnyTransport(Bootstrap&)>;

/// The header of an optional transport adds its name here, before main() starts.
inline std::map<std::string, AnyFactory, std::less<>>& named_transports() {
  static std::map<std::string, AnyFactory, std::less<>> factories{
      {"auto", connect_by_locality},
      {"shm", [](Bootstrap& bootstrap) { return ShmTransport(bootstrap); }},
      {"tcp", [](Bootstrap& bootstrap) { return TcpTransport(bootstrap); }},
  };
  return factories;
}

/// Transports that find their peers through a launcher of their own, and so need no `Bootstrap`.
inline std::map<std::string, std::function<AnyTransport()>, std::less<>>& self_starting_transports() {
  static std::map<std::string, std::function<AnyTransport()>, std::less<>> factories;
  return factories;
}

inline std::vector<std::string> transport_names() {
  std::vector<std::string> names;
  for (const auto& [name, factory] : named_transports()) {
    names.push_back(name);
  }
  for (const auto& [name, factory] : self_starting_transports()) {
    names.push_back(name);
  }
  return names;
}

/// Calls a factory, and checks that it made what was asked for.
inline AnyTransport make_transport(const AnyFactory& factory, Bootstrap& bootstrap) {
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

/// A transport's name, such as "auto", "shm" or "tcp", or a `TransportFactory`.
class TransportChoice {
 public:
  /// Leaves the choice to `RANKMESH_TRANSPORT`, or else "auto".
  TransportChoice() = default;

  template <std::convertible_to<std::string_view> Name>
  TransportChoice(const Name& name) : name_(std::string(std::string_view(name))) {}

  template <TransportFactory Factory>
  TransportChoice(Factory make) : factory_(std::move(make)) {}

  /// The name that is chosen; empty for a factory.
  std::string name() const {
    if (factory_ || name_) {
      return name_.value_or("");
    }
    return std::string(detail::trim_blanks(detail::environment_variable("RANKMESH_TRANSPORT").value_or("auto")));
  }

  /// The function that makes the transport. Throws if the name is unknown.
  std::function<AnyTransport(Bootstrap&)> factory() const {
    if (factory_) {
      return factory_;
    }
    const std::string chosen = name();
    if (const auto found = detail::named_transports().find(chosen); found != detail::named_transports().end()) {
      return found->second;
    }
    const std::string quoted = detail::concat("\"", chosen, "\"", name_ ? "" : " in RANKMESH_TRANSPORT");
    if (detail::self_starting_transports().contains(chosen)) {
      throw Error(Errc::invalid_argument,
                  detail::concat("the transport ", quoted, " needs its own launcher, and rankmesh::run"));
    }
    throw Error(Errc::invalid_argument,
                detail::concat("unknown transport ", quoted, "; known are ", detail::transport_names()));
  }

 private:
  std::optional<std::string> name_;
  detail::AnyFactory factory_;
};

}  // namespace rankmesh
