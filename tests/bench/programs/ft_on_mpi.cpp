// The twin of examples/nas_ft.cpp on MPI: mpirun -n RANKS ft_openmpi4 S|W|A
#include <mpi.h>

#include <cstddef>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "mpi_job.hpp"
#include "nas/ft_kernels.hpp"
#include "nas/ft_problem.hpp"
#include "nas/ft_slab.hpp"
#include "nas/stopwatch.hpp"

namespace ft = nas::ft;

namespace {

std::vector<int> offsets_of(std::span<const int> counts) {
  std::vector<int> offsets(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), 0);
  return offsets;
}

/// An MPI is tuned best for equal parts, so they get the call that is made for them.
void transpose(const ft::Problem& problem, ft::Slab& from, ft::Slab& to, nas::Stopwatch& stopwatch) {
  const std::size_t ranks = from.counts().size();
  const nas::Stopwatch::Communicating timed(stopwatch);
  if (problem.ny % ranks == 0 && problem.nz % ranks == 0) {
    MPI_Alltoall(from.cells().data(), from.counts().front(), MPI_C_DOUBLE_COMPLEX, to.cells().data(),
                 to.counts().front(), MPI_C_DOUBLE_COMPLEX, MPI_COMM_WORLD);
  } else {
    MPI_Alltoallv(from.cells().data(), from.counts().data(), offsets_of(from.counts()).data(), MPI_C_DOUBLE_COMPLEX,
                  to.cells().data(), to.counts().data(), offsets_of(to.counts()).data(), MPI_C_DOUBLE_COMPLEX,
                  MPI_COMM_WORLD);
  }
}

int diffuse(const bench::MpiJob& job, const ft::Problem& problem) {
  ft::Slab by_z = ft::Slab::cut_along_z(problem, job.rank(), job.size());
  ft::Slab by_y = ft::Slab::cut_along_y(problem, job.rank(), job.size());
  ft::Slab spectrum = ft::Slab::cut_along_y(problem, job.rank(), job.size());
  nas::Stopwatch stopwatch;
  transpose(problem, by_z, by_y, stopwatch);  // to warm up the links
  MPI_Barrier(MPI_COMM_WORLD);

  stopwatch.restart();
  ft::draw_and_transform_planes(problem, by_z);
  transpose(problem, by_z, spectrum, stopwatch);
  ft::transform_along_z(problem, spectrum);

  ft::Checksums checksums;
  for (std::size_t time = 1; time <= ft::steps; ++time) {
    ft::decay_and_invert_along_z(problem, spectrum, time, by_y);
    transpose(problem, by_y, by_z, stopwatch);
    const ft::Complex part = ft::invert_and_sample_planes(problem, by_z);
    const nas::Stopwatch::Communicating timed(stopwatch);
    MPI_Allreduce(&part, &checksums[time - 1], 1, MPI_C_DOUBLE_COMPLEX, MPI_SUM, MPI_COMM_WORLD);
  }

  const auto times = job.gather(stopwatch.read());
  return times ? ft::report(problem, checksums, *times) : 0;
}

}  // namespace

int main(int argc, char** argv) {
  const std::optional<ft::Problem> problem = nas::choose_class(ft::classes, argc, argv);
  return problem ? diffuse(bench::MpiJob(), *problem) : nas::usage_status;
}
