// The kernel CG of the NAS Parallel Benchmarks: finds an eigenvalue of a sparse matrix, on any number of ranks.
//
//   rankmesh run -n 4 nas_cg S|W|A
//
// Each round of inverse iteration solves a linear system by conjugate gradients. The ranks form a 2-D grid, whose rows
// and columns are communicators of their own. nas/cg_grid.hpp explains how they multiply a vector by the matrix.
#include <cmath>
#include <cstdio>
#include <exception>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <rankmesh/rankmesh.hpp>

#include "nas/cg_grid.hpp"
#include "nas/cg_matrix.hpp"
#include "nas/cg_problem.hpp"
#include "nas/cg_vectors.hpp"
#include "nas/stopwatch.hpp"

namespace rm = rankmesh;
namespace cg = nas::cg;

namespace {

struct Groups {
  rm::Communicator all;
  rm::Communicator row;
  rm::Communicator column;
};

class Solver {
 public:
  Solver(const cg::Problem& problem, const cg::Grid& grid, Groups groups, nas::Stopwatch& stopwatch)
      : shift_(problem.shift),
        grid_(grid),
        groups_(std::move(groups)),
        stopwatch_(stopwatch),
        block_(problem, grid.block_rows(), grid.block_columns()),
        vectors_(problem.order, grid.piece()),
        exchanged_(grid.piece().size()),
        factor_(grid.block_columns().size()),
        product_(grid.block_rows().size()) {}

  /// Uses every link and buffer once, and leaves x as it is.
  asio::awaitable<void> warm_up() {
    co_await multiply(vectors_.x, vectors_.image);
    co_await dot(vectors_.x, vectors_.image);
  }

  /// Gives the last estimate of the eigenvalue.
  asio::awaitable<double> iterate() {
    double zeta = 0;
    for (int round = 0; round < cg::rounds; ++round) {
      co_await solve();
      const double overlap = co_await dot(vectors_.x, vectors_.z);
      const double squared_norm = co_await dot(vectors_.z, vectors_.z);
      zeta = shift_ + 1 / overlap;
      vectors_.normalize(std::sqrt(squared_norm));
    }
    co_return zeta;
  }

 private:
  /// Solves A z = x.
  asio::awaitable<void> solve() {
    vectors_.restart();
    double error = co_await dot(vectors_.residual, vectors_.residual);
    for (int step = 0; step < cg::steps; ++step) {
      co_await multiply(vectors_.direction, vectors_.image);
      const double curvature = co_await dot(vectors_.direction, vectors_.image);
      vectors_.advance(error / curvature);
      const double next_error = co_await dot(vectors_.residual, vectors_.residual);
      vectors_.turn(next_error / error);
      error = next_error;
    }
  }

  asio::awaitable<void> multiply(std::span<const double> in, std::span<double> out) {
    {
      const nas::Stopwatch::Communicating timed(stopwatch_);
      co_await groups_.all.sendrecv_into(grid_.exchange_to(), in, grid_.exchange_from(), exchanged_);
      co_await rm::allgather_into(groups_.column, exchanged_, factor_);
    }
    block_.multiply(factor_, product_);
    const nas::Stopwatch::Communicating timed(stopwatch_);
    co_await rm::reduce_scatter_into(groups_.row, product_, out, rm::sum);
  }

  asio::awaitable<double> dot(std::span<const double> left, std::span<const double> right) {
    const double part = cg::dot(left, right);
    const nas::Stopwatch::Communicating timed(stopwatch_);
    co_return co_await rm::allreduce(groups_.all, part, rm::sum);
  }

  double shift_;
  cg::Grid grid_;
  Groups groups_;
  nas::Stopwatch& stopwatch_;
  cg::Block block_;
  cg::Vectors vectors_;
  std::vector<double> exchanged_;
  std::vector<double> factor_;
  std::vector<double> product_;
};

/// Gives the rank's exit status.
asio::awaitable<int> find_eigenvalue(rm::Communicator& comm, const cg::Problem& problem) {
  const cg::Grid grid(problem.order, comm.rank(), comm.size());
  const rm::Communicator row = co_await comm.split(grid.row());
  const rm::Communicator column = co_await comm.split(grid.column());
  nas::Stopwatch stopwatch;
  Solver solver(problem, grid, {.all = comm, .row = row, .column = column}, stopwatch);
  co_await solver.warm_up();
  co_await rm::barrier(comm);

  stopwatch.restart();
  const double zeta = co_await solver.iterate();
  const nas::Times own_times = stopwatch.read();
  const auto times = co_await rm::gather(comm, own_times, 0);
  co_return times ? cg::report(problem, zeta, *times) : 0;
}

}  // namespace

int main(int argc, char** argv) {
  const std::optional<cg::Problem> problem = nas::choose_class(cg::classes, argc, argv);
  if (!problem) {
    return nas::usage_status;
  }
  try {
    return rm::run([&](rm::Communicator& comm) { return find_eigenvalue(comm, *problem); });
  } catch (const std::exception& error) {
    std::fprintf(stderr, "nas_cg: %s\n", error.what());
    return 1;
  }
}
