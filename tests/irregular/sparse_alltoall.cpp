// sparse_alltoall: who gets what, calls that follow each other, and ranks that disagree.
#include <doctest/doctest.h>

#include <map>

#include "support/job.hpp"
#include "support/long_waits.hpp"

namespace {

using WordsByRank = std::map<int, Words>;
using ReceivedWords = std::vector<rm::Received<Words>>;

/// What `from` has for `to` in a call, if anything. The lengths lie on both sides of what rides along with the hops.
std::optional<Words> part_between(int from, int to, int call) {
  constexpr std::array<std::size_t, 6> lengths{0, 1, 64, 65, 1025, 5000};
  const std::size_t choice = at(from * 7 + to * 3 + call * 5 + from * to) % (2 * lengths.size() + 1);
  if (call == 0 || choice >= lengths.size()) {
    return std::nullopt;
  }
  return sample_words(lengths.at(choice), (from * most_ranks + to) * 100 + call);
}

WordsByRank parts_of(const Communicator& comm, int call) {
  WordsByRank parts;
  for (int to = 0; to < comm.size(); ++to) {
    if (std::optional<Words> part = part_between(comm.rank(), to, call)) {
      parts[to] = std::move(*part);
    }
  }
  return parts;
}

/// Chooses between the two ways of routing, on any machine.
void set_few_cores(const Communicator& comm, bool few) {
  rm::detail::Group& group = *rm::detail::Access::group(comm);
  auto placement = std::make_shared<rm::detail::Placement>(*group.placement);
  placement->crowded = few;
  placement->cores = 1;
  group.placement = placement;
}

void check_received(const Communicator& comm, int call, const ReceivedWords& received) {
  std::size_t count = 0;
  for (int from = 0; from < comm.size(); ++from) {
    if (const std::optional<Words> part = part_between(from, comm.rank(), call)) {
      expect_equal(received.at(count).source, from);
      expect_equal(received.at(count++).value, *part);
    }
  }
  expect_equal(received.size(), count);
}

}  // namespace

TEST_CASE("sparse_alltoall gives each rank what was meant for it, and calls never mix") {
  constexpr int calls = 6;
  for (const int ranks : {1, 2, 3, 4, 7, most_ranks}) {
    run_on_world_and_group(ranks, [](Communicator& comm) -> Steps {
      if (comm.size() > 4) {
        set_few_cores(comm, comm.world_rank(0) == 0);
      }
      for (int call = 0; call < calls; ++call) {
        check_received(comm, call, co_await rm::sparse_alltoall(comm, parts_of(comm, call)));
      }
      std::vector<rm::Request<ReceivedWords>> requests;
      requests.reserve(calls);
      for (int call = 0; call < calls; ++call) {
        requests.push_back(comm.start(rm::sparse_alltoall(comm, parts_of(comm, call))));
      }
      for (int call = calls - 1; call >= 0; --call) {
        check_received(comm, call, co_await requests[at(call)].wait());
      }
    });
  }
}

TEST_CASE("sparse_alltoall moves values beyond any buffer, and leaves the program's messages alone") {
  const auto worker = [](Communicator& comm) {
    const int next = (comm.rank() + 1) % comm.size();
    const int previous = (comm.rank() + comm.size() - 1) % comm.size();
    auto own_message = comm.start(comm.recv_any<int>());
    const std::size_t length = words_in(mebibyte + 4);
    const WordsByRank parts{{next, sample_words(length, comm.rank())}, {rm::no_peer, {}}};
    const ReceivedWords received = comm.wait(rm::sparse_alltoall(comm, parts));
    expect_equal(received.size(), 1U);
    expect_equal(received[0].value, sample_words(length, previous));
    comm.wait(comm.send(next, 7));
    expect_equal(comm.wait(own_message.wait()).value, 7);

    using Names = std::vector<std::string>;
    const std::map<int, Names> for_root{{0, {"rank", std::to_string(comm.rank())}}};
    const std::vector<rm::Received<Names>> names = comm.wait(rm::sparse_alltoall(comm, for_root));
    expect_equal(names.size(), comm.rank() == 0 ? at(comm.size()) : 0);
    for (const auto& [source, value] : names) {
      expect_equal(value, {"rank", std::to_string(source)});
    }
  };
  run_plain_job(3, worker, {.buffer_bytes = 0});
}

TEST_CASE("sparse_alltoall says what is wrong") {
  run_job(3, [](Communicator& world) -> Steps {
    for (const int key : {-1, 3}) {
      const WordsByRank parts{{0, {1}}, {key, {2}}};
      co_await expect_error(
          rm::sparse_alltoall(world, parts), Errc::invalid_argument,
          concat("sparse_alltoall: rank ", key, " is out of range...(at sparse_alltoall.cpp:", __LINE__ - 1, ")"));
    }
    check_received(world, 1, co_await rm::sparse_alltoall(world, parts_of(world, 1)));

    // Each case has a communicator of its own, and no rank has anything to send.
    const WordsByRank nothing;
    const std::map<int, std::vector<std::string>> no_names;
    std::array<Communicator, 4> comms;
    for (Communicator& comm : comms) {
      comm = co_await world.split(0);
    }
    const bool is_odd_one = world.rank() == 1;
    Steps other_type = is_odd_one ? without_result(rm::sparse_alltoall(comms[0], no_names))
                                  : without_result(rm::sparse_alltoall(comms[0], nothing));
    co_await expect_error(std::move(other_type), Errc::mismatch, "sparse_alltoall #1...passed...string");
    Steps other_call = is_odd_one ? rm::barrier(comms[1]) : without_result(rm::sparse_alltoall(comms[1], nothing));
    co_await expect_error(std::move(other_call), Errc::mismatch, "called");

    if (!is_odd_one) {
      comms[2].set_timeout(50ms);
      co_await expect_error(rm::sparse_alltoall(comms[2], nothing), Errc::timeout, "sparse_alltoall #1...timed out");
    }
    co_await rm::barrier(world);

    shorten_long_waits(world, 30ms);
    Steps stuck =
        is_odd_one ? without_result(world.recv<int>(0)) : without_result(rm::sparse_alltoall(comms[3], nothing));
    co_await expect_error(std::move(stuck), Errc::deadlock, "rank 0 waits for rank 1 in sparse_alltoall #1 at sparse_");
    co_await meet_by_messages(world);
  });
}
