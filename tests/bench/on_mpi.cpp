// Times cases on bare MPI: mpirun -n RANKS on_mpi_openmpi4 MILLISECONDS CASE..., and likewise for the other MPIs.
#include <mpi.h>

#include "cases.hpp"
#include "mpi_collectives.hpp"
#include "mpi_messages.hpp"

namespace {

namespace mpi = bench::mpi;
using bench::Kind;

class Mpi {
 public:
  void repeat(bench::Data& data, int iterations) {
    MPI_Comm comm = data.subgroup ? subgroup() : MPI_COMM_WORLD;
    if (data.way == bench::Way::of<"by_value">) {
      return mpi::collectives_by_value(comm, data, iterations);
    }
    switch (data.kind) {
      case Kind::of<"round_trip">:
        return mpi::round_trips(comm, data, iterations);
      case Kind::of<"message_rate">:
        return data.rank == 0 ? mpi::send_stream(comm, data, iterations, 1)
                              : mpi::receive_stream(comm, data, iterations);
      case Kind::of<"recv_any">:
        return data.rank == 0 ? mpi::receive_from_any(comm, data, iterations)
                              : mpi::send_stream(comm, data, iterations, 0);
      case Kind::of<"sendrecv">:
        return mpi::ring_shifts(comm, data, iterations);
      case Kind::of<"halo">:
      case Kind::of<"four_requests">:
      case Kind::of<"many_requests">:
        return mpi::ring_requests(comm, data, iterations);
      case Kind::of<"plain_requests">:
        return mpi::plain_requests(comm, data, iterations);
      case Kind::of<"split">:
        return mpi::splits(comm, data, iterations);
      default:
        return mpi::collectives(comm, data, iterations);
    }
  }

  static double longest(double time) {
    MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return time;
  }

  void free_subgroup() {
    if (subgroup_ != MPI_COMM_NULL) {
      MPI_Comm_free(&subgroup_);
    }
  }

 private:
  MPI_Comm subgroup() {
    if (subgroup_ == MPI_COMM_NULL) {
      const bench::Place world = mpi::place_in(MPI_COMM_WORLD);
      MPI_Comm_split(MPI_COMM_WORLD, world.color(), world.key(), &subgroup_);
    }
    return subgroup_;
  }

  MPI_Comm subgroup_ = MPI_COMM_NULL;
};

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const bench::Place world = mpi::place_in(MPI_COMM_WORLD);
  Mpi library;
  bench::time_cases(library, world.rank, world.size, std::span(argv, static_cast<std::size_t>(argc)).subspan(1));
  library.free_subgroup();
  MPI_Finalize();
}
