// Tagged messages over a duplicate of an MPI communicator.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/transport/detail/fabric/fabric.hpp>
#include <rankmesh/transport/detail/fabric/mpi_library.hpp>
#include <rankmesh/transport/detail/fabric/mpi_world.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail {

/// MPI's errors end the job, so no call here has a result to check.
class MpiFabric {
 public:
  using Request = MPI_Request;

  /// The highest tag that every MPI has; this fabric leaves it free.
  static constexpr int spare_tag = 32767;

  MpiFabric(MPI_Comm comm, Clock::duration startup_timeout) {
    check_communicator(comm);
    const Clock::time_point deadline = deadline_after(startup_timeout);
    if (comm == MPI_COMM_WORLD) {
      MpiRollCall::before_job(deadline);
    }
    comm_ = duplicate_mpi_comm(comm, deadline);
    MPI_Comm_get_errhandler(comm, &programs_handler_);
    MPI_Comm_rank(comm_, &rank_);
    MPI_Comm_size(comm_, &size_);
    ++open_mpi_fabrics;
  }

  MpiFabric(const MpiFabric&) = delete;

  ~MpiFabric() {
    --open_mpi_fabrics;
    if (!lifetime_.is_over()) {
      MPI_Errhandler_free(&programs_handler_);
      MPI_Comm_free(&comm_);
    }
  }

  int rank() const noexcept { return rank_; }
  int size() const noexcept { return size_; }
  MPI_Comm comm() const noexcept { return comm_; }
  MPI_Errhandler programs_handler() const noexcept { return programs_handler_; }
  MpiLifetime lifetime() const noexcept { return lifetime_; }
  static bool arm() noexcept { return true; }
  static void make_progress() noexcept {}  // as each test does
  static int descriptor() noexcept { return -1; }
  static bool has_lost(int /*peer*/) noexcept { return false; }
  static std::span<const int> lost_peers() noexcept { return {}; }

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

  static RequestOutcome test(Request& request) {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return done != 0 ? RequestOutcome::done : RequestOutcome::pending;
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

  /// A `Bootstrap`'s exchange.
  std::vector<std::string> exchange(const std::string& mine, Clock::time_point deadline) const {
    const auto own_size = static_cast<int>(mine.size());
    std::vector<int> sizes(static_cast<std::size_t>(size_));
    Request request = MPI_REQUEST_NULL;
    MPI_Iallgather(&own_size, 1, MPI_INT, sizes.data(), 1, MPI_INT, comm_, &request);
    await_start_up_step(comm_, request, deadline);
    const int longest = std::ranges::max(sizes);
    const auto stride = static_cast<std::size_t>(longest);
    const std::string padded = mine + std::string(stride - mine.size(), '\0');
    std::string joined(stride * sizes.size(), '\0');
    MPI_Iallgather(padded.data(), longest, MPI_BYTE, joined.data(), longest, MPI_BYTE, comm_, &request);
    await_start_up_step(comm_, request, deadline);
    std::vector<std::string> all;
    all.reserve(sizes.size());
    for (const int size : sizes) {
      all.push_back(joined.substr(all.size() * stride, static_cast<std::size_t>(size)));
    }
    return all;
  }

  void stop_receiving() {
    if (next_packet_ != MPI_REQUEST_NULL) {
      cancel(next_packet_);
    }
  }

  [[noreturn]] void abort(std::string_view reason) const noexcept {
    abort_mpi_job(comm_, EXIT_FAILURE, concat("rank ", rank_, " failed, and aborts the job: ", reason));
  }

 private:
  /// A communicator from a session needs no MPI_Init.
  static void check_communicator(MPI_Comm comm) {
    if ((comm == MPI_COMM_WORLD || comm == MPI_COMM_SELF) && (!mpi_is_initialized() || mpi_is_finalized())) {
      throw Error(Errc::invalid_argument, "MpiTransport: MPI is not initialized, or is finalized already");
    }
    int between_groups = 0;
    if (comm != MPI_COMM_NULL) {
      MPI_Comm_test_inter(comm, &between_groups);
    }
    if (comm == MPI_COMM_NULL || between_groups != 0) {
      throw Error(Errc::invalid_argument, "MpiTransport: the communicator is null, or an intercommunicator");
    }
  }

  static int tag_of(std::uint64_t channel) noexcept {
    return channel == 0 ? 0 : 1 + static_cast<int>(channel % (spare_tag - 1));
  }

  MpiLifetime lifetime_;
  MPI_Comm comm_ = MPI_COMM_NULL;
  MPI_Errhandler programs_handler_ = MPI_ERRHANDLER_NULL;
  Request next_packet_ = MPI_REQUEST_NULL;
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace rankmesh::detail
