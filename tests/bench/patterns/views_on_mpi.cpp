// The twin of views_on_rankmesh.cpp. The datatypes are made once, outside the timing.
#include "mpi_boxes.hpp"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const bench::Stopwatch stopwatch(rank, bench::longest_on_mpi);
  const int previous = (rank + ranks - 1) % ranks;
  for (const bench::ViewCase& given : bench::view_cases()) {
    std::vector<double> array = bench::numbered_array(given.extents, rank);
    MPI_Datatype sent = bench::datatype_of(given.extents, given.from, given.size);
    MPI_Datatype received = bench::datatype_of(given.extents, given.to, given.size);
    const double time = stopwatch.measure([&] {
      MPI_Sendrecv(array.data(), 1, sent, (rank + 1) % ranks, 0, array.data(), 1, received, previous, 0, MPI_COMM_WORLD,
                   MPI_STATUS_IGNORE);
    });
    given.check(array, previous);
    stopwatch.print(given.name, "derived datatypes", time);
    MPI_Type_free(&sent);
    MPI_Type_free(&received);
  }
  MPI_Finalize();
}
