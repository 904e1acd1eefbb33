// What recovery costs, for recovery.py:
//   recovery_costs kill TRANSPORT RANKS                when a rank was killed, and when each survivor had gone on
//   recovery_costs save TRANSPORT RANKS COPIES BYTES   microseconds to save, to send the copies, and to keep one too
#include <array>
#include <cstdio>
#include <iostream>
#include <string>
#include <vector>

#include <rankmesh/rankmesh.hpp>

#include "patterns/stopwatch.hpp"
#include "recovery_clock.hpp"

namespace rm = rankmesh;

namespace {

using Cells = std::vector<double>;

void outlive_a_kill(rm::Communicator& world) {
  try {
    for (int round = 0;; ++round) {
      bench::kill_victim_in_time(round, world.rank(), world.size());
      world.wait(rm::allreduce(world, 1, rm::sum));
    }
  } catch (const rm::Error&) {
    const rm::Communicator comm = world.wait(rm::shrink(world));
    bench::require(comm.wait(rm::allreduce(comm, 1, rm::sum)) == world.size() - 1, "all survivors take part");
    bench::print_time();
    comm.wait(rm::agree(comm, true));  // so that no rank's exit takes a core from another
  }
}

/// A save has eight blocks on each rank. The peers send as much in one message, into memory that is warm.
void time_saves(const rm::Communicator& comm, int copies, std::size_t bytes) {
  constexpr std::size_t blocks_each = 8;
  const int rank = comm.rank();
  const int size = comm.size();
  const Cells cells(bytes / sizeof(double), rank);
  rm::Checkpoint<Cells> store{{.copies = copies}};
  rm::Checkpoint<Cells>::Blocks blocks;
  for (std::size_t index = 0; index < blocks_each; ++index) {
    blocks[static_cast<std::size_t>(rank) * blocks_each + index] = Cells(cells.size() / blocks_each, rank);
  }
  const std::vector<Cells> room(static_cast<std::size_t>(copies), cells);
  std::array<std::vector<Cells>, 2> versions{room, room};
  const auto send_copies = [&](std::vector<Cells>& kept) {
    for (int copy = 1; copy < copies; ++copy) {
      comm.wait(comm.sendrecv_into((rank + copy) % size, cells, (rank + size - copy) % size,
                                   kept[static_cast<std::size_t>(copy)]));
    }
  };
  const bench::Stopwatch watch(rank, [&](double value) { return comm.wait(rm::allreduce(comm, value, rm::max)); });

  std::uint64_t version = 0;
  const auto save = [&] { comm.wait(store.save(comm, ++version, blocks)); };
  save();
  save();
  const double saving = watch.measure(save);
  bench::require(comm.wait(store.restore(comm)).blocks == blocks, "the blocks come back");
  const double sending = watch.measure([&] { send_copies(versions.front()); });
  const double keeping = watch.measure([&] {
    std::vector<Cells>& kept = versions.at(++version % 2);
    kept.front() = cells;
    send_copies(kept);
  });
  if (rank == 0) {
    std::printf("%.3f %.3f %.3f\n", saving, sending, keeping);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const int ranks = std::stoi(words.at(2));
  if (words.at(0) == "kill") {
    ::setenv("RANKMESH_LOG_LEVEL", "ERROR", 0);
    rm::run_on_local_network(ranks, outlive_a_kill, {.transport = words.at(1), .min_ranks = ranks - 1});
  } else {
    const auto worker = [&](rm::Communicator& comm) {
      time_saves(comm, std::stoi(words.at(3)), std::stoul(words.at(4)));
    };
    rm::run_on_local_network(ranks, worker, {.transport = words.at(1)});
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
