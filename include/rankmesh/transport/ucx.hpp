// The UCX transport. Including this header adds the name "ucx".
#pragma once

#include <memory>

#include <rankmesh/transport/detail/fabric/fabric_transport.hpp>
#include <rankmesh/transport/detail/fabric/ucx_fabric.hpp>
#include <rankmesh/transport/factory.hpp>

namespace rankmesh {
namespace detail {

struct UcxState {
  explicit UcxState(const Bootstrap& bootstrap) : fabric(bootstrap), links(fabric, fabric.rank(), fabric.size()) {}
  UcxState(const UcxState&) = delete;

  ~UcxState() {
    fabric.disconnect();
    links.forget_requests();
  }

  UcxFabric fabric;
  FabricLinks<UcxFabric> links;
};

}  // namespace detail

/// Reaches every peer through UCX. Its options are UCX's variables, such as {"TLS", "rc,sm"}.
class UcxTransport : public detail::FabricTransport<detail::UcxState> {
 public:
  /// Connects to every other rank; all must call it.
  explicit UcxTransport(const Bootstrap& bootstrap) : FabricTransport(std::make_unique<detail::UcxState>(bootstrap)) {
    state->fabric.connect(bootstrap);
  }

  /// UCX does not say why it has lost a peer, so only a death on this host is known.
  bool is_known_dead(int peer) const { return state->fabric.is_known_dead(peer); }
};

namespace detail {

inline const bool ucx_is_registered = register_transport(
    {.name = "ucx", .connect = [](Bootstrap& bootstrap) -> AnyTransport { return UcxTransport(bootstrap); }});

}  // namespace detail
}  // namespace rankmesh
