// Shifts a box of an array around a ring of ranks, from one view into another.
#include <rankmesh/rankmesh.hpp>

#include "boxes.hpp"

namespace rm = rankmesh;

int main() {
  rm::run([](rm::Communicator& comm) {
    const bench::Stopwatch stopwatch(comm.rank(),
                                     [&](double time) { return comm.wait(rm::allreduce(comm, time, rm::max)); });
    const int next = (comm.rank() + 1) % comm.size();
    const int previous = (comm.rank() + comm.size() - 1) % comm.size();
    for (const bench::ViewCase& given : bench::view_cases()) {
      std::vector<double> array = bench::numbered_array(given.extents, comm.rank());
      const double time = stopwatch.measure([&] {
        comm.wait(comm.sendrecv_into(next, rm::subarray(array, given.extents, given.from, given.size), previous,
                                     rm::subarray(array, given.extents, given.to, given.size)));
      });
      given.check(array, previous);
      stopwatch.print(given.name, "", time);
    }
  });
}
