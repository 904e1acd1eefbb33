// Kills a random rank at a random moment in each of many jobs, and counts what went wrong: soak [JOBS [SEED]].
#include <algorithm>
#include <atomic>
#include <chrono>
#include <iostream>
#include <random>
#include <thread>
#include <vector>

#include <rankmesh/launch/detail/local/child.hpp>
#include <rankmesh/rankmesh.hpp>

#include "leftovers.hpp"
#include "support/shared_page.hpp"

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;
using Words = std::vector<int>;

constexpr std::size_t most_ranks = 8;

/// What the ranks of one job leave for the soak to see.
struct Scoreboard {
  std::array<std::atomic<pid_t>, most_ranks> processes;
  std::array<std::atomic<Clock::rep>, most_ranks> noticed;  // when each rank heard of the death
  std::atomic<int> wrong_results;
  std::atomic<int> blamed;
};

struct Tally {
  int hangs = 0;
  int wrong_results = 0;
  int wrong_blames = 0;
  int leftovers = 0;
  std::vector<double> milliseconds;  // until the last survivor had heard
};

/// Messages and collectives of many sizes, in the job and in groups, until one fails.
asio::awaitable<void> keep_busy(rm::Communicator& comm, Scoreboard& board) {
  const int rank = comm.rank();
  const int size = comm.size();
  const auto check = [&](const Words& words, std::size_t count, int value) {
    board.wrong_results += words == Words(count, value) ? 0 : 1;
  };
  for (int round = 0;; ++round) {
    const std::size_t count = std::size_t{1} << (round * 7 % 18);
    const int left = (rank + size - 1) % size;
    check(co_await comm.sendrecv<Words>((rank + 1) % size, Words(count, round + rank), left), count, round + left);
    check(co_await rm::allreduce(comm, Words(count, round), rm::sum), count, round * size);
    Words value(count, round + rank);
    co_await rm::broadcast(comm, value, round % size);
    check(value, count, round + round % size);
    const rm::Communicator half = co_await comm.split(rank % 2);
    const std::vector<Words> parts = co_await rm::allgather(half, Words(count, round + half.rank()));
    check(parts.back(), count, round + half.size() - 1);
  }
}

int launch(int ranks, const std::string& transport, Scoreboard& board) {
  const auto factory = [&](rm::Bootstrap& bootstrap) {
    board.processes.at(static_cast<std::size_t>(bootstrap.rank)) = ::getpid();
    bootstrap.options["shared_memory"] = bootstrap.rank % 3 == 1 && transport == "auto" ? "off" : "on";
    return rm::TransportChoice(transport).factory()(bootstrap);
  };
  const auto worker = [&](rm::Communicator& comm) {
    try {
      comm.wait(keep_busy(comm, board));
    } catch (const rm::Error& error) {
      board.noticed.at(static_cast<std::size_t>(comm.rank())) = Clock::now().time_since_epoch().count();
      board.wrong_results += error.code() == Errc::peer_lost ? 0 : 1;
      throw;
    }
  };
  try {
    rm::run_on_local_network(ranks, worker, {.transport = factory, .grace = 1h});
  } catch (const rm::Error& error) {
    board.blamed = error.peer();
  }
  return 0;
}

void soak_once(std::mt19937& random, Tally& tally) {
  const auto ranks = static_cast<int>(2 + random() % (most_ranks - 1));
  const std::size_t victim = random() % static_cast<std::size_t>(ranks);
  const std::string transport = std::array{"shm", "tcp", "auto"}.at(random() % 3);
  const SharedPage<Scoreboard> board;
  board->blamed = -1;
  rm::detail::ChildProcess launcher([&] { return launch(ranks, transport, *board); });
  while (board->processes.at(victim) == 0) {
    std::this_thread::yield();
  }
  // One job in five is hit while it starts.
  std::this_thread::sleep_for(std::chrono::microseconds(random() % (random() % 5 == 0 ? 1000 : 100'000)));
  const Clock::time_point killed = Clock::now();
  ::kill(board->processes.at(victim), SIGKILL);
  block_until([&] { return launcher.status() != nullptr || Clock::now() > killed + 20s; });
  tally.hangs += launcher.status() == nullptr ? 1 : 0;
  const auto last = std::ranges::max_element(board->noticed, {}, [](const auto& time) { return time.load(); });
  if (*last != 0) {
    tally.milliseconds.push_back(Milliseconds(Clock::time_point(Clock::duration(*last)) - killed).count());
  }
  tally.wrong_results += board->wrong_results;
  tally.wrong_blames += std::cmp_equal(board->blamed.load(), victim) ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  const int jobs = argc > 1 ? std::stoi(argv[1]) : 200;
  const auto seed = argc > 2 ? std::stoul(argv[2]) : std::random_device()();
  std::mt19937 random(seed);
  const bench::LeftoverWatch watch;
  Tally tally;
  for (int job = 0; job < jobs; ++job) {
    tally.leftovers += watch.count_after([&] { soak_once(random, tally); });
  }
  std::cout << jobs << " jobs, seed " << seed << ": " << tally.hangs << " hangs, " << tally.wrong_results
            << " wrong results, " << tally.wrong_blames << " wrong ranks blamed, " << tally.leftovers << " leftovers\n";
  if (std::vector<double>& times = tally.milliseconds; !times.empty()) {
    std::ranges::sort(times);
    std::cout << "until the last survivor knew: median " << times[times.size() / 2] << " ms, longest " << times.back()
              << " ms, in the " << times.size() << " jobs that had connected\n";
  }
  return tally.hangs + tally.wrong_results + tally.wrong_blames + tally.leftovers == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
