// The twin of stencil_on_rankmesh.cpp on MPI: mpirun -n RANKS stencil_openmpi4
#include <mpi.h>

#include <vector>

#include "mpi_job.hpp"
#include "nas/stopwatch.hpp"
#include "stencil_halo.hpp"
#include "stencil_problem.hpp"

namespace {

class Exchange {
 public:
  Exchange(std::vector<stencil::Border>& borders, nas::Stopwatch& stopwatch)
      : borders_(borders), stopwatch_(stopwatch) {}

  void post_receives() {
    const nas::Stopwatch::Communicating timed(stopwatch_);
    for (stencil::Border& border : borders_) {
      MPI_Irecv(border.incoming.data(), bench::count_of(border.incoming), MPI_DOUBLE, border.peer, border.incoming_tag,
                MPI_COMM_WORLD, &requests_.emplace_back());
    }
  }

  void send_and_wait() {
    const nas::Stopwatch::Communicating timed(stopwatch_);
    for (const stencil::Border& border : borders_) {
      MPI_Isend(border.outgoing.data(), bench::count_of(border.outgoing), MPI_DOUBLE, border.peer, border.outgoing_tag,
                MPI_COMM_WORLD, &requests_.emplace_back());
    }
    MPI_Waitall(bench::count_of(requests_), requests_.data(), MPI_STATUSES_IGNORE);
    requests_.clear();
  }

 private:
  std::vector<stencil::Border>& borders_;
  nas::Stopwatch& stopwatch_;
  std::vector<MPI_Request> requests_;
};

int smooth_wave(const bench::MpiJob& job) {
  const stencil::Torus torus(job.rank(), job.size());
  stencil::Field field = stencil::initial_field(torus);
  std::vector<stencil::Border> borders = stencil::borders_of(torus);
  nas::Stopwatch stopwatch;
  Exchange exchange(borders, stopwatch);

  exchange.post_receives();
  for (int step = 0; step < stencil::steps; ++step) {
    if (step == stencil::warm_up_steps) {
      MPI_Barrier(MPI_COMM_WORLD);
      stopwatch.restart();
    }
    stencil::pack(field, borders);
    exchange.send_and_wait();
    stencil::unpack(borders, field);
    if (step + 1 < stencil::steps) {
      exchange.post_receives();
    }
    field.smooth();
  }

  const auto times = job.gather(stopwatch.read());
  double error = stencil::largest_error(torus, field);
  MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return times ? stencil::report(error, *times) : 0;
}

}  // namespace

int main() {
  return smooth_wave(bench::MpiJob());
}
