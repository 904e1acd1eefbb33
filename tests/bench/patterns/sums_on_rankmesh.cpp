// Allreduces of 16-bit floats and means beside a sum of as many floats, and exact sums beside plain ones.
#include <cmath>
#include <vector>

#include <rankmesh/rankmesh.hpp>

#include "stopwatch.hpp"
#include "sums.hpp"

namespace rm = rankmesh;

namespace {

template <class Number, class Operator>
double time_allreduce(rm::Communicator& comm, const bench::Stopwatch& stopwatch, std::size_t count, Operator op,
                      int expected) {
  const std::vector<Number> in(count, Number(2 * comm.rank()));
  std::vector<Number> out(count);
  const double time = stopwatch.measure([&] { comm.wait(rm::allreduce_into(comm, in, out, op)); });
  bench::require(out == std::vector(count, Number(expected)), "every element is combined");
  return time;
}

void time_gradients(rm::Communicator& comm, const bench::Stopwatch& stopwatch, std::size_t count) {
  const int highest = 2 * (comm.size() - 1);
  const int total = comm.size() * highest / 2;
  const auto print = [&](const char* what, double time) {
    stopwatch.print(bench::gradient_case(what, count), "", time);
    stopwatch.print(bench::gradient_case(what, count), "a sum of floats",
                    time_allreduce<float>(comm, stopwatch, count, rm::sum, total));
  };
  print("Half, sum", time_allreduce<rm::Half>(comm, stopwatch, count, rm::sum, total));
  print("Half, mean", time_allreduce<rm::Half>(comm, stopwatch, count, rm::mean, highest / 2));
  print("Half, max", time_allreduce<rm::Half>(comm, stopwatch, count, rm::max, highest));
  print("BFloat16, sum", time_allreduce<rm::BFloat16>(comm, stopwatch, count, rm::sum, total));
  print("BFloat16, mean", time_allreduce<rm::BFloat16>(comm, stopwatch, count, rm::mean, highest / 2));
  print("float, mean", time_allreduce<float>(comm, stopwatch, count, rm::mean, highest / 2));
}

void time_exact_sum(rm::Communicator& comm, const bench::Stopwatch& stopwatch, bench::Spread spread) {
  const std::vector<double> terms = spread.terms(comm.rank());
  double exact = 0;
  stopwatch.time(spread.name(), "", [&] { exact = comm.wait(rm::exact_sum(comm, terms)); });
  const auto compare = [&](const char* way, auto add_up) {
    double plain = 0;
    stopwatch.time(spread.name(), way, [&] { plain = comm.wait(rm::allreduce(comm, add_up(terms), rm::sum)); });
    bench::require(std::abs(plain / exact - 1) < 1e-8, "the exact sum is near the plain one");
  };
  compare("a plain sum", bench::plain_sum);
  compare("a vectorized sum", bench::vectorized_sum);
}

}  // namespace

int main() {
  rm::run([](rm::Communicator& comm) {
    const bench::Stopwatch stopwatch(comm.rank(),
                                     [&](double value) { return comm.wait(rm::allreduce(comm, value, rm::max)); });
    for (const std::size_t count : bench::gradient_counts) {
      time_gradients(comm, stopwatch, count);
    }
    for (const bench::Spread spread : bench::spreads) {
      time_exact_sum(comm, stopwatch, spread);
    }
  });
}
