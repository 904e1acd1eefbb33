// The one program that the launcher tests start. Its first argument picks what it does.
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <iostream>
#include <numeric>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <rankmesh/rankmesh.hpp>

#include <asio/use_future.hpp>

#include "support/broadcast_rounds.hpp"
#include "support/job.hpp"

namespace {

std::vector<std::string> words;

template <class... Pieces>
void say(const Pieces&... pieces) {
  std::cout << concat(pieces..., "\n") << std::flush;
}

int number(const char* variable, int fallback) {
  const auto text = rm::detail::environment_variable(variable);
  return text ? std::stoi(*text) : fallback;
}

/// The sum shows that all ranks met, and that all had the same PROBE_VALUE.
asio::awaitable<int> sum_up(rm::Communicator& comm) {
  const int sum = co_await rm::allreduce(comm, comm.rank() + number("PROBE_VALUE", 0), rm::sum);
  say("rank ", comm.rank(), " of ", comm.size(), ": sum ", sum, ", ", comm.local_size(), " here");
  co_return sum;
}

/// Each rank passes a message to the next that is long enough to be read from its sender's memory, where that can be.
asio::awaitable<int> pass_on_and_sum_up(rm::Communicator& comm) {
  constexpr std::size_t length = 1 << 18;
  const int previous = (comm.rank() + comm.size() - 1) % comm.size();
  const std::vector<int> mine(length, comm.rank());
  const auto received = co_await comm.sendrecv<std::vector<int>>((comm.rank() + 1) % comm.size(), mine, previous);
  expect(received == std::vector<int>(length, previous), "the message is the previous rank's");
  co_return co_await sum_up(comm);
}

/// Rank 1 fails or sleeps as the first argument says, while the others wait for it.
asio::awaitable<int> fail_or_hang(rm::Communicator& comm) {
  co_await rm::barrier(comm);
  say("pid ", ::getpid());
  if (comm.rank() == 1 && words[0] == "throw") {
    throw std::runtime_error("the input is cursed");
  }
  if (comm.rank() == 1 && words[0] == "crash") {
    std::raise(SIGKILL);
  }
  if (comm.rank() == 1 && words[0] == "hang") {
    std::this_thread::sleep_for(1h);
  }
  co_return co_await comm.recv<int>(comm.rank() == 1 ? 0 : 1);
}

/// Passes numbers round a ring and adds them up, for ever.
void circulate(rm::Communicator& comm) {
  comm.wait(rm::barrier(comm));
  say("pid ", ::getpid(), " ", comm.rank());
  while (true) {
    comm.wait(comm.sendrecv<int>((comm.rank() + 1) % comm.size(), 1, (comm.rank() + comm.size() - 1) % comm.size()));
    comm.wait(rm::allreduce(comm, 1, rm::sum));
  }
}

/// Rank 1 aborts with PROBE_STATUS, while rank 0 waits for a message and the others compute.
void abort_job(rm::Communicator& comm) {
  comm.wait(rm::barrier(comm));
  if (comm.rank() == 1) {
    std::printf("last words\n");
    comm.abort(number("PROBE_STATUS", 0), "the mesh is inside out");
  }
  if (comm.rank() == 0) {
    comm.wait(comm.recv<int>(1));
  }
  std::this_thread::sleep_for(1h);
}

/// Rank 1 dies in its first task, and the others take their time until it has.
asio::awaitable<void> farm_out(rm::Communicator& comm) {
  const rm::TaskManager farm{comm};
  const auto task = [&comm](int value) -> asio::awaitable<int> {
    if (comm.rank() == 1) {
      std::raise(SIGKILL);
    }
    co_await expect_error(comm.recv<int>(1), Errc::peer_lost, "rank 1 died", 1);
    co_return value;
  };
  const std::vector<int> results = co_await farm.map(task, std::views::iota(0, 10));
  say("sum ", std::accumulate(results.begin(), results.end(), 0));
}

/// Ranks 0 and 1 die in turn, and the others go on each time.
void outlive_first_ranks(rm::Communicator& world) {
  rm::Communicator comm = world;
  for (const int victim : {0, 1}) {
    comm.wait(rm::agree(comm, true));
    if (world.rank() == victim) {
      std::raise(SIGKILL);
    }
    comm = comm.wait(rm::shrink(comm));
  }
  comm.wait(sum_up(comm));
}

/// Its tasks are slow until there is a file called "enough".
asio::awaitable<void> farm_slowly(rm::Communicator& comm) {
  const rm::TaskManager farm{comm};
  const auto task = [](int value) {
    std::this_thread::sleep_for(::access("enough", F_OK) == 0 ? 0ms : 200ms);
    return value;
  };
  co_await farm.map(task, std::views::iota(0, 1000));
}

asio::awaitable<int> own_the_loop(asio::any_io_executor executor, rm::AnyTransport transport) {
  rm::Communicator comm = co_await rm::connect(executor, std::move(transport));
  const int sum = co_await sum_up(comm);
  co_await comm.close();
  co_return sum;
}

/// Each thread sets the environment and reads it in its turn. None joins until the environment has been spoilt.
void broadcast_among_threads() {
  std::promise<void> start;
  const std::shared_future<void> started = start.get_future().share();
  std::vector<std::future<int>> ranks;
  for (int rank = broadcast_ranks - 1; rank >= 0; --rank) {
    std::promise<void> read;
    std::future<void> turn_is_over = read.get_future();
    ranks.push_back(std::async(std::launch::async, [rank, started, read = std::move(read)]() mutable {
      ::setenv("RANK", std::to_string(rank).c_str(), 1);
      if (rank == 0) {
        ::setenv("WORLD_SIZE", std::to_string(broadcast_ranks).c_str(), 1);
      }
      const rm::JobConfig config;
      read.set_value();
      started.wait();
      expect_equal(config.rank(), rank);
      expect_equal(config.size().value_or(-1), rank == 0 ? broadcast_ranks : -1);
      return rm::run(&broadcast_in_turn, config);
    }));
    turn_is_over.wait();
  }
  for (const char* variable : {"RANK", "WORLD_SIZE", "MASTER_ADDR", "RANKMESH_TRANSPORT", "RANKMESH_TIMEOUT"}) {
    ::setenv(variable, "spoilt", 1);
  }
  start.set_value();
  for (std::future<int>& rank : ranks) {
    say("checked ", rank.get());
  }
}

/// Stands in for the MPI transport, which registers itself in the same way.
void register_self_starting_transport() {
  const auto start = [](const rm::detail::SelfStart& /*how*/) -> rm::AnyTransport {
    say("started by itself");
    return rm::ShmTransport(rm::Bootstrap{.exchange = [](const std::string& mine) { return std::vector{mine}; }});
  };
  rm::detail::register_transport({.name = "mpi", .start_by_itself = start});
}

rm::RunOptions options_from_words() {
  rm::RunOptions options;
  for (std::size_t index = 1; index + 1 < words.size(); index += 2) {
    const std::string& name = words[index];
    const std::string& value = words[index + 1];
    if (name == "transport") {
      options.transport = value;
    } else if (name == "rendezvous") {
      options.rendezvous = value;
    } else if (name == "rank") {
      options.rank = std::stoi(value);
    } else if (name == "size") {
      options.size = std::stoi(value);
    } else {
      options.transport_options[name] = value;
    }
  }
  return options;
}

void act(const std::string& action) {
  rm::RunOptions options = options_from_words();
  if (action == "address") {
    options.transport = [](rm::Bootstrap& bootstrap) {
      say("address ", bootstrap.address);
      return rm::TcpTransport(bootstrap);
    };
  } else if (action == "with-mpi") {
    register_self_starting_transport();
  } else if (action == "twice") {
    rm::run(sum_up, {.transport = "tcp"});
  } else if (action == "many") {
    for (int job = 1; job < 20; ++job) {
      rm::run(sum_up);
    }
  }

  if (action == "throw" || action == "crash" || action == "hang" || action == "deadlock") {
    rm::run(&fail_or_hang, {});
  } else if (action == "circulate") {
    rm::run(&circulate);
  } else if (action == "abort") {
    rm::run(&abort_job);
  } else if (action == "abort-joined") {
    rm::run(rm::join_job(), &abort_job);
  } else if (action == "pass-on") {
    rm::run(&pass_on_and_sum_up);
  } else if (action == "farm") {
    rm::run(&farm_out);
  } else if (action == "recover") {
    rm::run(&outlive_first_ranks);
  } else if (action == "threads") {
    broadcast_among_threads();
  } else if (action == "slow-farm") {
    rm::run(&farm_slowly);
  } else if (action == "local") {
    rm::run_on_local_network(2, &sum_up, {.transport = options.transport});
  } else if (action == "own-loop") {
    asio::io_context io;
    std::future<int> sum = asio::co_spawn(io, own_the_loop(io.get_executor(), rm::join_job()), asio::use_future);
    io.run();
    sum.get();
  } else {
    const int sum = rm::run(&sum_up, options);
    expect(sum >= 0, "the worker's result comes back");
  }
}

}  // namespace

int main(int argc, char** argv) {
  words.assign(argv + 1, argv + argc);
  try {
    act(words.empty() ? "sum" : words[0]);
    return 0;
  } catch (const rm::Error& error) {
    std::cerr << concat(error.code().message(), ", peer ", error.peer(), ": ", error.what(), "\n");
    return 1;
  } catch (const std::exception& error) {
    // The cause ends after its echoes, which is the hard case for a launcher.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    std::cerr << concat(error.what(), "\n");
    return 3;
  }
}
