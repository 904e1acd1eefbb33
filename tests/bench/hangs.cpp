// Times how long deadlocked ranks take to throw, and measures the processor time of ranks that only wait.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <stdexcept>
#include <thread>
#include <vector>

#include <rankmesh/rankmesh.hpp>

namespace {

namespace rm = rankmesh;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Wait = void (*)(rm::Communicator&);

struct Case {
  const char* name;
  Wait wait;
};

void receive_from_next(rm::Communicator& comm) {
  comm.wait(comm.recv<int>((comm.rank() + 1) % comm.size()));
}

void receive_from_any(rm::Communicator& comm) {
  comm.wait(comm.recv_any<int>());
}

void miss_an_allreduce(rm::Communicator& comm) {
  comm.rank() == 1 ? receive_from_next(comm) : void(comm.wait(rm::allreduce(comm, 1, rm::sum)));
}

void pass_down(rm::Communicator& comm) {
  if (comm.rank() + 1 < comm.size()) {
    receive_from_next(comm);
  }
  comm.wait(comm.send(comm.rank() > 0 ? comm.rank() - 1 : rm::no_peer, 0));
}

void meet(rm::Communicator& comm) {
  comm.wait(rm::barrier(comm));
}

/// Until the last rank has thrown.
double seconds_to_throw(Wait wait, const char* transport, int ranks) {
  const auto worker = [wait](rm::Communicator& comm) {
    meet(comm);
    const Clock::time_point start = Clock::now();
    try {
      wait(comm);
    } catch (const rm::Error& error) {
      if (error.code() != rm::Errc::deadlock) {
        throw;
      }
      return std::chrono::duration<double>(Clock::now() - start).count();
    }
    throw std::logic_error("the wait has ended");
  };
  return std::ranges::max(rm::run_on_local_network(ranks, worker, {.transport = transport}));
}

/// Of the busiest rank, while the last one sleeps.
double percent_of_a_core(Wait wait, const char* transport, int ranks) {
  constexpr auto idle_time = 5s;
  const auto worker = [&](rm::Communicator& comm) {
    meet(comm);
    std::this_thread::sleep_for(comm.rank() + 1 == comm.size() ? idle_time : 0s);
    const std::clock_t start = std::clock();
    wait(comm);
    return 100.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / idle_time.count();
  };
  return std::ranges::max(rm::run_on_local_network(ranks, worker, {.transport = transport}));
}

void print_table(const char* title, double (*measure)(Wait, const char*, int), const std::vector<Case>& cases) {
  std::printf("| %s | Transport | 2 ranks | 16 ranks | 256 ranks |\n| --- | --- | --- | --- | --- |\n", title);
  for (const Case& one : cases) {
    for (const char* transport : {"shm", "tcp"}) {
      std::printf("| %s | %s |", one.name, transport);
      for (const int ranks : {2, 16, 256}) {
        std::printf(" %.2f |", measure(one.wait, transport, ranks));
        std::fflush(stdout);
      }
      std::puts("");
    }
  }
  std::puts("");
}

}  // namespace

int main() {
  print_table("Seconds until all have thrown", seconds_to_throw,
              {{"Each receives from the next", receive_from_next},
               {"Each receives from any", receive_from_any},
               {"One misses an allreduce", miss_an_allreduce}});
  print_table("Percent of a core while waiting", percent_of_a_core,
              {{"In a barrier", meet}, {"In a chain", pass_down}});
}
