// Finding out what has come before choosing how to receive it: probe, try_probe and recv_any_for.
#include <doctest/doctest.h>

#include "support/cancellable.hpp"
#include "support/job.hpp"

namespace {

void expect_message(const rm::MessageInfo& info, int source, rm::Tag tag, std::size_t count,
                    Where where = Where::current()) {
  expect_equal(std::tuple(info.source, info.tag, info.count), {source, tag, count}, where);
}

}  // namespace

TEST_CASE("probe describes the oldest such message, which stays") {
  run_on_world_and_group(2, [](Communicator& comm) -> Steps {
    const int other = 1 - comm.rank();
    co_await pause_for(comm.rank() * 3ms);
    co_await comm.send(other, Words(3), 5);
    auto long_one = comm.start(comm.send(other, Words(400'000), 6));
    co_await comm.send(other, 1.5, 7);
    expect_message(co_await comm.probe({.tag = 7}), other, 7, 1);
    expect_message(co_await comm.probe({.source = other, .tag = 6}), other, 6, 400'000);
    co_await comm.send(comm.rank(), Words(), 5);
    expect_message(co_await comm.probe({.source = comm.rank()}), comm.rank(), 5, 0);
    expect_message(co_await comm.probe(), other, 5, 3);
    expect_equal(co_await comm.recv<Words>(other, 5), Words(3));
    expect_message(co_await comm.probe({.source = other}), other, 6, 400'000);
    co_await comm.recv<Words>(other, 6);
    co_await comm.recv<double>(other, 7);
    co_await comm.recv<Words>(comm.rank(), 5);
    co_await long_one.wait();
    co_await rm::barrier(comm);
  });
}

TEST_CASE("a probe sees neither collectives, nor other communicators, nor what a receive has matched") {
  run_plain_job(2, [](Communicator& comm) {
    const int other = 1 - comm.rank();
    const Communicator spare = comm.wait(comm.split(0));
    auto matched = comm.start(spare.recv<int>(other));
    auto probing = comm.start(spare.probe());
    comm.wait(spare.send(other, 1));
    comm.wait(comm.send(other, 2));
    int value = comm.rank();
    comm.wait(rm::broadcast(spare, value, 0));
    while (!comm.wait(comm.try_probe({.source = other}))) {
    }
    expect(!comm.wait(spare.try_probe()) && !probing.done(), "nothing waits on the other communicator");
    comm.wait(rm::barrier(comm));
    comm.wait(spare.send(other, 3, 9));
    expect_message(comm.wait(probing.wait()), other, 9, 1);
    expect_equal(comm.wait(matched.wait()), 1);
  });
}

TEST_CASE("a probe fails as a receive does") {
  run_job(1, [](Communicator& comm) -> Steps {
    co_await expect_error(comm.probe({.source = 1}), Errc::invalid_argument, "probe: rank 1 is out of range");
    co_await expect_error(comm.try_probe({.source = -1}), Errc::invalid_argument, "try_probe: rank -1");
    expect_message(co_await comm.probe({.source = rm::no_peer, .tag = 2}), rm::no_peer, 2, 0);
    Cancellable probing(comm, without_result(comm.probe()));
    co_await probing.cancel();
    co_await expect_error(probing.outcome(), aborted(), "probe: cancelled");
    comm.set_timeout(10ms);
    co_await expect_error(comm.probe({.source = 0, .tag = 3}), Errc::timeout, "probe from rank 0, tag 3: timed out", 0);
  });
}

TEST_CASE("probe fails for a rank that has finished, and try_probe only finds nothing") {
  run_job(2, [](Communicator& comm) -> Steps {
    if (comm.rank() == 1) {
      co_await comm.send(0, 1, 1);
      co_return;
    }
    co_await expect_error(comm.probe({.source = 1, .tag = 2}), Errc::peer_lost, "rank 1 has finished", 1);
    expect_message(co_await comm.probe(), 1, 1, 1);
    co_await comm.recv<int>(1, 1);
    const auto from_any = co_await comm.try_probe();
    const auto from_it = co_await comm.try_probe({.source = 1});
    expect(!from_any && !from_it, "nothing is left");
  });
}

TEST_CASE("recv_any_for loses no message that races with its patience") {
  run_on_world_and_group(3, [](Communicator& comm) -> Steps {
    constexpr int count = 20;
    const auto message = [](int source, int index) {
      return sample_words(index % 10 == 0 ? 300'000 : 3, index + source);
    };
    for (int index = 0; index < count && comm.rank() != 0; ++index) {
      co_await pause_for(std::chrono::milliseconds(index % 2));
      co_await comm.send(0, message(comm.rank(), index), 4);
    }
    std::array<int, 3> seen{};
    for (int attempt = 0; comm.rank() == 0 && seen[1] + seen[2] < 2 * count; ++attempt) {
      const auto received = co_await comm.recv_any_for<Words>(std::chrono::microseconds(attempt % 4 * 350), 4);
      if (received) {
        expect_equal(received->value, message(received->source, seen.at(at(received->source))++));
      }
    }
    const auto more = co_await comm.recv_any_for<Words>(2ms, 4);
    expect(!more, "nothing else has come");
    co_await rm::barrier(comm);
  });
}
