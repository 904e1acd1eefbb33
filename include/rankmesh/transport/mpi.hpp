// The MPI transport. Including this header adds the name "mpi".
#pragma once

// The C++ bindings were removed from the standard, and would need a library of their own.
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX
#endif
#ifndef MPICH_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#endif
#include <mpi.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include <rankmesh/transport/detail/fabric/fabric_transport.hpp>
#include <rankmesh/transport/factory.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh {
namespace detail {

inline bool mpi_is_finalized() noexcept {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

inline bool mpi_is_initialized() noexcept {
  int initialized = 0;
  MPI_Initialized(&initialized);
  return initialized != 0;
}

inline std::atomic<int> open_mpi_fabrics = 0;

/// Initializes MPI unless the program has. It is then finalized at exit, so that a program can run several jobs.
inline MPI_Comm mpi_world() {
  if (!mpi_is_initialized()) {
    MPI_Init(nullptr, nullptr);  // any higher thread level makes Open MPI lock at every call
    std::atexit([] {
      // A rank that exits in mid-job must not wait here for ranks that wait for it. The launcher will end them.
      if (open_mpi_fabrics == 0 && !mpi_is_finalized()) {
        MPI_Finalize();
      }
    });
  }
  return MPI_COMM_WORLD;
}

/// MPI's errors end the job, so no call here has a result to check.
class MpiFabric {
 public:
  using Request = MPI_Request;

  /// The highest tag that every MPI has; this fabric leaves it free.
  static constexpr int spare_tag = 32767;

  explicit MpiFabric(MPI_Comm comm) {
    if (!mpi_is_initialized() || mpi_is_finalized()) {
      throw Error(Errc::invalid_argument, "MpiTransport: MPI is not initialized, or is finalized already");
    }
    int between_groups = 0;
    if (comm != MPI_COMM_NULL) {
      MPI_Comm_test_inter(comm, &between_groups);
    }
    if (comm == MPI_COMM_NULL || between_groups != 0) {
      throw Error(Errc::invalid_argument, "MpiTransport: the communicator is null, or an intercommunicator");
    }
    // Some MPIs spin in blocking calls, which takes long when ranks outnumber cores.
    Request duplicating = MPI_REQUEST_NULL;
    MPI_Comm_idup(comm, &comm_, &duplicating);
    while (test(duplicating) == Outcome::pending) {
      std::this_thread::yield();
    }
    MPI_Comm_set_errhandler(comm_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(comm_, &rank_);
    MPI_Comm_size(comm_, &size_);
    ++open_mpi_fabrics;
  }

  MpiFabric(const MpiFabric&) = delete;

  ~MpiFabric() {
    --open_mpi_fabrics;
    if (!mpi_is_finalized()) {
      MPI_Comm_free(&comm_);
    }
  }

  int rank() const noexcept { return rank_; }
  int size() const noexcept { return size_; }
  MPI_Comm comm() const noexcept { return comm_; }
  static bool arm() noexcept { return true; }
  static int descriptor() noexcept { return -1; }
  static bool has_lost(int /*peer*/) noexcept { return false; }

  Request send(int peer, std::uint64_t channel, ConstBytes bytes) const {
    Request request = MPI_REQUEST_NULL;
    MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, peer, tag_of(channel), comm_, &request);
    return request;
  }

  Request receive(int peer, std::uint64_t channel, Bytes into) const {
    Request request = MPI_REQUEST_NULL;
    MPI_Irecv(into.data(), static_cast<int>(into.size()), MPI_BYTE, peer, tag_of(channel), comm_, &request);
    return request;
  }

  static Outcome test(Request& request) {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return done != 0 ? Outcome::done : Outcome::pending;
  }

  static bool cancel(Request& request) {
    MPI_Status status;
    int cancelled = 0;
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    return cancelled != 0;
  }

  std::optional<Packet> poll_packet(Bytes landing) {
    if (next_packet_ == MPI_REQUEST_NULL) {
      next_packet_ = receive(MPI_ANY_SOURCE, 0, landing);
    }
    MPI_Status status;
    int done = 0;
    MPI_Test(&next_packet_, &done, &status);
    if (done == 0) {
      return std::nullopt;
    }
    int size = 0;
    MPI_Get_count(&status, MPI_BYTE, &size);
    return Packet{status.MPI_SOURCE, static_cast<std::size_t>(size)};
  }

  void stop_receiving() {
    if (next_packet_ != MPI_REQUEST_NULL) {
      cancel(next_packet_);
    }
  }

  [[noreturn]] void abort(std::string_view reason) const noexcept {
    // Not through the log, which may be off: this is all that the user will see.
    std::fflush(nullptr);
    std::fprintf(stderr, "rankmesh: rank %d failed, and aborts the job: %.*s\n", rank_, static_cast<int>(reason.size()),
                 reason.data());
    // MPICH's launcher drops output that it has not read by the time of the abort.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    MPI_Abort(comm_, EXIT_FAILURE);
    std::abort();
  }

 private:
  static int tag_of(std::uint64_t channel) noexcept {
    return channel == 0 ? 0 : 1 + static_cast<int>(channel % (spare_tag - 1));
  }

  MPI_Comm comm_ = MPI_COMM_NULL;
  Request next_packet_ = MPI_REQUEST_NULL;
  int rank_ = 0;
  int size_ = 0;
};

struct MpiState {
  explicit MpiState(MPI_Comm comm) : fabric(comm), links(fabric, fabric.rank(), fabric.size()) {}
  MpiState(const MpiState&) = delete;

  ~MpiState() {
    if (mpi_is_finalized()) {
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

}  // namespace detail

/// Reaches every peer through MPI. Making and closing one are collective.
class MpiTransport : public detail::FabricTransport<detail::MpiState> {
 public:
  /// Over `MPI_COMM_WORLD`. If the program has not initialized MPI, this does, and finalizes it at exit.
  MpiTransport() : MpiTransport(detail::mpi_world()) {}

  /// Over a duplicate of the program's communicator, so that neither sees the other's messages.
  explicit MpiTransport(MPI_Comm comm) : FabricTransport(std::make_unique<detail::MpiState>(comm)) {}

  /// The duplicate. It is for making other communicators from; sending on it breaks the mesh.
  MPI_Comm native_handle() const noexcept { return state->fabric.comm(); }

  /// Prints the reason, and ends the whole job.
  [[noreturn]] void abort(std::string_view reason) const noexcept { state->fabric.abort(reason); }
};

namespace detail {

inline const bool mpi_is_registered =
    register_transport({.name = "mpi", .start_by_itself = []() -> AnyTransport { return MpiTransport(); }});

}  // namespace detail
}  // namespace rankmesh
