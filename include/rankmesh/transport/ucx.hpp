// The UCX transport. Including this header adds the name "ucx".
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include <rankmesh/transport/detail/by_locality.hpp>
#include <rankmesh/transport/detail/fabric/fabric_transport.hpp>
#include <rankmesh/transport/detail/fabric/ucx_fabric.hpp>
#include <rankmesh/transport/factory.hpp>

namespace rankmesh {
namespace detail {

struct UcxState {
  explicit UcxState(const Bootstrap& bootstrap) : fabric(bootstrap), links(fabric, fabric.size()) {}
  UcxState(const UcxState&) = delete;

  ~UcxState() {
    fabric.disconnect();
    links.forget_requests();
  }

  UcxFabric fabric;
  FabricLinks<UcxFabric> links;
};

struct UcxAccess;

}  // namespace detail

/// Reaches every peer through UCX. Its options are UCX's variables, such as {"TLS", "rc,sm"}.
class UcxTransport : public detail::FabricTransport<detail::UcxState> {
 public:
  /// Connects to every other rank; all must call it.
  explicit UcxTransport(const Bootstrap& bootstrap) : UcxTransport(bootstrap, detail::other_ranks(bootstrap)) {}

  /// UCX does not say why it has lost a peer, so only a death on this host is known.
  bool is_known_dead(int peer) const { return state->fabric.is_known_dead(peer); }

 private:
  friend struct detail::UcxAccess;

  UcxTransport(const Bootstrap& bootstrap, const std::vector<int>& peers)
      : FabricTransport(std::make_unique<detail::UcxState>(bootstrap)) {
    state->links.set_peers(peers);
    state->fabric.connect(bootstrap, peers);
  }
};

namespace detail {

struct UcxAccess {
  /// The options are those of shared memory, so UCX gets none.
  static AnyTransport connect_hosts(HostNeighbours host, Bootstrap& bootstrap) {
    Bootstrap without_options = bootstrap;
    without_options.options.clear();
    UcxTransport far(without_options, host.distant);
    far.state->links.widen_packets(bootstrap);
    return ByLocality(std::move(host.near), std::move(far));
  }
};

inline const bool ucx_is_registered =
    register_transport({.name = "ucx",
                        .connect = [](Bootstrap& bootstrap) -> AnyTransport { return UcxTransport(bootstrap); },
                        .connect_hosts = &UcxAccess::connect_hosts});

}  // namespace detail
}  // namespace rankmesh
