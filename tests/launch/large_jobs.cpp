// Jobs in which a rank deals with only a few of the others: long collectives among many, and a host of many ranks.
#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include <rankmesh/transport/detail/socket/handshake.hpp>

#include "support/job.hpp"
#include "support/long_waits.hpp"
#include "support/shared_page.hpp"

namespace {

/// Stands for x -> factor * x + offset. Putting one after another does not commute.
struct Affine {
  bool operator==(const Affine&) const = default;

  std::uint32_t factor;
  std::uint32_t offset;
};

using Affines = std::vector<Affine>;

Affine compose(const Affine& first, const Affine& second) {
  return {first.factor * second.factor, first.offset * second.factor + second.offset};
}

Affines affines_of(int rank, std::size_t count) {
  Affines maps(count);
  for (auto seed = static_cast<std::uint32_t>(rank); Affine & map : maps) {
    map = {2 * seed + 3, seed};
    seed += 1000;
  }
  return maps;
}

void reduce_in_rank_order(const Communicator& comm, std::size_t count) {
  Affines expected = affines_of(0, count);
  for (int rank = 1; rank < comm.size(); ++rank) {
    std::ranges::transform(expected, affines_of(rank, count), expected.begin(), compose);
  }
  const auto op = rm::elementwise(compose);
  Affines mine = affines_of(comm.rank(), count);
  for (const int root : {0, 1, comm.size() - 1}) {
    expect(comm.wait(rm::reduce(comm, mine, op, root)).value_or(expected) == expected, "the root has the result");
  }
  expect(comm.wait(rm::allreduce(comm, mine, op)) == expected, "all have the result");
  comm.wait(rm::allreduce_into(comm, mine, mine, op));
  expect(mine == expected, "all have the result in place");
}

void average_halves(const Communicator& comm, std::size_t count) {
  const auto halves_from = [count](double first) {
    std::vector<rm::Half> values;
    while (values.size() < count) {
      values.emplace_back(first + static_cast<double>(values.size() % 101));
    }
    return values;
  };
  const std::vector<rm::Half> mine = halves_from(comm.rank());
  const std::vector<rm::Half> expected = halves_from((comm.size() - 1) / 2.0);
  expect(comm.wait(rm::allreduce(comm, mine, rm::mean)) == expected, "all have the mean");
  expect(comm.wait(rm::reduce(comm, mine, rm::mean, 2)).value_or(expected) == expected, "the root has the mean");
}

void share_long_values(const Communicator& comm) {
  const auto part_of = [](int rank) { return sample_words(rank % 3 == 1 ? at(rank) : 1200 + at(rank), rank); };
  const std::vector<Words> parts = comm.wait(rm::allgather(comm, part_of(comm.rank())));
  const Words equal_part = sample_words(1500, comm.rank());
  Words joined(equal_part.size() * at(comm.size()));
  comm.wait(rm::allgather_into(comm, equal_part, joined));
  for (int rank = 0; rank < comm.size(); ++rank) {
    expect_equal(parts[at(rank)], part_of(rank));
    expect(std::ranges::equal(std::span(joined).subspan(1500 * at(rank), 1500), sample_words(1500, rank)),
           "each part is in its place");
  }
  for (const int root : {0, comm.size() - 2}) {
    Words value = comm.rank() == root ? sample_words(50'001, root) : Words();
    comm.wait(rm::broadcast(comm, value, root));
    expect_equal(value, sample_words(50'001, root));
  }
}

void use_long_collectives(const Communicator& comm) {
  reduce_in_rank_order(comm, 4999);
  average_halves(comm, 20'001);
  share_long_values(comm);
}

int count_links(const Communicator& comm) {
  const auto& links = rm::detail::Engine::of(*rm::detail::Access::group(comm)->mesh).protocol().links();
  const auto is_made = [&](int peer) { return peer != comm.rank() && links.find(peer) != nullptr; };
  return static_cast<int>(std::ranges::count_if(std::views::iota(0, comm.size()), is_made));
}

/// The same ranks, which take themselves to have a core each, and to be on hosts of `per_host`.
Communicator spread_over_hosts(Communicator& world, int per_host) {
  rm::detail::Group& group = *rm::detail::Access::group(world);
  auto placement = std::make_shared<rm::detail::Placement>(*group.placement);
  placement->crowded = false;
  for (int rank = 0; int& host : placement->host_groups) {
    host = rank++ / per_host * per_host;
  }
  group.placement = placement;
  return world.wait(world.split(0));
}

void line_up(const Communicator& comm, std::atomic<int>& arrived) {
  ++arrived;
  block_until([&] { return arrived == comm.size(); });
}

}  // namespace

TEST_CASE("long collectives among many ranks are right, and make few links") {
  constexpr int ranks = 32;
  const SharedPage<std::atomic<int>> counted;
  CHECK_NOTHROW(rm::run_on_local_network(
      ranks,
      [&](Communicator& world) {
        shorten_long_waits(world, 1h);  // since a search for a deadlock makes links too
        use_long_collectives(spread_over_hosts(world, 1));
        expect(count_links(world) <= 20, concat("a rank has few links, not ", count_links(world)));
        line_up(world, *counted);
      },
      {.transport = "tcp"}));
}

TEST_CASE("so they are where the ranks are no power of two, share cores, or are on many hosts") {
  const auto worker = [](Communicator& world) {
    use_long_collectives(world.wait(world.split(world.rank() < 19 ? 0 : 1)));
    use_long_collectives(spread_over_hosts(world, 2));
  };
  CHECK_NOTHROW(rm::run_on_local_network(37, worker, {.transport = "tcp"}));
}

TEST_CASE("an array of several rounds is reduced among many ranks") {
  const auto worker = [](Communicator& comm) {
    Words words(words_in(4 * mebibyte) + 3, 1);
    comm.wait(rm::allreduce_into(comm, words, words, rm::sum));
    expect(words == Words(words.size(), 17), "the sum is right");
  };
  CHECK_NOTHROW(rm::run_on_local_network(17, worker, {.transport = "tcp"}));
}

TEST_CASE("on a host of many ranks, each wakes and hears of those that it has never talked to") {
  constexpr int ranks = 70;
  constexpr int dying = 45;
  constexpr int finishing = 69;
  const SharedPage<std::atomic<int>> arrived;
  const SharedPage<std::atomic<int>> stage;
  const auto worker = [&](Communicator& comm) {
    line_up(comm, *arrived);
    if (comm.rank() == 0) {
      expect_equal(comm.wait(comm.recv<int>(ranks - 3)), 7);
      ++*stage;
      expect_error([&] { comm.wait(comm.recv<int>(finishing)); }, Errc::peer_lost, "rank 69 has finished", finishing);
      ++*stage;
      expect_error([&] { comm.wait(comm.recv<int>(dying)); }, Errc::peer_lost, "rank 45 died", dying);
      ++*stage;
    } else if (comm.rank() == ranks - 3) {
      std::this_thread::sleep_for(100ms);
      comm.wait(comm.send(0, 7));
    }
    // All the ranks that are connected to the dying one stay outside the library.
    block_until([&] { return *stage >= (comm.rank() == finishing ? 1 : comm.rank() == dying ? 2 : 3); });
    if (comm.rank() == dying) {
      std::raise(SIGKILL);
    }
    return 1;
  };
  const std::vector<int> ends = rm::run_on_local_network(ranks, worker, {.transport = "shm", .min_ranks = ranks - 1});
  CHECK(std::ranges::count(ends, 1) == ranks - 1);
}

TEST_CASE("a host of more ranks than a window holds runs its collectives by messages, and recovers") {
  constexpr int ranks = 131;
  const auto worker = [](Communicator& world) {
    world.wait(rm::agree(world, true));
    if (world.rank() == 64) {
      std::raise(SIGKILL);
    }
    const Communicator comm = world.wait(rm::shrink(world));
    const Words words(10'000, 1);
    expect(comm.wait(rm::allreduce(comm, words, rm::sum)) == Words(words.size(), ranks - 1), "the sum is right");
    return 1;
  };
  const std::vector<int> ends = rm::run_on_local_network(ranks, worker, {.transport = "shm", .min_ranks = ranks - 1});
  CHECK(std::ranges::count(ends, 1) == ranks - 1);
}

TEST_CASE("a rank's socket wakes more sleepers than its buffer holds") {
  namespace detail = rm::detail;
  const auto open = [] {
    return detail::Descriptor(::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0), "open a socket");
  };
  const detail::Descriptor waker = open();
  detail::set_socket_option(waker, SOL_SOCKET, SO_SNDBUF, 1);
  std::vector<detail::Descriptor> sleepers;
  while (sleepers.size() < 50) {
    const detail::RankSocket name(detail::random_secret()[0]);
    REQUIRE(::bind(sleepers.emplace_back(open()).get(), name.address(), name.size()) == 0);
    name.wake(waker.get());
    CHECK(detail::poll_until(sleepers.back().get(), POLLIN, detail::Clock::now()));
  }
}
