// Solves the heat equation on a square plate with one process a core, and checks the answer against a serial run.
//
// Each rank owns a band of rows. At every step it swaps edge rows with its neighbours, and all ranks agree, by an
// allreduce, on whether the temperature has settled.
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <span>
#include <utility>
#include <vector>

#include <rankmesh/rankmesh.hpp>

namespace rm = rankmesh;

namespace {

constexpr std::size_t side = 201;  // interior points, which the ranks need not share evenly
constexpr std::size_t width = side + 2;
constexpr int most_ranks = 8;  // thinner bands would take less time to compute than to swap
constexpr double hot_edge = 100;
constexpr double tolerance = 1e-4;

struct Solution {
  int steps = 0;
  std::vector<double> temperature;
};

/// Some rows of the plate, with a halo row above and below. The plate's top edge is hot, and its others are at zero.
class Band {
 public:
  Band(std::size_t begin, std::size_t end) : rows_(end - begin), now_((rows_ + 2) * width) {
    if (begin == 0) {
      std::ranges::fill(halo_above(), hot_edge);
    }
    next_ = now_;
  }

  std::span<double> halo_above() { return rows(0, 1); }
  std::span<double> first_row() { return rows(1, 1); }
  std::span<double> last_row() { return rows(rows_, 1); }
  std::span<double> halo_below() { return rows(rows_ + 1, 1); }
  std::span<double> interior() { return rows(1, rows_); }

  /// Takes one explicit time step, and gives the largest change. Inlined into a coroutine by GCC 12, it would keep
  /// `largest` in memory, and take three times as long.
  [[gnu::noinline]] double step() {
    double largest = 0;
    for (std::size_t row = 1; row <= rows_; ++row) {
      for (std::size_t at = row * width + 1; at <= row * width + side; ++at) {
        next_[at] = (now_[at - width] + now_[at + width] + now_[at - 1] + now_[at + 1]) / 4;
        largest = std::max(largest, std::abs(next_[at] - now_[at]));
      }
    }
    std::swap(now_, next_);
    return largest;
  }

 private:
  std::span<double> rows(std::size_t first, std::size_t count) {
    return std::span(now_).subspan(first * width, count * width);
  }

  std::size_t rows_;
  std::vector<double> now_;
  std::vector<double> next_;
};

Solution solve_serially() {
  Band plate(0, side);
  int steps = 1;
  while (plate.step() > tolerance) {
    ++steps;
  }
  return {steps, {plate.interior().begin(), plate.interior().end()}};
}

asio::awaitable<Solution> solve_band(rm::Communicator& comm) {
  const auto boundary = [&](int rank) {
    return side * static_cast<std::size_t>(rank) / static_cast<std::size_t>(comm.size());
  };
  const int above = comm.rank() > 0 ? comm.rank() - 1 : rm::no_peer;
  const int below = comm.rank() + 1 < comm.size() ? comm.rank() + 1 : rm::no_peer;
  Band band(boundary(comm.rank()), boundary(comm.rank() + 1));

  Solution solution;
  for (double residual = hot_edge; residual > tolerance; ++solution.steps) {
    co_await comm.sendrecv_into(above, band.first_row(), below, band.halo_below());
    co_await comm.sendrecv_into(below, band.last_row(), above, band.halo_above());
    residual = co_await rm::allreduce(comm, band.step(), rm::max);
  }
  solution.temperature.assign(band.interior().begin(), band.interior().end());
  co_return solution;
}

/// Those that this process may use, which under `taskset` or a batch system are fewer than the machine's.
int count_cores() {
  cpu_set_t usable{};
  sched_getaffinity(0, sizeof(usable), &usable);
  return std::max(CPU_COUNT(&usable), 1);
}

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main() {
  const int ranks = std::min(count_cores(), most_ranks);
  auto start = std::chrono::steady_clock::now();
  const std::vector<Solution> bands = rm::run_on_local_network(ranks, solve_band, {.transport = "shm"});
  const double parallel_time = seconds_since(start);
  std::printf("On %d %s: %d steps in %.2f s\n", ranks, ranks == 1 ? "rank" : "ranks", bands.front().steps,
              parallel_time);

  start = std::chrono::steady_clock::now();
  const Solution serial = solve_serially();
  const double serial_time = seconds_since(start);
  std::printf("Serially:   %d steps in %.2f s, or %.1f times as long\n", serial.steps, serial_time,
              serial_time / parallel_time);

  std::vector<double> plate;
  for (const Solution& band : bands) {
    plate.insert(plate.end(), band.temperature.begin(), band.temperature.end());
  }
  if (plate != serial.temperature || bands.front().steps != serial.steps) {
    std::puts("The answers differ.");
    return 1;
  }
  std::printf("The answers are identical; the centre of the plate is at %.2f degrees.\n",
              plate[side / 2 * width + width / 2]);
}
