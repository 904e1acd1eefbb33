// The twin of `recovery_costs kill`, on the fault tolerance of Open MPI 5.
#include <mpi.h>

#include "recovery_clock.hpp"

// Those of <mpi-ext.h>, which the older MPI that the linter sees does not have.
extern "C" int MPIX_Comm_revoke(MPI_Comm comm);                       // NOLINT(readability-identifier-naming)
extern "C" int MPIX_Comm_shrink(MPI_Comm comm, MPI_Comm* survivors);  // NOLINT(readability-identifier-naming)

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  const int one = 1;
  int count = 0;
  for (int round = 0, status = MPI_SUCCESS; status == MPI_SUCCESS; ++round) {
    bench::kill_victim_in_time(round, rank, size);
    status = MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
  MPI_Comm survivors = MPI_COMM_NULL;
  MPIX_Comm_revoke(MPI_COMM_WORLD);
  MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors);
  if (MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, survivors) == MPI_SUCCESS && count == size - 1) {
    bench::print_time();
  }
  MPI_Barrier(survivors);
  MPI_Comm_free(&survivors);
  MPI_Finalize();
}
