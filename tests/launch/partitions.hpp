// Stories of a job on two hosts, of which at most one side may go on once the path between them is cut.
#pragma once

#include <algorithm>
#include <atomic>
#include <csignal>
#include <vector>

#include "launch/cuttable_link.hpp"
#include "support/shared_page.hpp"

using WorldRanks = std::vector<int>;

/// The members that this rank goes on with, or none if it must stop.
inline WorldRanks try_to_go_on(Communicator& world) {
  try {
    const Communicator comm = world.wait(rm::shrink(world));
    return comm.wait(rm::allgather(comm, world.rank()));
  } catch (const rm::Error& error) {
    check_error(error, Errc::closed, "go on without", whichever_peer, Where::current());
    return {};
  }
}

/// Checks that the ranks on `winning_host` have gone on with each other, and that no others have gone on at all.
template <std::invocable<Communicator&> Worker>
void expect_winner(const CuttableLink& wire, const std::vector<int>& hosts, int winning_host, const char* keepalive,
                   Worker worker) {
  rm::LocalOptions options = wire.options(hosts, {keepalive, keepalive});
  options.min_ranks = 1;
  const SharedPage<std::atomic<int>> started;
  const auto once_all_have_started = [&](Communicator& world) {
    ++*started;
    block_until([&] { return *started == world.size(); });
    return worker(world);
  };
  const auto size = static_cast<int>(hosts.size());
  const std::vector<WorldRanks> results = rm::run_on_local_network(size, once_all_have_started, options);
  WorldRanks winners;
  for (int rank = 0; rank < size; ++rank) {
    if (hosts[at(rank)] == winning_host) {
      winners.push_back(rank);
    }
  }
  for (int rank = 0; rank < size; ++rank) {
    expect_equal(results[at(rank)], hosts[at(rank)] == winning_host ? winners : WorldRanks());
  }
}

inline void one_side_goes_on(const CuttableLink& wire, const std::vector<int>& hosts, int winning_host) {
  const SharedPage<std::atomic<bool>> is_cut;
  const SharedPage<std::atomic<int>> answers;
  expect_winner(wire, hosts, winning_host, "5s", [&](Communicator& world) {
    if (world.rank() == 0) {
      wire.cut();
      *is_cut = true;
    }
    block_until([&] { return is_cut->load(); });
    WorldRanks members = try_to_go_on(world);
    ++*answers;
    return members;
  });
  expect_equal(answers->load(), static_cast<int>(hosts.size()));
}

/// Rank 0 has noticed nothing, since its links have not timed out.
inline void left_out_side_fails_on_healing(const CuttableLink& wire) {
  const SharedPage<std::atomic<int>> stage;
  expect_winner(wire, {0, 1, 1}, 1, "10min", [&](Communicator& world) {
    if (world.rank() > 0) {
      block_until([&] { return *stage > 0; });
      world.set_timeout(1s);
      WorldRanks members = try_to_go_on(world);
      ++*stage;
      block_until([&] { return *stage == 4; });
      return members;
    }
    wire.cut();
    ++*stage;
    block_until([&] { return *stage == 3; });
    wire.heal();
    WorldRanks members = try_to_go_on(world);
    ++*stage;
    return members;
  });
}

inline void one_rank_outlives_a_host(const CuttableLink& wire) {
  expect_winner(wire, {0, 0, 0, 1}, 1, "10min", [](Communicator& world) {
    if (world.rank() < 3) {
      std::raise(SIGKILL);
    }
    return try_to_go_on(world);
  });
}
