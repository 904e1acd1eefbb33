// The MPI transport. Including this header adds the name "mpi".
#pragma once

#include <chrono>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include <rankmesh/transport/detail/by_locality.hpp>
#include <rankmesh/transport/detail/fabric/fabric_transport.hpp>
#include <rankmesh/transport/detail/fabric/mpi_fabric.hpp>
#include <rankmesh/transport/factory.hpp>

namespace rankmesh {
namespace detail {

struct MpiState {
  MpiState(MPI_Comm comm, Clock::duration startup_timeout)
      : fabric(comm, startup_timeout), links(fabric, fabric.size()) {
    links.set_peers(other_ranks({.rank = fabric.rank(), .size = fabric.size()}));
  }
  MpiState(const MpiState&) = delete;

  ~MpiState() {
    if (fabric.lifetime().is_over()) {
      return;
    }
    while (!links.close()) {
      if (std::uncaught_exceptions() > exceptions_before) {
        fabric.abort("an exception left the scope of its communicator");
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    fabric.stop_receiving();
  }

  MpiFabric fabric;
  FabricLinks<MpiFabric> links;
  int exceptions_before = std::uncaught_exceptions();
};

struct MpiAccess;

}  // namespace detail

/// Reaches every peer through MPI. Making and closing one are collective.
class MpiTransport : public detail::FabricTransport<detail::MpiState> {
 public:
  /// Over `MPI_COMM_WORLD`. If the program has not initialized MPI, this does, and finalizes it at exit.
  MpiTransport() : MpiTransport(detail::mpi_world()) {}

  /// Over a duplicate of the program's communicator, so that neither sees the other's messages.
  explicit MpiTransport(MPI_Comm comm) : MpiTransport(comm, detail::mpi_startup_timeout()) {}

  /// The duplicate. It is for making other communicators from; sending on it breaks the mesh.
  MPI_Comm native_handle() const noexcept { return state->fabric.comm(); }

  /// Throws unless MPI lets the thread of `progress_in_background` call it.
  static void check_second_thread() { detail::check_mpi_thread_level(); }

  /// Prints the reason, and ends the whole job.
  [[noreturn]] void abort(std::string_view reason) const noexcept { state->fabric.abort(reason); }

 private:
  friend struct detail::MpiAccess;

  MpiTransport(MPI_Comm comm, detail::Clock::duration startup_timeout)
      : FabricTransport(std::make_unique<detail::MpiState>(comm, startup_timeout)) {}
};

namespace detail {

struct MpiAccess {
  static const MpiFabric& fabric(const MpiTransport& transport) noexcept { return transport.state->fabric; }

  static AnyTransport start(const SelfStart& how) {
    MpiTransport transport(mpi_world(how.timeout), how.timeout);
    return how.shared_memory ? add_shared_memory(std::move(transport), *how.shared_memory, deadline_after(how.timeout))
                             : AnyTransport(std::move(transport));
  }

  /// A failure ends the job, since the other ranks may be waiting in an exchange.
  static AnyTransport add_shared_memory(MpiTransport transport, const TransportOptions& options,
                                        Clock::time_point deadline) {
    const auto exchange = [&](const std::string& mine) { return fabric(transport).exchange(mine, deadline); };
    try {
      const Bootstrap bootstrap{.rank = transport.rank(),
                                .size = transport.size(),
                                .exchange = exchange,
                                .options = options,
                                .deadline = deadline};
      HostNeighbours host(bootstrap);
      transport.state->links.set_peers(host.distant);
      transport.state->links.widen_packets(bootstrap);
      return ByLocality(std::move(host.near), std::move(transport));
    } catch (const Error& error) {
      transport.abort(error.what());
    }
  }
};

inline const bool mpi_is_registered = register_transport({.name = "mpi", .start_by_itself = &MpiAccess::start});

}  // namespace detail
}  // namespace rankmesh
