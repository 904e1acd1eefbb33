// The twin of examples/nas_cg.cpp on MPI: mpirun -n RANKS cg_openmpi4 S|W|A
#include <mpi.h>

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "mpi_job.hpp"
#include "nas/cg_grid.hpp"
#include "nas/cg_matrix.hpp"
#include "nas/cg_problem.hpp"
#include "nas/cg_vectors.hpp"
#include "nas/stopwatch.hpp"

namespace cg = nas::cg;

namespace {

/// The ranks that pass the same color.
class Group {
 public:
  explicit Group(int color) { MPI_Comm_split(MPI_COMM_WORLD, color, 0, &comm_); }
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group() { MPI_Comm_free(&comm_); }

  MPI_Comm comm() const { return comm_; }

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
};

class Solver {
 public:
  Solver(const cg::Problem& problem, const cg::Grid& grid, nas::Stopwatch& stopwatch)
      : shift_(problem.shift),
        grid_(grid),
        row_(grid.row()),
        column_(grid.column()),
        stopwatch_(stopwatch),
        block_(problem, grid.block_rows(), grid.block_columns()),
        vectors_(problem.order, grid.piece()),
        exchanged_(grid.piece().size()),
        factor_(grid.block_columns().size()),
        product_(grid.block_rows().size()) {}

  void warm_up() {
    multiply(vectors_.x, vectors_.image);
    dot(vectors_.x, vectors_.image);
  }

  double iterate() {
    double zeta = 0;
    for (int round = 0; round < cg::rounds; ++round) {
      solve();
      const double overlap = dot(vectors_.x, vectors_.z);
      const double squared_norm = dot(vectors_.z, vectors_.z);
      zeta = shift_ + 1 / overlap;
      vectors_.normalize(std::sqrt(squared_norm));
    }
    return zeta;
  }

 private:
  void solve() {
    vectors_.restart();
    double error = dot(vectors_.residual, vectors_.residual);
    for (int step = 0; step < cg::steps; ++step) {
      multiply(vectors_.direction, vectors_.image);
      const double curvature = dot(vectors_.direction, vectors_.image);
      vectors_.advance(error / curvature);
      const double next_error = dot(vectors_.residual, vectors_.residual);
      vectors_.turn(next_error / error);
      error = next_error;
    }
  }

  void multiply(std::span<const double> in, std::span<double> out) {
    const int count = bench::count_of(in);
    {
      const nas::Stopwatch::Communicating timed(stopwatch_);
      MPI_Sendrecv(in.data(), count, MPI_DOUBLE, grid_.exchange_to(), 0, exchanged_.data(), count, MPI_DOUBLE,
                   grid_.exchange_from(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Allgather(exchanged_.data(), count, MPI_DOUBLE, factor_.data(), count, MPI_DOUBLE, column_.comm());
    }
    block_.multiply(factor_, product_);
    const nas::Stopwatch::Communicating timed(stopwatch_);
    MPI_Reduce_scatter_block(product_.data(), out.data(), count, MPI_DOUBLE, MPI_SUM, row_.comm());
  }

  double dot(std::span<const double> left, std::span<const double> right) {
    double sum = cg::dot(left, right);
    const nas::Stopwatch::Communicating timed(stopwatch_);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
  }

  double shift_;
  cg::Grid grid_;
  Group row_;
  Group column_;
  nas::Stopwatch& stopwatch_;
  cg::Block block_;
  cg::Vectors vectors_;
  std::vector<double> exchanged_;
  std::vector<double> factor_;
  std::vector<double> product_;
};

int find_eigenvalue(const bench::MpiJob& job, const cg::Problem& problem) {
  nas::Stopwatch stopwatch;
  Solver solver(problem, cg::Grid(problem.order, job.rank(), job.size()), stopwatch);
  solver.warm_up();
  MPI_Barrier(MPI_COMM_WORLD);

  stopwatch.restart();
  const double zeta = solver.iterate();
  const auto times = job.gather(stopwatch.read());
  return times ? cg::report(problem, zeta, *times) : 0;
}

}  // namespace

int main(int argc, char** argv) {
  const std::optional<cg::Problem> problem = nas::choose_class(cg::classes, argc, argv);
  return problem ? find_eigenvalue(bench::MpiJob(), *problem) : nas::usage_status;
}
