// The survivors of killed, failed and stopped ranks go on as one job.
#include <doctest/doctest.h>

#include <atomic>
#include <csignal>

#include "support/job.hpp"
#include "support/long_waits.hpp"
#include "support/shared_page.hpp"

namespace {

using Ranks = std::vector<int>;
using RanksWorker = std::function<Ranks(Communicator&)>;

Ranks world_ranks_of(Communicator& comm) {
  return comm.wait(rm::allgather(comm, comm.world_rank(comm.rank())));
}

/// The loop of a program that recovers.
Ranks shrink_until_whole(Communicator comm) {
  while (true) {
    comm = comm.wait(rm::shrink(comm));
    Ranks members;
    try {
      members = world_ranks_of(comm);
    } catch (const rm::Error&) {
      comm.revoke();
    }
    if (comm.wait(rm::agree(comm, !members.empty()))) {
      return members;
    }
  }
}

/// Each of the survivors must give all of them, and no other rank anything.
void check_survivors_are(const Ranks& survivors, int ranks, const RanksWorker& worker, const char* transport) {
  const std::vector<Ranks> results = rm::run_on_local_network(ranks, worker, {.transport = transport, .min_ranks = 1});
  for (int rank = 0; rank < ranks; ++rank) {
    CAPTURE(transport);
    CAPTURE(rank);
    CHECK(results[at(rank)] == (std::ranges::count(survivors, rank) > 0 ? survivors : Ranks()));
  }
}

void check_survivors_are(const Ranks& survivors, int ranks, const RanksWorker& worker) {
  for (const char* transport : transports_that_report_deaths()) {
    check_survivors_are(survivors, ranks, worker, transport);
  }
}

/// A barrier that is sure to succeed, though a rank dies straight after it.
void line_up(Communicator& comm, std::atomic<int>& arrived) {
  comm.wait(rm::barrier(comm));
  ++arrived;
  block_until([&] { return arrived % comm.size() == 0; });
}

void die_if(bool is_victim) {
  if (is_victim) {
    std::raise(SIGKILL);
  }
}

}  // namespace

TEST_CASE("the survivors of rank 0 split, run a farm, and shrink again" * doctest::test_suite("deaths")) {
  const SharedPage<std::atomic<int>> arrived;
  check_survivors_are({1, 2, 4}, 5, [&](Communicator& world) {
    line_up(world, *arrived);
    die_if(world.rank() == 0);
    expect(!world.wait(rm::agree(world, true)), "a member was lost before it took part");
    expect_equal(world.lost_ranks(), {0});

    Communicator comm = world.wait(rm::shrink(world));
    expect_equal(world_ranks_of(comm), {1, 2, 3, 4});
    Communicator half = comm.wait(comm.split(comm.rank() % 2));
    expect_equal(world_ranks_of(half), comm.rank() % 2 == 0 ? Ranks{1, 3} : Ranks{2, 4});
    rm::TaskManager farm(comm);
    const Ranks tasks{1, 2, 3};
    expect_equal(comm.wait(farm.map([](int task) { return 2 * task; }, tasks)), {2, 4, 6});

    expect(comm.wait(rm::agree(comm, true)), "a member that throws after it has returned has still taken part");
    if (world.rank() == 3) {
      throw std::runtime_error("rank 3 gives up");
    }
    return shrink_until_whole(comm);
  });
}

TEST_CASE("one rank can outlive all others" * doctest::test_suite("deaths")) {
  const SharedPage<std::atomic<int>> arrived;
  check_survivors_are({3}, 4, [&](Communicator& world) {
    line_up(world, *arrived);
    die_if(world.rank() < 3);
    return shrink_until_whole(world);
  });
}

