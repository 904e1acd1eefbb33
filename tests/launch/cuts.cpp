// What becomes of links and jobs when the path between two hosts is cut. It runs under the script two_hosts.
#include <doctest/doctest.h>

#include <cstddef>
#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "launch/link_endings.hpp"
#include "launch/partitions.hpp"

namespace {

struct Story {
  const char* name;
  std::function<void(const CuttableLink&)> play;
};

const std::vector<Story> stories{
    {"a peer dies", peer_dies},
    {"a peer dies while this rank computes", peer_dies_while_this_rank_computes},
    {"a peer gives up unseen", [](const CuttableLink& wire) { peer_gives_up_unseen(wire, "5s"); }},
    {"a less patient peer gives up", [](const CuttableLink& wire) { peer_gives_up_unseen(wire, "10min"); }},
    {"a peer gives up on a rank without keepalive", [](const CuttableLink& wire) { peer_gives_up_unseen(wire, "0"); }},
    {"a peer gives up after healing", [](const CuttableLink& wire) { peer_gives_up_after_healing(wire, true); }},
    {"a peer gives up after healing, unseen",
     [](const CuttableLink& wire) { peer_gives_up_after_healing(wire, false); }},
    {"the larger side goes on", [](const CuttableLink& wire) { one_side_goes_on(wire, {0, 1, 1}, 1); }},
    {"of equal sides, that with the lowest rank goes on",
     [](const CuttableLink& wire) { one_side_goes_on(wire, {1, 0, 0, 1}, 1); }},
    {"a side that was left out fails when the path heals", left_out_side_fails_on_healing},
    {"one rank outlives a whole host of killed ones", one_rank_outlives_a_host},
};

}  // namespace

// A link takes five seconds to time out, so all stories are played at once, each on a wire of its own.
TEST_CASE("a cut is never taken for a death, and never makes two jobs of one" * doctest::test_suite("cuts")) {
  const auto play = [](Communicator& comm) -> std::string {
    try {
      stories[static_cast<std::size_t>(comm.rank())].play(CuttableLink(comm.rank() + 1));
      return "";
    } catch (const std::exception& error) {
      return error.what();
    }
  };
  const std::vector<std::string> failures = rm::run_on_local_network(static_cast<int>(stories.size()), play);
  for (std::size_t index = 0; index < stories.size(); ++index) {
    CHECK_MESSAGE(failures[index] == "", std::string(stories[index].name));
  }
}
