// Runs the real mesh and collectives over a simulated network: simulation [RANKS [RANKS_PER_HOST]].
#include <malloc.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include <rankmesh/launch/detail/greeting.hpp>
#include <rankmesh/rankmesh.hpp>

#include "patterns/stopwatch.hpp"
#include "simulated_network.hpp"

namespace rm = rankmesh;

namespace {

using rm::detail::kibibyte;
using Steps = asio::awaitable<void>;
using Floats = std::vector<float>;

class SimulatedJob {
 public:
  SimulatedJob(int ranks, int per_host)
      : network_(ranks, per_host, {300, 10, 100}, {2000, 12.5, 200}),
        comms_(static_cast<std::size_t>(ranks)),
        per_host_(per_host) {
    run("Start-up", [this](int rank) { return join(rank); });
  }

  void measure(const std::string& name, const std::function<Steps(rm::Communicator&)>& steps) {
    run(name, [&](int rank) { return steps(comms_[static_cast<std::size_t>(rank)]); });
  }

 private:
  /// The ranks share one thread, and their waits take no simulated time. So none polls, or looks for a deadlock.
  Steps join(int rank) {
    rm::detail::MeshSettings settings = rm::detail::resolve_settings({});
    settings.wait_warning = settings.startup_timeout = rm::detail::forever;
    const auto engine =
        rm::detail::Engine::make(io_.get_executor(), bench::SimulatedNetwork::Transport(network_, rank), settings);
    engine->loop().long_waits().set_period(std::chrono::hours(24));
    engine->loop().spin_policy().ration_polling();
    const auto without_spinning = new auto(engine->loop().spin_policy().without_spinning());
    overrides_.emplace_back(without_spinning);
    rm::detail::HostFacts host = rm::detail::HostFacts::here();
    host.kernel.replace(0, 8, std::to_string(10'000'000 + rank / per_host_));
    host.cores = {static_cast<std::uint16_t>(rank % per_host_)};
    host.quota = {};
    asio::awaitable<rm::detail::GroupPtr> greeting = rm::detail::greet_world(engine, settings, host);
    comms_[static_cast<std::size_t>(rank)] = rm::detail::Access::make<rm::AnyTransport>(co_await std::move(greeting));
  }

  void run(const std::string& name, const std::function<Steps(int)>& steps) {
    const double start = network_.now();
    double end = start;
    std::size_t running = comms_.size();
    for (int rank = 0; rank < std::ssize(comms_); ++rank) {
      asio::co_spawn(io_, steps(rank), [&](const std::exception_ptr& error) {
        if (error) {
          std::rethrow_exception(error);
        }
        --running;
        end = network_.now();
      });
    }
    do {
      io_.restart();
      io_.poll();
    } while (network_.deliver_next());
    bench::require(running == 0, "every rank ends");
    report(name, end - start);
  }

  void report(const std::string& name, double nanoseconds) {
    int steps = 0;
    std::size_t bytes = 0;
    std::size_t receivers = 0;
    for (const bench::SimulatedNetwork::Usage& usage : network_.take_usage()) {
      steps = std::max(steps, usage.steps);
      bytes = std::max(bytes, usage.bytes);
      receivers = std::max(receivers, usage.receivers.size());
    }
    const struct mallinfo2 heap = ::mallinfo2();
    std::printf("| %s | %.0f | %d | %zu | %.1f | %zu |\n", name.c_str(), nanoseconds / 1000, steps, receivers,
                static_cast<double>(bytes) / kibibyte, (heap.uordblks + heap.hblkhd) / comms_.size() / kibibyte);
    std::fflush(stdout);
  }

  asio::io_context io_{1};
  bench::SimulatedNetwork network_;
  std::vector<rm::Communicator> comms_;
  std::vector<std::unique_ptr<rm::detail::Override<bool>>> overrides_;
  int per_host_;
};

template <class Number>
Steps allreduce_ones(rm::Communicator& comm, std::size_t bytes) {
  std::vector<Number> values(bytes / sizeof(Number), Number(1));
  co_await rm::allreduce_into(comm, values, values, rm::sum);
  bench::require(std::ranges::count(values, Number(comm.size())) == std::ssize(values), "the sum is right");
}

Steps broadcast_ones(rm::Communicator& comm, std::size_t bytes) {
  Floats values(comm.rank() == 0 ? bytes / sizeof(float) : 0, 1);
  co_await rm::broadcast(comm, values, 0);
  bench::require(values == Floats(bytes / sizeof(float), 1), "the value has come");
}

/// Only every `stride`-th rank has a part, since all ranks' results must fit in this one process.
Steps allgather_ranks(rm::Communicator& comm, std::size_t bytes, int stride) {
  const auto part_of = [&](int rank) {
    return Floats(rank % stride == 0 ? bytes / sizeof(float) : 0, static_cast<float>(rank));
  };
  const Floats mine = part_of(comm.rank());
  const std::vector<Floats> all = co_await rm::allgather(comm, mine);
  for (int rank = 0; const Floats& part : all) {
    bench::require(part == part_of(rank++), "every part has come");
  }
}

Steps agree_on_yes(rm::Communicator& comm) {
  bench::require(co_await rm::agree(comm, true), "all say yes");
}

}  // namespace

int main(int argc, char** argv) try {
  const int ranks = argc > 1 ? std::stoi(argv[1]) : 4096;
  const int per_host = argc > 2 ? std::stoi(argv[2]) : 1;
  rm::detail::make_room_for_descriptors(4 * static_cast<rlim_t>(ranks) + 64);
  std::puts("| Operation | Time, µs | Steps | Peers written to | Sent, KiB | Memory afterwards, KiB |");
  std::puts("| --- | --- | --- | --- | --- | --- |");
  SimulatedJob job(ranks, per_host);
  job.measure("barrier", [](rm::Communicator& comm) { return rm::barrier(comm); });
  job.measure("agree", agree_on_yes);
  job.measure("allreduce, 8 B", [](rm::Communicator& comm) { return allreduce_ones<float>(comm, 8); });
  job.measure("allreduce, 256 KiB", [](rm::Communicator& comm) { return allreduce_ones<float>(comm, 256 * kibibyte); });
  job.measure("broadcast, 256 KiB", [](rm::Communicator& comm) { return broadcast_ones(comm, 256 * kibibyte); });
  job.measure("allgather, 8 B", [](rm::Communicator& comm) { return allgather_ranks(comm, 8, 1); });
  job.measure("allgather, 8 KiB from 32 ranks",
              [&](rm::Communicator& comm) { return allgather_ranks(comm, 8 * kibibyte, std::max(ranks / 32, 1)); });
  job.measure("allreduce, 64 KiB of Half",
              [](rm::Communicator& comm) { return allreduce_ones<rm::Half>(comm, 64 * kibibyte); });
  std::_Exit(0);  // without the goodbyes, which are no part of this
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
