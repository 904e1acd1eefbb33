// Dispatcher with handlers that throw, ranks that disagree, and programs that drop it too early.
#include <doctest/doctest.h>

#include <stdexcept>

#include "support/job.hpp"
#include "support/long_waits.hpp"
#include "util/captured_log.hpp"

namespace {

void ignore_number(int /*source*/, int /*value*/) {}

Steps flush_for_ever(rm::Dispatcher<int>& dispatcher) {
  while (true) {
    co_await dispatcher.flush();
    co_await pause_for(1ms);
  }
}

}  // namespace

TEST_CASE("a handler's exception comes through on its rank, and reaches all others") {
  run_job(4, [](Communicator& world) -> Steps {
    for (const bool thrower_finishes : {false, true}) {
      const Communicator comm = co_await world.split(0);
      rm::Dispatcher<int> dispatcher{comm, [](int /*source*/, int /*value*/) { throw std::range_error("too big"); }};
      const std::string text =
          concat("rank 2 threw in the handler of its Dispatcher at dispatcher_errors.cpp:", __LINE__ - 2, ": too big");
      dispatcher.post(comm.rank() == 0 ? 2 : rm::no_peer, 1);
      const bool finishes = comm.rank() == 2 ? thrower_finishes : comm.rank() < 2;
      Steps serving = finishes ? dispatcher.finish() : flush_for_ever(dispatcher);
      if (comm.rank() != 2) {
        co_await expect_error(std::move(serving), Errc::cancelled, text, 2);
      } else {
        try {
          co_await std::move(serving);
          fail_check("nothing was thrown");
        } catch (const std::range_error& error) {
          expect_equal<std::string>(error.what(), "too big");
        }
      }
      co_await expect_error(dispatcher.flush(), Errc::cancelled, text);
      co_await expect_error(dispatcher.finish(), Errc::cancelled, text);
    }
  });
}

TEST_CASE("ranks whose dispatchers differ are told how") {
  run_job(2, [](Communicator& world) -> Steps {
    std::array<Communicator, 4> copies;
    for (Communicator& copy : copies) {
      copy = co_await world.split(0);
    }
    // The type shows in a finish without any value, and in a value without any finish.
    for (const std::size_t index : {0U, 1U}) {
      const std::string text =
          index == 0 ? "Dispatcher::finish #1...passed" : "rank 1 has a Dispatcher of double where";
      if (world.rank() == 0) {
        rm::Dispatcher<int> numbers{copies[index], ignore_number};
        Steps serving = index == 0 ? numbers.finish() : flush_for_ever(numbers);
        co_await expect_error(std::move(serving), Errc::mismatch, text);
      } else {
        rm::Dispatcher<double> reals{copies[index], [](int /*source*/, double /*value*/) {}};
        reals.post(index == 0 ? rm::no_peer : 0, 1.5);
        co_await expect_error(reals.finish(), Errc::mismatch, text);
      }
    }
    rm::Dispatcher<int> first{copies[2], ignore_number};
    rm::Dispatcher<int> second{copies[2], ignore_number};
    co_await expect_error((world.rank() == 0 ? first : second).finish(), Errc::mismatch, "finished Dispatcher number");
    rm::Dispatcher<int> lonely{copies[3], ignore_number};
    Steps other_call = world.rank() == 0 ? lonely.finish() : rm::barrier(copies[3]);
    co_await expect_error(std::move(other_call), Errc::mismatch, "called");
  });
}

TEST_CASE("a post to no such rank is refused, and a finish that cannot end explains itself") {
  run_plain_job(2, [](Communicator& comm) {
    rm::Dispatcher<int> dispatcher{comm, ignore_number};
    for (const int peer : {-1, 2}) {
      expect_error([&] { dispatcher.post(peer, 0); }, Errc::invalid_argument,
                   concat("Dispatcher::post: rank ", peer, " is out of range...errors.cpp:", __LINE__ - 1, ")"));
    }
    comm.wait(dispatcher.finish());
    shorten_long_waits(comm, 30ms);
    expect_error([&] { comm.wait(comm.rank() == 0 ? dispatcher.finish() : without_result(comm.recv<int>(0))); },
                 Errc::deadlock, "rank 0 waits for rank 1 in Dispatcher::finish #2 at dispatcher_errors.cpp");
    comm.wait(meet_by_messages(comm));
  });
}

TEST_CASE("a dispatcher that is dropped with values warns, and leaves nothing to the next") {
  run_plain_job(2, [](Communicator& comm) {
    {
      rm::Dispatcher<int> dropped{comm, ignore_number};
      for (int value = 0; value < 20'000; ++value) {
        dropped.post(1 - comm.rank(), value);
      }
      comm.wait(dropped.flush());
    }
    int sum = 0;
    rm::Dispatcher<int> next{comm, [&](int /*source*/, int value) { sum += value; }};
    next.post(1 - comm.rank(), 5);
    comm.wait(next.finish());
    expect_equal(sum, 5);

    // One that is dropped under an operation fails that, and the other ranks' too.
    std::optional<rm::Dispatcher<int>> doomed(std::in_place, comm, ignore_number);
    doomed->post(0, 1);
    if (comm.rank() == 1) {
      comm.wait(comm.recv<bool>(0));
    }
    auto finishing = comm.start(doomed->finish());
    if (comm.rank() == 0) {
      doomed.reset();
      comm.wait(comm.send(1, true));
    }
    comm.wait(expect_error(finishing.wait(), Errc::cancelled, "rank 0 destroyed the Dispatcher", 0));
  });
  run_plain_job(1, [](Communicator& comm) {
    const CapturedLog log;
    rm::Dispatcher<int>{comm, ignore_number}.post(rm::no_peer, 1);
    expect(log.lines.empty(), "an empty dispatcher goes quietly");
    rm::Dispatcher<int>{comm, ignore_number}.post(0, 1);
    expect(mentions(log.lines.at(0), concat("rank 0 destroyed the Dispatcher at dispatcher_errors.cpp:", __LINE__ - 1,
                                            " before a finish() had ended")),
           log.lines.at(0));
  });
}
