// Checkpoint: where copies go, what comes back after deaths, and what ranks that disagree are told.
#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <stdexcept>
#include <vector>

#include "support/job.hpp"

namespace checkpoints {

/// Words that can be told to fail as they are encoded.
struct Block {
  enum class Fault { none, throws, kills };

  bool operator==(const Block&) const = default;

  Words words;
  Fault fault = Fault::none;
};

}  // namespace checkpoints

template <>
struct rankmesh::Serializer<checkpoints::Block> {
  using Block = checkpoints::Block;
  static constexpr std::string_view name = "Block";

  static Words save(const Block& block) {
    if (block.fault == Block::Fault::throws) {
      throw std::runtime_error("no room");
    }
    if (block.fault == Block::Fault::kills) {
      std::raise(SIGKILL);
    }
    return block.words;
  }
  static Block load(Words words) { return {std::move(words)}; }
};

namespace checkpoints {
namespace {

using Store = rm::Checkpoint<Block>;
using Blocks = Store::Blocks;
using Keys = std::vector<std::uint64_t>;

constexpr std::uint64_t blocks_each = 3;

/// One of a rank's blocks is empty, one is short, and one is too long to be sent on credit.
Block block_of(std::uint64_t key, std::uint64_t version) {
  const std::array<std::size_t, blocks_each> sizes{0, 5, words_in(200 * kibibyte)};
  return {sample_words(sizes.at(key % blocks_each), static_cast<int>(100 * version + key))};
}

int own_world_rank(const Communicator& comm) {
  return comm.world_rank(comm.rank());
}

Blocks first_blocks(const Communicator& comm, std::uint64_t version) {
  Blocks blocks;
  for (std::uint64_t index = 0; index < blocks_each; ++index) {
    const std::uint64_t key = blocks_each * at(own_world_rank(comm)) + index;
    blocks[key] = block_of(key, version);
  }
  return blocks;
}

void save(const Communicator& comm, Store& store, std::uint64_t version) {
  comm.wait(store.save(comm, version, first_blocks(comm, version)));
}

/// Checks that each of the blocks of `ranks` ranks comes back once and whole, evenly dealt, and that `kept` stay here.
Blocks restore_and_check(const Communicator& comm, Store& store, std::uint64_t version, int ranks, const Blocks& kept) {
  const auto [restored_version, blocks] = comm.wait(store.restore(comm));
  expect_equal(restored_version, version);
  expect(std::ranges::includes(blocks, kept, {}, &Blocks::value_type::first, &Blocks::value_type::first),
         "a survivor keeps its blocks");
  Keys keys;
  for (const auto& [key, block] : blocks) {
    expect_equal(block, block_of(key, version));
    keys.push_back(key);
  }
  std::set<std::uint64_t> all;
  std::size_t count = 0;
  for (const Keys& theirs : comm.wait(rm::allgather(comm, keys))) {
    expect(theirs.size() <= keys.size() + 1, "the blocks are dealt evenly");
    all.insert(theirs.begin(), theirs.end());
    count += theirs.size();
  }
  expect_equal(count, blocks_each * at(ranks));
  expect_equal(all.size(), count);
  return blocks;
}

/// Kills these world ranks, once every rank has got here. The others go on when they all know.
void kill_ranks(const Communicator& comm, const std::set<int>& victims) {
  comm.wait(rm::agree(comm, true));
  if (victims.contains(own_world_rank(comm))) {
    std::raise(SIGKILL);
  }
}

Communicator without(const Communicator& comm, const std::set<int>& victims) {
  kill_ranks(comm, victims);
  return comm.wait(rm::shrink(comm));
}

/// On each transport, `survivors` ranks must get to the end of `worker`.
void run_with_survivors(int ranks, int survivors, const PlainWorker& worker) {
  for (const char* transport : transports_that_report_deaths()) {
    CAPTURE(transport);
    const auto to_the_end = [&](Communicator& comm) { return worker(comm), 1; };
    const std::vector<int> ends =
        rm::run_on_local_network(ranks, to_the_end, {.transport = transport, .min_ranks = survivors});
    CHECK(std::ranges::count(ends, 1) == survivors);
  }
}

/// How many copies each rank keeps for others, after checking that each block is on as many hosts as it can be.
std::vector<int> loads_of(const std::vector<int>& hosts, int copies) {
  const std::size_t host_count = std::set(hosts.begin(), hosts.end()).size();
  std::vector<int> loads(hosts.size(), -1);
  for (int owner = 0; owner < std::ssize(hosts); ++owner) {
    const std::vector<int> holders = rm::detail::choose_holders(hosts, owner, copies);
    std::set<int> places;
    for (const int holder : holders) {
      places.insert(hosts[at(holder)]);
      ++loads[at(holder)];
    }
    CHECK(holders.front() == owner);
    CHECK(std::set(holders.begin(), holders.end()).size() == std::min(at(copies), hosts.size()));
    CHECK(places.size() == std::min(at(copies), host_count));
  }
  return loads;
}

Steps use_in_a_subgroup(Communicator& world) {
  Communicator half = co_await world.split(world.rank() % 2, -world.rank());
  const int next = (half.rank() + 1) % half.size();
  const int previous = (half.rank() + half.size() - 1) % half.size();
  co_await half.send(next, 7);

  Store store{{.copies = 5}};
  expect(store.empty(), "nothing is saved");
  co_await expect_error(store.restore(half), Errc::invalid_argument,
                        "Checkpoint::restore: no save has completed yet (at checkpoint.cpp");
  co_await store.save(half, 9, first_blocks(half, 9));
  expect(!store.empty(), "something is saved");

  Blocks blocks = first_blocks(half, 4);
  rm::Request<void> saving = half.start(store.save(half, 4, blocks));
  blocks.clear();
  const int count = co_await rm::allreduce(half, 1, rm::sum);
  expect_equal(count, half.size());
  co_await saving.wait();

  rm::Request<Store::Restored> restoring = half.start(store.restore(half));
  const auto [version, restored] = co_await restoring.wait();
  expect_equal(version, 4U);
  expect_equal(restored, first_blocks(half, 4));
  const int message = co_await half.recv<int>(previous);
  expect_equal(message, 7);

  co_await expect_error(store.restore(world), Errc::mismatch, "has no part in the version 4");
}

}  // namespace

TEST_CASE("a checkpoint's copies go to different hosts, and are spread evenly where the hosts allow") {
  const std::vector<std::vector<int>> even{{0}, {0, 0, 0, 0, 0}, {0, 0, 0, 3, 3, 3}, {0, 1, 0, 1}, {0, 1, 2, 0, 1, 2}};
  for (const std::vector<int>& hosts : even) {
    for (int copies = 1; copies <= 7; ++copies) {
      const int others = std::min(copies, static_cast<int>(hosts.size())) - 1;
      CHECK(loads_of(hosts, copies) == std::vector(hosts.size(), others));
    }
  }
  CHECK(loads_of({0, 0, 0, 3, 3, 5, 5}, 2) == std::vector(7, 1));
  CHECK(loads_of({0, 0, 0, 0, 0, 0, 6, 6}, 2) == std::vector{0, 0, 0, 0, 1, 1, 3, 3});
  loads_of({0, 0, 0, 0, 4, 5, 5}, 3);
}

TEST_CASE("a checkpoint outlives a whole host") {
  run_with_survivors(6, 3, [](Communicator& world) {
    rm::detail::Group& group = *rm::detail::Access::group(world);
    auto placement = std::make_shared<rm::detail::Placement>(*group.placement);
    placement->hosts = {0, 0, 0, 3, 3, 3};
    group.placement = placement;
    Store store;
    save(world, store, 1);
    restore_and_check(without(world, {0, 1, 2}), store, 1, 6, first_blocks(world, 1));
  });
}

TEST_CASE("a checkpoint can be awaited and started in a subgroup, beside messages and collectives") {
  run_with_survivors(5, 5, [](Communicator& world) { world.wait(use_in_a_subgroup(world)); });
}

TEST_CASE("a restore replaces the lost copies, so one rank after another may die without a save between") {
  run_with_survivors(5, 1, [](Communicator& world) {
    Store store{{.copies = 2}};
    save(world, store, 1);
    save(world, store, 2);
    Blocks blocks = first_blocks(world, 2);
    Communicator comm = world;
    for (const int victim : {0, 1, 4, 2}) {
      comm = without(comm, {victim});
      blocks = restore_and_check(comm, store, 2, 5, blocks);
    }
  });
}

TEST_CASE("a death during a save leaves the version before, and a restore that a death interrupts can be repeated") {
  run_with_survivors(5, 3, [](Communicator& world) {
    // A rank may hear first from a faster one, whose shrink revokes.
    const auto expect_loss = [](const auto& action, int victim) {
      bool has_failed = false;
      try {
        action();
      } catch (const rm::Error& error) {
        has_failed = error.code() == Errc::revoked || (error.code() == Errc::peer_lost && error.peer() == victim);
      }
      expect(has_failed, "the death ends the call");
    };
    Store store{{.copies = 3}};
    save(world, store, 1);
    Blocks blocks = first_blocks(world, 2);
    blocks.rbegin()->second.fault = world.rank() == 2 ? Block::Fault::kills : Block::Fault::none;
    expect_loss([&] { world.wait(store.save(world, 2, blocks)); }, 2);

    const Communicator four = world.wait(rm::shrink(world));
    kill_ranks(four, {3});
    expect_loss([&] { four.wait(store.restore(four)); }, 3);
    restore_and_check(four.wait(rm::shrink(four)), store, 1, 5, first_blocks(world, 1));
  });
}

TEST_CASE("every survivor is told which blocks have no copy left") {
  run_with_survivors(5, 3, [](Communicator& world) {
    Store once{{.copies = 1}};
    Store twice{{.copies = 2}};
    save(world, once, 7);
    save(world, twice, 8);
    restore_and_check(world, once, 7, 5, first_blocks(world, 7));
    const Communicator comm = without(world, {1, 2});
    expect_error([&] { comm.wait(once.restore(comm)); }, Errc::data_lost,
                 "every copy of blocks 3, 4, 5, 6, 7, 8 of version 7 was lost with ranks 1, 2", 1);
    expect_error([&] { comm.wait(twice.restore(comm)); }, Errc::data_lost,
                 "every copy of blocks 3, 4, 5 of version 8 was lost with ranks 1, 2", 1);
    save(comm, twice, 9);
    restore_and_check(comm, twice, 9, 3, first_blocks(world, 9));
  });
}

TEST_CASE("a save on which the ranks disagree fails on all, and leaves the communicator and the last version") {
  run_with_survivors(3, 3, [](Communicator& comm) {
    const bool is_odd_one = comm.rank() == 2;
    Store store;
    save(comm, store, 1);
    expect_error([&] { save(comm, store, is_odd_one ? 3 : 2); }, Errc::mismatch,
                 "Checkpoint::save: rank 0 saves version 2, but rank 2 saves version 3", 2);
    Blocks blocks = first_blocks(comm, 2);
    blocks[is_odd_one ? 4 : blocks.begin()->first];
    expect_error([&] { comm.wait(store.save(comm, 2, blocks)); }, Errc::mismatch, "ranks 1 and 2 both save block 4");
    Store other{{.copies = is_odd_one ? 3 : 2}};
    expect_error([&] { save(comm, other, 1); }, Errc::mismatch, "rank 0 has copies = 2, but rank 2 has copies = 3");
    expect(other.empty(), "a save that fails leaves nothing");
    restore_and_check(comm, store, 1, 3, first_blocks(comm, 1));
  });
  expect_error([] { const Store none{{.copies = 0}}; }, Errc::invalid_argument, "copies is 0");
}

TEST_CASE("a rank that throws in a save, or drops it, leaves no other waiting") {
  run_with_survivors(3, 3, [](Communicator& whole_job) {
    const Communicator world = whole_job.wait(whole_job.split(0));
    Store store;
    save(world, store, 1);
    Blocks blocks = first_blocks(world, 2);
    if (world.rank() == 1) {
      blocks.begin()->second.fault = Block::Fault::throws;
      std::string text;
      try {
        world.wait(store.save(world, 2, blocks));
      } catch (const std::runtime_error& error) {
        text = error.what();
      }
      expect_equal(text, "no room");
    } else {
      expect_error([&] { world.wait(store.save(world, 2, blocks)); }, Errc::cancelled,
                   "rank 1 threw in Checkpoint::save: no room", 1);
    }

    // A shrink revokes, and would give a slower rank that error instead.
    whole_job.wait(rm::barrier(whole_job));
    const Communicator comm = world.wait(rm::shrink(world));
    if (comm.rank() == 1) {
      {
        const rm::Request<void> dropped = comm.start(store.save(comm, 3, first_blocks(comm, 3)));
        expect_error([&] { save(comm, store, 4); }, Errc::invalid_argument, "another save or restore is under way");
      }
    }
    whole_job.wait(rm::barrier(whole_job));
    if (comm.rank() != 1) {
      expect_error([&] { save(comm, store, 3); }, Errc::cancelled, "rank 1 cancelled its", 1);
    }
    whole_job.wait(rm::barrier(whole_job));
    expect(comm.wait(rm::agree(comm, true)), "the next agree is not taken for the save's vote");
    restore_and_check(comm.wait(rm::shrink(comm)), store, 1, 3, first_blocks(world, 1));
  });
}

TEST_CASE("a rank that has not heard the verdict on a save adopts it when another has") {
  using rm::detail::Stamps;
  rm::detail::Versions versions(0, 1);
  versions.complete_draft({{.version = 5, .last_serial = 0, .copies = 1, .holders = {0}, .keys = {}}});
  const Stamps mine = versions.stamps();
  const std::vector<int> members{0, 1};
  expect_error([&] { versions.catch_up(std::vector{mine, mine}, members); }, Errc::invalid_argument, "no save");
  versions.catch_up(std::vector{mine, Stamps{mine.draft, {}}}, members);
  CHECK(versions.current().stamp.version == 5);
}

}  // namespace checkpoints
