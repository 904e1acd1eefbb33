// revoke, agree and shrink where no rank is lost, which is possible on every transport.
#include <doctest/doctest.h>

#include <rankmesh/collective/detail/engine_collectives.hpp>

#include "support/job.hpp"

namespace {

bool uses_a_window(const Communicator& comm) {
  return rm::detail::EngineCollectives::of(*rm::detail::Access::group(comm)).has_window();
}

}  // namespace

TEST_CASE("agree gives true only if every member says so, also when several run at once") {
  for (const int ranks : {1, 2, most_ranks}) {
    run_on_world_and_group(ranks, [](Communicator& comm) -> Steps {
      expect(co_await rm::agree(comm, true), "all have said yes");
      std::vector<rm::Request<bool>> agreements;
      for (int naysayer = 0; naysayer <= comm.size(); ++naysayer) {
        agreements.push_back(comm.start(rm::agree(comm, comm.rank() != naysayer)));
      }
      const std::vector<bool> answers = co_await rm::wait_all(agreements);
      expect(answers.back() && std::ranges::count(answers, true) == 1, "only the last had no naysayer");
      expect_equal(co_await rm::allreduce(comm, 1, rm::sum), comm.size());
      expect(comm.lost_ranks().empty(), "nobody is lost");
    });
  }
}

TEST_CASE("a revocation fails what is pending and what comes later, on that communicator alone") {
  run_job(5,
          [](Communicator& world) -> Steps {
            const Communicator comm = co_await world.split(0, -world.rank());
            const Words words(100'000);
            rm::Request<> pending;
            if (comm.rank() == 1) {
              pending = comm.start(comm.recv<int>(2));
            } else if (comm.rank() == 2) {
              pending = comm.start(comm.send(3, words));
            } else if (comm.rank() == 3) {
              pending = comm.start(comm.probe({.source = 1, .tag = 0}));
            } else {
              pending = comm.start(rm::barrier(comm));
            }
            co_await meet_by_messages(world);  // which come after the offer
            co_await rm::barrier(world);
            if (comm.rank() == 0) {
              comm.revoke();
            }
            const std::string text = "rank 4 has revoked the communicator";
            co_await expect_error(pending.wait(), Errc::revoked, text, 4);
            co_await expect_error(comm.recv_any<int>(), Errc::revoked, text, 4);
            co_await expect_error(comm.send(0, 1), Errc::revoked, text, 4);
            co_await expect_error(comm.split(0), Errc::revoked, text);
            expect(co_await rm::agree(comm, true), "agree still works");
            expect_equal(co_await rm::allreduce(world, 1, rm::sum), 5);
          },
          {.buffer_bytes = 0});
}

TEST_CASE("a shrink releases the members that wait, and gives a whole communicator with none of the old traffic") {
  run_plain_job(4, [](Communicator& world) {
    const int next = (world.rank() + 1) % world.size();
    Communicator comm = world.wait(world.split(0));
    for (int round = 0; round < 40; ++round) {
      comm.wait(comm.sendrecv<int>(next, round, rm::no_peer));
      world.wait(rm::barrier(world));
      if (comm.rank() != round % comm.size()) {
        expect_error([&] { comm.wait(comm.recv<int>(next, 1)); }, Errc::revoked, "has revoked");
      }
      comm = comm.wait(rm::shrink(comm));
      expect(comm.rank() == world.rank() && comm.size() == 4, "all have kept their places");
      expect(uses_a_window(comm) == uses_a_window(world), "it has a window, however often that is done");
      expect(!comm.wait(comm.try_probe()), "the message that was never received is gone");
      expect_equal(comm.wait(rm::allreduce(comm, round, rm::sum)), 4 * round);
    }
  });
}

TEST_CASE("members that agree while another shrinks get false, and can then shrink with it") {
  run_job(3, [](Communicator& world) -> Steps {
    Communicator comm = co_await world.split(0);
    co_await rm::barrier(world);
    if (comm.rank() != 1) {
      expect(!co_await rm::agree(comm, true), "the shrink counts as no");
    }
    comm = co_await rm::shrink(comm);
    expect_equal(co_await rm::allreduce(comm, 1, rm::sum), 3);
  });
}

TEST_CASE("a shrink mends a communicator whose collectives have failed") {
  run_job(2, [](Communicator& world) -> Steps {
    Communicator comm = co_await world.split(0);
    const Words words(at(1 + comm.rank()));
    co_await expect_error(rm::allreduce(comm, words, rm::sum), Errc::mismatch, "allreduce");
    co_await rm::barrier(world);
    comm = co_await rm::shrink(comm);
    co_await rm::barrier(comm);
  });
}

TEST_CASE("an agreement goes on when one member drops it, and its communicator too") {
  run_job(3, [](Communicator& world) -> Steps {
    std::optional<Communicator> comm = co_await world.split(0);
    if (world.rank() == 0) {
      (void)world.start(rm::agree(*comm, true));
      comm.reset();
    } else {
      expect(co_await rm::agree(*comm, true), "its ballot has counted");
    }
    co_await rm::barrier(world);
  });
}
