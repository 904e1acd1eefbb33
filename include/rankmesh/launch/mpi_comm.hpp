// Gives a communicator's ranks a real MPI communicator, for libraries that need one.
#pragma once

#include <cstddef>
#include <vector>

#include <rankmesh/mesh/communicator.hpp>
#include <rankmesh/transport/mpi.hpp>

namespace rankmesh {
namespace detail {

struct OwnedMpiComm {
  OwnedMpiComm(const MpiFabric& fabric, const Group& group) : lifetime(fabric.lifetime()) {
    std::vector<int> ranks;
    ranks.reserve(static_cast<std::size_t>(group.size));
    for (int rank = 0; rank < group.size; ++rank) {
      ranks.push_back(group.world_rank(rank));
    }
    MPI_Group everyone = MPI_GROUP_NULL;
    MPI_Group members = MPI_GROUP_NULL;
    MPI_Comm_group(fabric.comm(), &everyone);
    MPI_Group_incl(everyone, static_cast<int>(ranks.size()), ranks.data(), &members);
    MPI_Comm_create_group(fabric.comm(), members, MpiFabric::spare_tag, &comm);
    MPI_Comm_set_errhandler(comm, fabric.programs_handler());
    MPI_Group_free(&members);
    MPI_Group_free(&everyone);
  }

  OwnedMpiComm(const OwnedMpiComm&) = delete;

  ~OwnedMpiComm() {
    if (!lifetime.is_over()) {
      MPI_Comm_free(&comm);
    }
  }

  MpiLifetime lifetime;
  MPI_Comm comm = MPI_COMM_NULL;
};

}  // namespace detail

/// An MPI communicator with the same ranks in the same order. It belongs to `comm`, and lasts as long.
///
/// The first call blocks until every member, and no other rank, has made it. The job must run on `MpiTransport`.
template <Transport T>
MPI_Comm mpi_comm(const BasicCommunicator<T>& comm) {
  detail::Group& group = *detail::Access::group(comm);
  const MpiTransport* transport = group.mesh->transport().target<MpiTransport>();
  if (transport == nullptr) {
    group.reject_at({}, "mpi_comm", "the job does not run on MPI; choose the transport \"mpi\"");
  }
  return group.attachments.get<detail::OwnedMpiComm>(detail::MpiAccess::fabric(*transport), group).comm;
}

}  // namespace rankmesh
