// sparse_alltoall, and a Dispatcher beside one send for each value.
#include <rankmesh/rankmesh.hpp>

#include "irregular_cases.hpp"
#include "stopwatch.hpp"

namespace rm = rankmesh;

namespace {

void time_sparse_alltoall(rm::Communicator& comm, const bench::Stopwatch& stopwatch) {
  for (const std::size_t length : bench::sparse_lengths) {
    const auto parts = bench::sparse_parts(comm.rank(), comm.size(), length);
    stopwatch.time(bench::sparse_case(length), "", [&] {
      const auto received = comm.wait(rm::sparse_alltoall(comm, parts));
      bench::require(received.size() == parts.size(), "each neighbour has sent something");
      for (const auto& [source, values] : received) {
        bench::require(values.size() == length && std::cmp_equal(values.back(), source), "the values are whole");
      }
    });
  }
}

void time_dispatcher(rm::Communicator& comm, const bench::Stopwatch& stopwatch) {
  constexpr std::uint64_t posts_per_flush = 8192;
  const bench::Flood flood(comm.rank(), comm.size());
  std::uint64_t sum = 0;
  rm::Dispatcher<std::uint64_t> dispatcher{comm, [&](int /*source*/, std::uint64_t value) { sum += value; }};
  stopwatch.time(bench::Flood::name, "", [&] {
    for (std::uint64_t first = 0; first < bench::Flood::length; first += posts_per_flush) {
      for (std::uint64_t value = first; value < first + posts_per_flush; ++value) {
        dispatcher.post(flood.peer_for(value), value);
      }
      comm.wait(dispatcher.flush());
    }
    comm.wait(dispatcher.finish());
    bench::require(std::exchange(sum, 0) == bench::Flood::sum, "every value is handled once");
  });
}

/// At their best: the receiver knows who sends and how much, so it never probes, and needs no termination.
void time_single_sends(rm::Communicator& comm, const bench::Stopwatch& stopwatch) {
  constexpr std::uint64_t burst = 256;
  const int next = (comm.rank() + 1) % comm.size();
  const int previous = (comm.rank() + comm.size() - 1) % comm.size();
  stopwatch.time(bench::Flood::name, "single sends", [&] {
    std::uint64_t sum = 0;
    for (std::uint64_t first = 0; first < bench::Flood::length; first += burst) {
      for (std::uint64_t value = first; value < first + burst; ++value) {
        comm.wait(comm.send(next, value));
      }
      for (std::uint64_t count = 0; count < burst; ++count) {
        sum += comm.wait(comm.recv<std::uint64_t>(previous));
      }
    }
    bench::require(sum == bench::Flood::sum, "every value is received once");
  });
}

}  // namespace

int main() {
  rm::run([](rm::Communicator& comm) {
    const bench::Stopwatch stopwatch(comm.rank(),
                                     [&](double own) { return comm.wait(rm::allreduce(comm, own, rm::max)); });
    time_sparse_alltoall(comm, stopwatch);
    time_dispatcher(comm, stopwatch);
    time_single_sends(comm, stopwatch);
  });
}
