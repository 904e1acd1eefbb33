// Exchanges the halo of a periodic grid of doubles.
#include <rankmesh/rankmesh.hpp>

#include "boxes.hpp"

namespace rm = rankmesh;

namespace {

template <std::size_t N>
void time_case(rm::Communicator& comm, const bench::Stopwatch& stopwatch, const bench::HaloCase& given) {
  rm::ProcessGridOptions<N> options;
  options.periodic.fill(true);
  std::array<std::size_t, N> size;
  size.fill(given.side);
  const rm::ProcessGrid<N> grid{comm, options};
  const rm::Halo<N> halo{grid, size, {.width = given.width, .corners = given.corners}};
  std::vector<double> field = bench::numbered_array(given.extents(), comm.rank());
  const double time = stopwatch.measure([&] { comm.wait(halo.exchange(field)); });
  given.check(field, [&](const std::array<int, 3>& towards) {
    std::array<int, N> offset;
    std::copy(towards.end() - N, towards.end(), offset.begin());
    return grid.neighbour(offset);
  });
  stopwatch.print(given.name, "", time);
}

}  // namespace

int main() {
  rm::run([](rm::Communicator& comm) {
    const bench::Stopwatch stopwatch(comm.rank(),
                                     [&](double time) { return comm.wait(rm::allreduce(comm, time, rm::max)); });
    for (const bench::HaloCase& given : bench::halo_cases()) {
      (given.axes == 2 ? time_case<2> : time_case<3>)(comm, stopwatch, given);
    }
  });
}
