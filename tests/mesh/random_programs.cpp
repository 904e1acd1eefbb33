// Runs random programs over an unruly transport, and checks every result against the model.
#include <doctest/doctest.h>

#include <future>
#include <map>

#include "mesh/random_program.hpp"
#include "support/job.hpp"
#include "support/seeds.hpp"
#include "support/unruly_transport.hpp"

namespace {

using Groups = std::map<std::size_t, Communicator>;

asio::awaitable<Values> exchange_messages(const Step& step, Communicator& comm) {
  std::vector<rm::Request<void>> sends;
  for (std::size_t part = 0; comm.rank() == step.root && part < step.tags.size(); ++part) {
    sends.push_back(
        comm.start(comm.send(step.other, step.input(step.root, static_cast<int>(part), true), step.tags[part])));
  }
  Values values;
  for (std::size_t part = 0; comm.rank() == step.other && part < step.tags.size(); ++part) {
    values.push_back(co_await comm.recv<Words>(step.root, step.receive_order[part]));
  }
  for (rm::Request<void>& send : sends) {
    co_await send.wait();
  }
  co_return values;
}

asio::awaitable<Values> fan_in(const Step& step, Communicator& comm) {
  const rm::Tag tag = 100 + step.number;
  co_await comm.send(step.root, step.input(comm.rank(), 0, true), tag);
  Values values(comm.rank() == step.root ? at(comm.size()) : 0);
  for (std::size_t count = 0; count < values.size(); ++count) {
    rm::Received<Words> received = co_await comm.recv_any<Words>(tag);
    values.at(at(received.source)) = std::move(received.value);
  }
  co_return values;
}

asio::awaitable<Values> split(const Step& step, Communicator& comm, Groups& groups) {
  const int color = step.colors[at(comm.rank())];
  const Communicator made = co_await comm.split(color, step.keys[at(comm.rank())]);
  groups.emplace(step.first_new_group + at(color), made);
  Values members(1);
  for (int rank = 0; rank < made.size(); ++rank) {
    members[0].push_back(static_cast<std::uint32_t>(made.world_rank(rank)));
  }
  co_return members;
}

asio::awaitable<Values> broadcast(const Step& step, Communicator& comm) {
  Values values(1, step.input(comm.rank(), 0, true));
  co_await rm::broadcast(comm, values[0], step.root);
  co_return values;
}

asio::awaitable<Values> compose(const Step& step, Communicator& comm) {
  const Words words = step.input(comm.rank(), 0, false);
  std::vector<Map> maps(words.size());
  std::ranges::transform(words, maps.begin(), [](std::uint32_t word) { return Map{word}; });
  const bool is_rooted = step.action == Action::of<"compose_at_root">;
  Steps composing = is_rooted ? rm::reduce_into(comm, maps, maps, rm::prod, step.root)
                              : rm::allreduce_into(comm, maps, maps, rm::prod);
  co_await std::move(composing);
  Values values(is_rooted && comm.rank() != step.root ? 0 : 1, words);
  for (Words& value : values) {
    std::ranges::transform(maps, value.begin(), &Map::word);
  }
  co_return values;
}

/// Gives an operation's result as a list, which is empty on a rank that gets none.
template <class T>
asio::awaitable<Values> listed(asio::awaitable<T> operation) {
  if constexpr (std::is_void_v<T>) {
    co_await std::move(operation);
    co_return Values();
  } else {
    T result = co_await std::move(operation);
    if constexpr (std::same_as<T, Words>) {
      co_return Values(1, result);
    } else if constexpr (std::same_as<T, std::optional<Words>>) {
      co_return Values(result ? 1 : 0, result.value_or(Words()));
    } else {
      co_return std::move(result).value_or(Values());
    }
  }
}

asio::awaitable<Values> perform(const Step& step, Groups& groups) {
  Communicator& comm = groups.at(step.group);
  const int rank = comm.rank();
  switch (step.action) {
    case Action::of<"messages">:
      return exchange_messages(step, comm);
    case Action::of<"fan_in">:
      return fan_in(step, comm);
    case Action::of<"shift">:
      return listed(comm.sendrecv<Words>((rank + step.other) % step.size(), step.input(rank, 0, true),
                                         (rank + step.size() - step.other) % step.size()));
    case Action::of<"split">:
      return split(step, comm, groups);
    case Action::of<"broadcast">:
      return broadcast(step, comm);
    case Action::of<"allreduce">:
      return listed(rm::allreduce(comm, step.input(rank, 0, false), rm::sum));
    case Action::of<"join">:
      return listed(rm::allreduce(comm, step.input(rank, 0, true), joined));
    case Action::of<"reduce">:
      return listed(rm::reduce(comm, step.input(rank, 0, false), rm::sum, step.root));
    case Action::of<"compose">:
    case Action::of<"compose_at_root">:
      return compose(step, comm);
    case Action::of<"scan">:
      return listed(rm::scan(comm, step.input(rank, 0, false), rm::sum));
    case Action::of<"gather">:
      return listed(rm::gather(comm, step.input(rank, 0, true), step.root));
    case Action::of<"allgather">:
      return rm::allgather(comm, step.input(rank, 0, true));
    case Action::of<"scatter">:
      return listed(rm::scatter(comm, step.inputs(rank, true), step.root));
    case Action::of<"alltoall">:
      return rm::alltoall(comm, step.inputs(rank, true));
    case Action::of<"reduce_scatter">:
      return listed(rm::reduce_scatter(comm, step.inputs(rank, false), rm::sum));
    default:
      return listed(rm::barrier(comm));
  }
}

Steps follow(const RandomProgram& program, Communicator& world) {
  Groups groups;
  groups.emplace(0, world);
  for (const Step& step : program.steps) {
    if (groups.contains(step.group)) {
      const Values values = co_await perform(step, groups);
      expect(values == expected_of(program, step, groups.at(step.group).rank()),
             concat("step ", step.number, ", ", step.action.name(), ", agrees with the model on rank ", world.rank()));
    }
  }
}

enum class Mishap { none, cut, exception };

constexpr rm::Tag last_tag = 99;

/// The thrower waits for the others' programs to end, sends each of them `count` messages, and throws.
Steps follow_and_throw(const RandomProgram& program, Communicator& world, int thrower, int count) {
  co_await follow(program, world);
  const auto words_of = [](int index) { return sample_words(at(index * 37 % 900), index); };
  if (world.rank() != thrower) {
    co_await world.send(thrower, true, last_tag);
    for (int index = 0; index < count; ++index) {
      expect_equal(co_await world.recv<Words>(thrower, last_tag), words_of(index));
    }
    co_await expect_error(world.recv<Words>(thrower, last_tag), Errc::peer_lost, "failed: as planned", thrower);
    co_return;
  }
  for (int others = 1; others < world.size(); ++others) {
    co_await world.recv_any<bool>(last_tag);
  }
  for (int sent = 0; sent < count * world.size(); ++sent) {
    co_await world.send(sent % world.size(), words_of(sent / world.size()), last_tag);
  }
  throw rm::Error(Errc::peer_lost, "as planned");
}

/// Gives how many ranks ended with `peer_lost`, and throws for any other failure. A hang is a timeout.
int run_program(std::uint32_t seed, Mishap mishap) {
  RandomProgram program(seed);
  const UnrulyNetwork::Cut cut{program.below(program.ranks), program.below(program.ranks),
                               1 + at(program.below(1 << (6 + program.below(10))))};
  const rm::MeshOptions options{.timeout = 40s, .buffer_bytes = at(program.below(3)) * 100 * kibibyte};
  UnrulyNetwork network(program.ranks, mishap == Mishap::cut ? std::optional(cut) : std::nullopt, program.hosts);
  const int last_messages = program.below(60);
  const auto worker = [&](Communicator& world) {
    return mishap == Mishap::exception ? follow_and_throw(program, world, cut.from, last_messages)
                                       : follow(program, world);
  };
  std::vector<std::future<void>> ranks;
  ranks.reserve(at(program.ranks));
  for (int rank = 0; rank < program.ranks; ++rank) {
    ranks.push_back(std::async(std::launch::async, [&, rank] {
      rm::run(UnrulyTransport(network, rank, 8 * seed + static_cast<std::uint32_t>(rank)), worker, options);
    }));
  }
  int lost = 0;
  for (std::future<void>& rank : ranks) {
    try {
      rank.get();
    } catch (const rm::Error& error) {
      expect(error.code() == Errc::peer_lost, error.what());
      ++lost;
    }
  }
  return lost;
}

}  // namespace

TEST_CASE("random programs agree with the model, however their bytes are delayed and fragmented") {
  for (const std::uint32_t seed : seeds()) {
    INFO("RANKMESH_TEST_SEED=", seed);
    REQUIRE(run_program(seed, Mishap::none) == 0);
  }
}

TEST_CASE("when a link is cut at any byte, each rank gets right results or peer_lost") {
  int lost = 0;
  for (const std::uint32_t seed : seeds()) {
    INFO("RANKMESH_TEST_SEED=", seed);
    REQUIRE_NOTHROW(lost += run_program(seed, Mishap::cut));
  }
  CHECK((lost > 0 || seeds().size() < 20));
}

TEST_CASE("when a rank throws after sending, its messages and its reason arrive") {
  for (const std::uint32_t seed : seeds()) {
    INFO("RANKMESH_TEST_SEED=", seed);
    REQUIRE(run_program(seed, Mishap::exception) == 1);
  }
}
