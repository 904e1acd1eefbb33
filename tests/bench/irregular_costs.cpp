// What sparse_alltoall costs a rank as the job grows, and how much memory a flood through a Dispatcher takes.
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdio>
#include <ctime>
#include <memory>
#include <thread>
#include <vector>

#include <rankmesh/mesh/detail/runtime/engine.hpp>
#include <rankmesh/rankmesh.hpp>

#include "bench/patterns/irregular_cases.hpp"
#include "bench/patterns/stopwatch.hpp"
#include "support/crowding.hpp"

namespace {

namespace rm = rankmesh;

/// This rank's, for one call, in microseconds.
template <std::invocable Call>
double processor_time(rm::Communicator& comm, Call call) {
  const int calls = 8192 / comm.size();
  std::clock_t start = 0;
  for (int count = -calls / 4; count < calls; ++count) {
    start = count == 0 ? std::clock() : start;
    call();
  }
  return 1e6 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / calls;
}

struct SendCounter final : rm::detail::EventSink {
  void record(const rm::detail::Event& event, std::string_view /*name*/) noexcept override {
    const auto* message = std::get_if<rm::detail::MessageEvent>(&event.details);
    sends += message != nullptr && message->sending ? 1 : 0;
  }

  int sends = 0;
};

template <std::invocable Call>
double messages_sent(rm::Communicator& comm, Call call) {
  rm::detail::Engine& engine = rm::detail::Engine::of(*rm::detail::Access::group(comm)->mesh);
  const auto counter = std::make_shared<SendCounter>();
  engine.events().attach(counter, engine.calls(), comm.size());
  call();
  engine.events().detach();
  return counter->sends;
}

/// Prints the mean of the ranks' figures, and the highest.
void print_cell(rm::Communicator& comm, double own) {
  const double mean = comm.wait(rm::allreduce(comm, own, rm::sum)) / comm.size();
  const double highest = comm.wait(rm::allreduce(comm, own, rm::max));
  if (comm.rank() == 0) {
    std::printf(" %.1f (%.0f) |", mean, highest);
  }
}

void time_exchanges(rm::Communicator& comm) {
  const auto parts = bench::sparse_parts(comm.rank(), comm.size(), 1);
  std::vector<bench::Values> all_parts(static_cast<std::size_t>(comm.size()));
  for (const auto& [peer, values] : parts) {
    all_parts[static_cast<std::size_t>(peer)] = values;
  }
  const auto exchange = [&] {
    bench::require(comm.wait(rm::sparse_alltoall(comm, parts)).size() == parts.size(), "each neighbour is heard");
  };
  print_cell(comm, processor_time(comm, [&] { comm.wait(rm::alltoall(comm, all_parts)); }));
  print_cell(comm, processor_time(comm, [&] { comm.wait(rm::barrier(comm)); }));
  for (const bool crowded : {true, false}) {
    set_crowding(comm, crowded);
    print_cell(comm, processor_time(comm, exchange));
    print_cell(comm, messages_sent(comm, exchange));
  }
  std::fflush(stdout);
}

long peak_mebibytes() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / 1024;
}

/// Rank 0 posts a gibibyte to rank 1, which passes each value on to rank 2, which is a second late.
long flood(rm::Communicator& comm) {
  constexpr std::uint64_t length = 1 << 27;
  constexpr std::uint64_t posts_per_flush = 8192;
  const long before = peak_mebibytes();
  std::uint64_t handled = 0;
  rm::Dispatcher<std::uint64_t> dispatcher{comm, [&](int /*source*/, std::uint64_t value) {
                                             ++handled;
                                             dispatcher.post(comm.rank() == 1 ? 2 : rm::no_peer, value);
                                           }};
  std::this_thread::sleep_for(std::chrono::seconds(comm.rank() == 2 ? 1 : 0));
  for (std::uint64_t value = 0; comm.rank() == 0 && value < length; ++value) {
    dispatcher.post(1, value);
    if (value % posts_per_flush == 0) {
      comm.wait(dispatcher.flush());
    }
  }
  comm.wait(dispatcher.finish());
  bench::require(handled == (comm.rank() == 0 ? 0 : length), "every value is handled once on each rank");
  return peak_mebibytes() - before;
}

}  // namespace

int main() {
  std::puts(
      "A rank's processor time in µs, and the messages that it sends, for one call: the mean (and the highest).\n");
  std::puts("| Ranks | alltoall | barrier | sparse_alltoall | Messages | The same by hops | Messages |");
  std::puts("| --- | --- | --- | --- | --- | --- | --- |");
  for (const int ranks : {16, 32, 64, 128, 256}) {
    std::printf("| %d |", ranks);
    std::fflush(stdout);
    rm::run_on_local_network(ranks, time_exchanges);
    std::puts("");
  }
  std::fflush(stdout);
  const std::vector<long> grown = rm::run_on_local_network(3, flood);
  std::printf("\nA flood of 1 GiB grows the sender by %ld MiB, the relay by %ld and the late receiver by %ld.\n",
              grown[0], grown[1], grown[2]);
}
