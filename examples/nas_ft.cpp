// The kernel FT of the NAS Parallel Benchmarks: solves a diffusion equation by 3-D FFT, on any number of ranks.
//
//   rankmesh run -n 4 nas_ft S|W|A
//
// A rank can transform only along an axis that it has whole. So the grid is cut along z for the transforms along x and
// y, and along y for those along z. An all-to-all transposes it from one cut to the other. Link with -lfftw3.
#include <cstddef>
#include <cstdio>
#include <exception>
#include <optional>

#include <rankmesh/rankmesh.hpp>

#include "nas/ft_kernels.hpp"
#include "nas/ft_problem.hpp"
#include "nas/ft_slab.hpp"
#include "nas/stopwatch.hpp"

namespace rm = rankmesh;
namespace ft = nas::ft;

namespace {

asio::awaitable<void> transpose(rm::Communicator& comm, ft::Slab& from, ft::Slab& to, nas::Stopwatch& stopwatch) {
  const nas::Stopwatch::Communicating timed(stopwatch);
  co_await rm::alltoall_into(comm, from.cells(), from.counts(), to.cells(), to.counts());
}

/// Gives the rank's exit status.
asio::awaitable<int> diffuse(rm::Communicator& comm, const ft::Problem& problem) {
  ft::Slab by_z = ft::Slab::cut_along_z(problem, comm.rank(), comm.size());
  ft::Slab by_y = ft::Slab::cut_along_y(problem, comm.rank(), comm.size());
  ft::Slab spectrum = ft::Slab::cut_along_y(problem, comm.rank(), comm.size());
  nas::Stopwatch stopwatch;
  co_await transpose(comm, by_z, by_y, stopwatch);  // to warm up the links
  co_await rm::barrier(comm);

  stopwatch.restart();
  ft::draw_and_transform_planes(problem, by_z);
  co_await transpose(comm, by_z, spectrum, stopwatch);
  ft::transform_along_z(problem, spectrum);

  ft::Checksums checksums;
  for (std::size_t time = 1; time <= ft::steps; ++time) {
    ft::decay_and_invert_along_z(problem, spectrum, time, by_y);
    co_await transpose(comm, by_y, by_z, stopwatch);
    const ft::Complex part = ft::invert_and_sample_planes(problem, by_z);
    const nas::Stopwatch::Communicating timed(stopwatch);
    checksums[time - 1] = co_await rm::allreduce(comm, part, rm::sum);
  }

  const nas::Times own_times = stopwatch.read();
  const auto times = co_await rm::gather(comm, own_times, 0);
  co_return times ? ft::report(problem, checksums, *times) : 0;
}

}  // namespace

int main(int argc, char** argv) {
  const std::optional<ft::Problem> problem = nas::choose_class(ft::classes, argc, argv);
  if (!problem) {
    return nas::usage_status;
  }
  try {
    return rm::run([&](rm::Communicator& comm) { return diffuse(comm, *problem); });
  } catch (const std::exception& error) {
    std::fprintf(stderr, "nas_ft: %s\n", error.what());
    return 1;
  }
}
