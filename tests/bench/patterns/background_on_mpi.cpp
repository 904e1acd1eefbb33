// How much of a long MPI_Iallreduce is left over after other work, with each library's default progress.
#include <mpi.h>

#include <algorithm>
#include <vector>

#include "background_overlap.hpp"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const bench::Stopwatch stopwatch(rank, [](double time) {
    MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return time;
  });
  const std::vector<float> gradient(bench::gradient_length, 1);
  std::vector<float> total(gradient.size());
  const auto count = static_cast<int>(total.size());
  const double alone = stopwatch.measure(
      [&] { MPI_Allreduce(gradient.data(), total.data(), count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); });
  for (const bench::OtherWork& kind : bench::kinds_of_work(stopwatch, rank, alone)) {
    std::ranges::fill(total, 0.0F);
    const double time = bench::left_over(stopwatch, kind, [&](const bench::OtherWork& work) {
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Iallreduce(gradient.data(), total.data(), count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD, &request);
      work.run();
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    });
    bench::require(std::ranges::count(total, static_cast<float>(size)) == count, "the sum");
    stopwatch.print(kind.name, "MPI_Iallreduce", time);
  }
  MPI_Finalize();
}