TEST_CASE("ranks may die in a shrink, its root among them, and just after it" * doctest::test_suite("deaths")) {
  for (const int polls : {0, 3, 30}) {
    const SharedPage<std::atomic<int>> arrived;
    check_survivors_are({3, 4, 5, 6, 7, 8, 9, 10}, most_ranks, [&](Communicator& world) {
      line_up(world, *arrived);
      if (world.rank() < 3) {
        rm::Request<Communicator> shrinking = world.start(rm::shrink(world));
        for (int poll = 0; poll < polls * (1 + world.rank()); ++poll) {
          world.wait(world.progress());
        }
        if (world.rank() == 2) {
          world.wait(shrinking.wait());
        }
        die_if(true);
      }
      return shrink_until_whole(world);
    });
  }
}

TEST_CASE("a subgroup recovers by itself" * doctest::test_suite("deaths")) {
  const SharedPage<std::atomic<int>> arrived;
  check_survivors_are({2, 0}, 4, [&](Communicator& world) {
    Communicator group = world.wait(world.split(world.rank() == 1 ? 1 : 0, -world.rank()));
    line_up(world, *arrived);
    die_if(world.rank() == 3);
    return world.rank() == 1 ? Ranks() : shrink_until_whole(group);
  });
}

TEST_CASE("a stopped rank is left out, and fails when it returns, however full its links were") {
  for (const char* transport : {"shm", "tcp"}) {
    for (const int flood : {0, 2000}) {
      const SharedPage<std::atomic<int>> arrived;
      const SharedPage<std::array<std::atomic<pid_t>, 3>> processes;
      const SharedPage<std::atomic<bool>> was_refused;
      const auto worker = [&](Communicator& world) {
        (*processes)[at(world.rank())] = ::getpid();
        line_up(world, *arrived);
        if (world.rank() == 0) {
          // To the others, a rank that waits outside the library is as good as stopped.
          block_until([&] { return ::kill((*processes)[1], 0) != 0 && ::kill((*processes)[2], 0) != 0; });
          expect_error([&] { world.wait(rm::shrink(world)); }, Errc::closed, "go on without");
          *was_refused = true;
          return Ranks();
        }
        for (int count = 0; count < flood; ++count) {
          (void)world.start(world.send(0, count));
        }
        world.set_timeout(500ms);
        Communicator comm = world.wait(rm::shrink(world));
        comm.set_timeout(1h);
        expect_equal(world.lost_ranks(), {0});
        return world_ranks_of(comm);
      };
      check_survivors_are({1, 2}, 3, worker, transport);
      CHECK(*was_refused);
    }
  }
}

TEST_CASE("a rank that is outnumbered by silent ones does not go on") {
  const SharedPage<std::atomic<bool>> has_given_up;
  const auto worker = [&](Communicator& world) {
    world.wait(rm::barrier(world));
    if (world.rank() == 1) {
      world.set_timeout(50ms);
      expect_error([&] { world.wait(rm::shrink(world)); }, Errc::closed, "cannot reach rank 0, which may go on");
      *has_given_up = true;
      return Ranks();
    }
    block_until([&] { return has_given_up->load(); });
    return shrink_until_whole(world);
  };
  check_survivors_are({0}, 2, worker, "shm");
}

TEST_CASE("an agreement that a member never joins is a deadlock, and a farm's task cannot have one") {
  rm::run_on_local_network(2, [](Communicator& comm) {
    shorten_long_waits(comm, 30ms);
    rm::TaskManager farm(comm);
    const auto task = [](int /*number*/, Communicator& group) -> asio::awaitable<bool> {
      co_await expect_error(rm::shrink(group), Errc::invalid_argument, "shrink: the communicator is a farm task's");
      co_return true;
    };
    const Ranks tasks{1};
    expect_equal(comm.wait(farm.map(task, tasks)), {true});
    Steps waiting = comm.rank() == 0 ? without_result(rm::agree(comm, true)) : without_result(comm.recv<int>(0));
    comm.wait(expect_error(std::move(waiting), Errc::deadlock, "rank 0 waits for rank 1 in agree at losses.cpp:"));
  });
}
