// Operations that end early: by recv_for's patience, by a timeout, or by Asio's cancellation.
#include <doctest/doctest.h>

#include "support/cancellable.hpp"
#include "support/job.hpp"

TEST_CASE("recv_for gives nothing when its patience ends, and a message that comes in time") {
  run_job(2, [](Communicator& comm) -> Steps {
    const int other = 1 - comm.rank();
    for (const auto patience : {-1ms, 0ms, 20ms}) {
      expect_equal(co_await comm.recv_for<int>(other, patience), std::nullopt);
    }
    co_await rm::barrier(comm);
    co_await comm.send(other, 5);
    expect_equal(co_await comm.recv_for<int>(other, std::chrono::hours::max()), 5);
  });
}

TEST_CASE("recv_for loses no message that races with its patience") {
  run_job(2, [](Communicator& comm) -> Steps {
    for (int index = 0; index < 60; ++index) {
      const Words words = sample_words(index % 10 == 0 ? 300'000 : 3, index);
      if (comm.rank() == 0) {
        co_await pause_for(std::chrono::milliseconds(index % 2));
        co_await comm.send(1, words);
        continue;
      }
      std::optional<Words> received;
      while (!received) {
        received = co_await comm.recv_for<Words>(0, std::chrono::microseconds(index % 4 * 350));
      }
      expect_equal(*received, words);
    }
  });
}

TEST_CASE("a timeout names this rank, the operation and the awaited rank, and loses nothing") {
  run_job(2, [](Communicator& comm) -> Steps {
    const int other = 1 - comm.rank();
    comm.set_timeout(20ms);
    co_await expect_error(comm.recv<int>(other, 7), Errc::timeout,
                          concat("rank ", comm.rank(), ": recv...tag 7: timed out after 0.02 s...rank ", other), other);
    // It names the other rank too, if that is slow to say what it waits for.
    co_await expect_error(comm.recv_any<int>(), Errc::timeout, "waiting for any rank");
    comm.set_timeout(std::chrono::seconds::max());
    co_await rm::barrier(comm);
    expect_equal(co_await comm.sendrecv<int>(other, comm.rank(), other, 7), other);
  });
}

TEST_CASE("a timeout is for later operations, is inherited by split, and must be positive") {
  run_job(1, [](Communicator& world) -> Steps {
    auto earlier = world.start(world.recv<int>(0, 1));
    const Communicator patient = co_await world.split(0);
    world.set_timeout(10ms);
    const Communicator hasty = co_await world.split(0);
    world.set_timeout(1h);
    co_await expect_error(hasty.recv<int>(0), Errc::timeout, "after 0.01 s");
    co_await expect_error(hasty.recv_any<int>(), Errc::timeout, "waiting for any rank", -1);
    expect_equal(co_await hasty.recv_for<int>(0, 30ms), std::nullopt);
    auto unlimited = world.start(patient.recv<int>(0));
    co_await pause_for(30ms);
    expect(!unlimited.done(), "a communicator keeps the timeout that it was split with");
    co_await world.send(0, 4, 1);
    expect_equal(co_await earlier.wait(), 4);
    expect_error([&] { world.set_timeout(0s); }, Errc::invalid_argument, "timeout is 0 s; it must be positive");
  });
}

TEST_CASE("the options give the first timeout") {
  run_job(1, [](Communicator& comm) { return expect_error(comm.recv<int>(0), Errc::timeout, "after 0.015 s"); },
          {.timeout = 15ms});
}

TEST_CASE("a send that times out after it has begun fails its link, and no other") {
  run_job(3,
          [](Communicator& comm) -> Steps {
            if (comm.rank() == 0) {
              comm.set_timeout(30ms);
              co_await expect_error(comm.send(1, Words(100'000)), Errc::timeout, "send to rank 1: timed out", 1);
              comm.set_timeout(1h);
              co_await expect_error(comm.send(1, 1), Errc::peer_lost, "link to rank 1 was given up", 1);
            } else if (comm.rank() == 1) {
              co_await expect_error(comm.recv<int>(0, 1), Errc::peer_lost, "rank 0 gave up its link...timed out", 0);
            }
            for (int peer = 0; peer < 2; ++peer) {
              if (comm.rank() == 2 || comm.rank() == peer) {
                const int partner = comm.rank() == 2 ? peer : 2;
                expect_equal(co_await comm.sendrecv<int>(partner, comm.rank(), partner), partner);
              }
            }
          },
          {.buffer_bytes = 0});
}

TEST_CASE("a cancelled receive leaves its buffer alone, and the message to the next receive") {
  run_job(2, [](Communicator& comm) -> Steps {
    const int other = 1 - comm.rank();
    Words buffer(2, 9);
    Cancellable receiving(comm, without_result(comm.recv_into(other, buffer)));
    co_await receiving.cancel();
    co_await expect_error(receiving.outcome(), aborted(), "recv_into...cancelled", -1);
    co_await rm::barrier(comm);
    co_await comm.send(other, Words(2, 1));
    expect_equal(co_await comm.recv<Words>(other), Words(2, 1));
    expect_equal(buffer, {9, 9});
  });
}

TEST_CASE("a send that has begun to leave ignores cancellation") {
  run_job(2,
          [](Communicator& comm) -> Steps {
            const Words words = sample_words(100'000, 0);
            if (comm.rank() == 0) {
              Cancellable sending(comm, comm.send(1, words));
              co_await comm.recv<bool>(1, 1);
              co_await sending.cancel();
              co_await comm.send(1, true, 1);
              co_await sending.outcome();
            } else {
              // The refusal shows that the message's header has come.
              co_await expect_error(comm.recv<bool>(0), Errc::mismatch, "100000 x uint32");
              co_await comm.sendrecv<bool>(0, true, 0, 1);
              expect_equal(co_await comm.recv<Words>(0), words);
            }
          },
          {.buffer_bytes = 0});
}

TEST_CASE("cancelling the wait for a request leaves the request running") {
  run_job(1, [](Communicator& comm) -> Steps {
    auto receiving = comm.start(comm.recv<int>(0));
    Cancellable waiting(comm, without_result(receiving.wait()));
    co_await waiting.cancel();
    co_await expect_error(waiting.outcome(), aborted(), "Request::wait");
    co_await comm.send(0, 3);
    expect_equal(co_await receiving.wait(), 3);
  });
}

TEST_CASE("a cancelled collective fails on every rank") {
  run_on_world_and_group(2, [](Communicator& comm) -> Steps {
    if (comm.rank() == 0) {
      Cancellable waiting(comm, rm::barrier(comm));
      co_await waiting.cancel();
      co_await expect_error(waiting.outcome(), aborted(), "barrier #...cancelled");
    }
    co_await meet_by_messages(comm);
    if (comm.rank() == 1) {
      co_await expect_error(rm::barrier(comm), Errc::cancelled, "cancelled its barrier", comm.world_rank(0));
    }
  });
}
