// MPI has no 16-bit floats, no mean and no exact sum, so this times what its users do instead.
#include <mpi.h>

#include <vector>

#include "stopwatch.hpp"
#include "sums.hpp"

namespace {

double combined(double value, MPI_Op op) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, op, MPI_COMM_WORLD);
  return value;
}

}  // namespace

int main() {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const bench::Stopwatch stopwatch(rank, [](double value) { return combined(value, MPI_MAX); });
  for (const std::size_t count : bench::gradient_counts) {
    const std::vector<float> in(count, 1);
    std::vector<float> out(count);
    const double time = stopwatch.measure(
        [&] { MPI_Allreduce(in.data(), out.data(), static_cast<int>(count), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); });
    bench::require(out == std::vector(count, static_cast<float>(size)), "every element is combined");
    for (const char* what : {"Half, mean", "BFloat16, mean", "float, mean"}) {
      stopwatch.print(bench::gradient_case(what, count), "MPI's sum of floats", time);
    }
  }
  for (const bench::Spread spread : bench::spreads) {
    const std::vector<double> terms = spread.terms(rank);
    stopwatch.time(spread.name(), "MPI's plain sum", [&] { combined(bench::plain_sum(terms), MPI_SUM); });
  }
  MPI_Finalize();
}
