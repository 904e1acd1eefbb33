// Chooses a transport, by name or by a function that makes one.
#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <rankmesh/transport/any_transport.hpp>
#include <rankmesh/transport/bootstrap.hpp>
#include <rankmesh/transport/shm.hpp>
#include <rankmesh/transport/tcp.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/linkage.hpp>

namespace rankmesh {

/// A function that is called inside each rank, and gives that rank's connected transport.
template <class F>
concept TransportFactory = std::invocable<F&, Bootstrap&> && Transport<std::invoke_result_t<F&, Bootstrap&>>;

namespace detail {

using AnyFactory = std::function<AnyTransport(Bootstrap&)>;

class Encryption;

/// What a transport is given that finds its peers through a launcher of its own, and so needs no `Bootstrap`.
struct SelfStart {
  Clock::duration timeout;
  /// If this is set, it is to leave the ranks of its own host to shared memory, with these options.
  std::optional<TransportOptions> shared_memory;
};

/// A transport that can be chosen by name. It has one of the first two functions.
struct NamedTransport {
  std::string_view name;
  AnyTransport (*connect)(Bootstrap&) = nullptr;
  AnyTransport (*start_by_itself)(const SelfStart&) = nullptr;
  /// For one that "auto" prefers to TCP.
  AnyTransport (*connect_hosts)(HostNeighbours, Bootstrap&) = nullptr;
  /// For one that wants the rendezvous encrypted.
  const Encryption* encryption = nullptr;
};

/// The header of an optional transport calls this before main() starts. Gives true, to initialize a variable with.
RANKMESH_DECL bool register_transport(const NamedTransport& transport);

/// Null if there is none of that name.
RANKMESH_DECL const NamedTransport* find_transport(std::string_view name);

RANKMESH_DECL std::vector<std::string> transport_names();

/// Calls a factory, and checks that it made what was asked for.
RANKMESH_DECL AnyTransport make_transport(const AnyFactory& factory, Bootstrap& bootstrap);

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
  RANKMESH_DECL std::string name() const;

  /// The function that makes the transport. Throws if the name is unknown.
  RANKMESH_DECL std::function<AnyTransport(Bootstrap&)> factory() const;

 private:
  std::optional<std::string> name_;
  detail::AnyFactory factory_;
};

}  // namespace rankmesh

#if !defined(RANKMESH_SEPARATE_COMPILATION)
#include <rankmesh/transport/detail/factory.ipp>
#endif
