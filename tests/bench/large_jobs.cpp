// What it costs to start many ranks on one host, and what the idle ones cost two that talk: large_jobs [TRANSPORT].
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include <rankmesh/rankmesh.hpp>

namespace rm = rankmesh;

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Of the whole machine, since much of a job's is the kernel's: page tables, sockets and stacks.
double mebibytes_in_use() {
  constexpr std::array counted{"AnonPages:", "Shmem:", "PageTables:", "Slab:", "KernelStack:"};
  std::ifstream table("/proc/meminfo");
  double total = 0;
  std::string name;
  for (double kibibytes = 0; table >> name >> kibibytes; table.ignore(80, '\n')) {
    total += std::ranges::count(counted, name) > 0 ? kibibytes / 1024 : 0;
  }
  return total;
}

void time_start(const std::string& transport, int ranks) {
  const double memory_before = mebibytes_in_use();
  const Clock::time_point start = Clock::now();
  const auto worker = [&](rm::Communicator& comm) {
    comm.wait(rm::barrier(comm));
    const std::array figures{Seconds(Clock::now() - start).count(), comm.rank() == 0 ? mebibytes_in_use() : 0};
    comm.wait(rm::barrier(comm));
    return figures;
  };
  const auto figures = rm::run_on_local_network(ranks, worker, {.transport = transport});
  std::printf("| %s | %d | %.2f | %.2f | %.0f |\n", transport.c_str(), ranks, std::ranges::max(figures)[0],
              Seconds(Clock::now() - start).count(), figures[0][1] - memory_before);
  std::fflush(stdout);
}

/// The best of several loops, in microseconds. The other ranks wait for a message.
double time_round_trip(const std::string& transport, int ranks) {
  const auto worker = [](rm::Communicator& comm) {
    constexpr int loops = 10;
    constexpr int trips = 5000;
    comm.wait(rm::barrier(comm));
    if (comm.rank() > 1) {
      return comm.wait(comm.recv<double>(0));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(300));  // until the others are asleep
    double best = 1e9;
    for (int loop = 0; loop < loops; ++loop) {
      const Clock::time_point start = Clock::now();
      for (int step = comm.rank(); step < 2 * trips + comm.rank(); ++step) {
        if (step % 2 == 0) {
          comm.wait(comm.send(1 - comm.rank(), best));
        } else {
          comm.wait(comm.recv<double>(1 - comm.rank()));
        }
      }
      best = std::min(best, 1e6 * Seconds(Clock::now() - start).count() / trips);
    }
    for (int peer = 2; comm.rank() == 0 && peer < comm.size(); ++peer) {
      comm.wait(comm.send(peer, best));
    }
    return best;
  };
  return rm::run_on_local_network(ranks, worker, {.transport = transport}).front();
}

void compare_round_trips(const std::string& transport) {
  constexpr std::size_t rounds = 7;
  std::vector<std::array<double, 3>> runs;
  while (runs.size() < rounds) {
    const double alone = time_round_trip(transport, 2);
    const double among_many = time_round_trip(transport, 256);
    runs.push_back({among_many / alone, alone, among_many});
  }
  std::ranges::sort(runs);
  const auto [ratio, alone, among_many] = runs[rounds / 2];
  std::printf("\nA round trip takes %.2f µs in a job of 2, and %.2f µs in one of 256: %.2f times as long.\n", alone,
              among_many, ratio);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string transport = argc > 1 ? argv[1] : "auto";
  std::puts("| Transport | Ranks | Until all have met, s | Until all have ended, s | Memory, MiB |");
  std::puts("| --- | --- | --- | --- | --- |");
  for (const int ranks : {128, 512, 1024}) {
    if (transport != "tcp" || ranks < 1024) {
      time_start(transport, ranks);
    }
  }
  compare_round_trips(transport);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
