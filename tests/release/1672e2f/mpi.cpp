// Jobs under mpirun, with three ranks. The first case that uses MPI leaves its initialization to rankmesh.
#include <rankmesh/mpi.hpp>
#include <rankmesh/rankmesh.hpp>
#include <rankmesh/testing/conformance.hpp>

#include "checks.hpp"

namespace rm = rankmesh;

namespace {

asio::awaitable<int> count_with_a_long_sum(rm::Communicator& comm) {
  std::vector<int> ones(100'000, 1);
  co_await rm::allreduce_into(comm, ones, ones, rm::sum);
  co_return ones.back();
}

int count_with_mpi(rm::Communicator& comm) {
  int count = 1;
  MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, rm::mpi_comm(comm));
  return count;
}

CASE(the_built_in_transport_runs_under_mpirun) {
  require(rm::run(count_with_a_long_sum, {.transport = "shm"}) == 3);
}

CASE(mpi_is_chosen_by_its_type_or_its_name) {
  require(rm::run(rm::MpiTransport{}, count_with_a_long_sum) == 3);
  require(rm::run(count_with_mpi, {.transport = "mpi"}) == 3);
}

CASE(a_job_runs_inside_an_mpi_program) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm same_parity = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &same_parity);
  require(rm::run(rm::MpiTransport{same_parity}, count_with_mpi) == 2 - rank % 2);
  MPI_Comm_free(&same_parity);
}

CASE(a_task_gets_a_real_mpi_communicator) {
  rm::run(rm::MpiTransport{}, [](rm::Communicator& comm) {
    rm::TaskManager farm{comm, {.cpus_per_task = 2}};
    const auto task = [](int factor, rm::Communicator& group) { return factor * count_with_mpi(group); };
    require(comm.wait(farm.map(task, std::vector{1, 2})) == std::vector{2, 4});
  });
}

CASE(the_conformance_kit_runs_under_a_launcher) {
  rm::check_transport(rm::MpiTransport());
}

}  // namespace
