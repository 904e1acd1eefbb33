// split, and collectives that are outstanding together.
#include <doctest/doctest.h>

#include "support/job.hpp"

TEST_CASE("split groups by color, and orders by key and then by rank") {
  for (const int ranks : rank_counts) {
    run_job(ranks, [](Communicator& world) -> Steps {
      const auto color = [](int rank) { return rank % 3 - 1; };
      const auto key = [](int rank) { return -(rank / 6); };
      std::vector<int> expected;
      for (int rank = 0; rank < world.size(); ++rank) {
        if (color(rank) == color(world.rank())) {
          expected.push_back(rank);
        }
      }
      std::ranges::sort(expected, {}, [&](int rank) { return std::pair(key(rank), rank); });

      const Communicator group = co_await world.split(color(world.rank()), key(world.rank()));
      const std::vector<int> members = co_await rm::allgather(group, world.rank());
      expect_equal(members, expected);
      for (int rank = 0; rank < group.size(); ++rank) {
        expect_equal(group.world_rank(rank), expected[at(rank)]);
      }
      expect_equal(group.world_rank(group.rank()), world.rank());
      if (world.local_size() == world.size()) {
        expect_equal(group.local_rank(), group.rank());
        expect_equal(group.local_size(), group.size());
      }
    });
  }
}

TEST_CASE("a group can be split again, and outlives its parent") {
  run_job(8, [](Communicator& world) -> Steps {
    Communicator group = co_await world.split(world.rank() / 4);
    group = co_await group.split(group.rank() % 2);
    const int first = world.rank() / 4 * 4 + world.rank() % 2;
    const std::vector<int> members = co_await rm::allgather(group, world.rank());
    expect_equal(members, {first, first + 2});
  });
}

TEST_CASE("each group has its own tags, and its own ranks, while errors name world ranks") {
  run_job(2, [](Communicator& world) -> Steps {
    const Communicator reversed = co_await world.split(0, -world.rank());
    const int other = 1 - world.rank();
    co_await world.send(other, 1);
    co_await reversed.send(1 - reversed.rank(), 2);
    co_await expect_error(reversed.recv<float>(1 - reversed.rank()), Errc::mismatch,
                          concat("rank ", world.rank(), ": recv from rank ", other), other);
    const rm::Received<int> received = co_await reversed.recv_any<int>();
    expect_equal(received.source, 1 - reversed.rank());
    expect_equal(received.value, 2);
    expect_equal(co_await world.recv<int>(other), 1);
  });
}

TEST_CASE("dropping or closing a group is local, and what is sent to it holds nobody up") {
  run_job(2,
          [](Communicator& world) -> Steps {
            Communicator group = co_await world.split(0);
            co_await group.close();
            co_await rm::barrier(group);
            if (world.rank() == 0) {
              group = Communicator();
            }
            co_await rm::barrier(world);
            for (int round = 0; round < 20 && world.rank() == 1; ++round) {
              co_await group.send(0, Words(round % 2 == 0 ? 100 : 100'000));
            }
            const Communicator next = co_await world.split(0);
            expect_equal(co_await next.sendrecv<int>(1 - next.rank(), next.rank(), 1 - next.rank()), 1 - next.rank());
          },
          {.buffer_bytes = 0});
}

TEST_CASE("split opens no descriptor") {
  run_job(3, [](Communicator& world) -> Steps {
    const int before = co_await count_descriptors_together(world);
    std::vector<Communicator> groups;
    for (int round = 0; round < 50; ++round) {
      Communicator group = co_await world.split(world.rank() == round % 3 ? 1 : 0);
      co_await rm::barrier(group);
      groups.push_back(std::move(group));
    }
    expect_equal(co_await count_descriptors_together(world), before);
  });
}

TEST_CASE("outstanding collectives match in the order started, whatever the order awaited") {
  run_at_every_size([](Communicator& comm) -> Steps {
    const Words expected = sample_words(40'000, 1);
    Words shared = comm.rank() == 0 ? expected : Words();
    const int last = comm.size() - 1;
    auto total = comm.start(rm::allreduce(comm, comm.rank(), rm::sum));
    auto spread = comm.start(rm::broadcast(comm, shared, 0));
    auto gathered = comm.start(rm::gather(comm, comm.rank(), last));
    auto everyone = comm.start(rm::allgather(comm, comm.rank()));
    co_await rm::barrier(comm);

    const std::vector<int> ranks = co_await everyone.wait();
    expect_equal(ranks.back(), last);
    const std::optional<std::vector<int>> rooted = co_await gathered.wait();
    expect_equal(rooted, comm.rank() == last ? std::optional(ranks) : std::nullopt);
    co_await spread.wait();
    expect_equal(shared, expected);
    expect_equal(co_await total.wait(), last * comm.size() / 2);
  });
}

TEST_CASE("more collectives can be outstanding than a rank remembers") {
  run_on_world_and_group(3, [](Communicator& comm) -> Steps {
    constexpr int count = 150;
    if (comm.rank() == 1) {
      co_await comm.recv<bool>(0);
    }
    std::vector<rm::Request<int>> requests;
    requests.reserve(count);
    for (int index = 0; index < count; ++index) {
      requests.push_back(comm.start(rm::allreduce(comm, index * comm.rank(), rm::sum)));
    }
    if (comm.rank() == 0) {
      co_await comm.send(1, true);
    }
    for (int index = count - 1; index >= 0; --index) {
      expect_equal(co_await requests[at(index)].wait(), index * (0 + 1 + 2));
    }
  });
}

TEST_CASE("ranks may start the collectives of different groups in different orders") {
  run_job(4, [](Communicator& world) -> Steps {
    const Communicator copy = co_await world.split(0);
    const bool world_first = world.rank() % 2 == 0;
    const Communicator& first = world_first ? world : copy;
    const Communicator& second = world_first ? copy : world;
    auto started = world.start(rm::allreduce(first, world_first ? 1 : 10, rm::sum));
    expect_equal(co_await rm::allreduce(second, world_first ? 10 : 1, rm::sum), world_first ? 40 : 4);
    expect_equal(co_await started.wait(), world_first ? 4 : 40);
  });
}

TEST_CASE("collectives never take a user's message, whatever its tag") {
  run_job(2, [](Communicator& comm) -> Steps {
    const int other = 1 - comm.rank();
    for (int tag = 0; tag < 4; ++tag) {
      co_await comm.send(other, 100 + tag, tag);
    }
    for (int tag = 0; tag < 4; ++tag) {
      const std::optional<std::vector<int>> ranks = co_await rm::gather(comm, comm.rank(), tag % 2);
      expect(!ranks || *ranks == std::vector{0, 1}, "the root has the ranks");
      expect_equal(co_await comm.recv<int>(other, tag), 100 + tag);
    }
  });
}

TEST_CASE("collectives work with no buffer at all") {
  run_job(5,
          [](Communicator& comm) -> Steps {
            for (const std::size_t count : {1U, 600U, 20'000U}) {
              const Words mine(count, 1);
              expect_equal(co_await rm::allreduce(comm, mine, rm::sum), Words(count, 5));
              const std::vector<Words> same(5, mine);
              expect_equal(co_await rm::alltoall(comm, same), same);
              expect_equal(co_await rm::scatter(comm, same, 3), mine);
              expect_equal(co_await rm::allgather(comm, mine), same);
            }
          },
          {.buffer_bytes = 0});
}
