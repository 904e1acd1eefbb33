// Dispatcher under floods, on ranks that have no buffer to spare: senders are held back, and nobody deadlocks.
#include <doctest/doctest.h>

#include "support/job.hpp"
#include "support/long_waits.hpp"

namespace {

using Parcel = std::array<std::uint64_t, 512>;

/// Several times what the queues for one rank may hold.
constexpr int flood_size = 400;
constexpr rm::MeshOptions unbuffered{.buffer_bytes = 0};

/// Counts in `posted` how far it has come.
Steps flood(rm::Dispatcher<Parcel>& dispatcher, int peer, int& posted) {
  for (; posted < flood_size; ++posted) {
    dispatcher.post(peer, {});
    co_await dispatcher.flush();
  }
}

}  // namespace

TEST_CASE("ranks that flood each other with questions get all their answers") {
  const auto worker = [](Communicator& comm) -> Steps {
    shorten_long_waits(comm, 30ms);
    int answers = 0;
    rm::Dispatcher<Parcel> dispatcher{comm, [&](int source, const Parcel& parcel) {
                                        answers += static_cast<int>(parcel[0]);
                                        for (int copy = 0; copy < 2 && parcel[0] == 0; ++copy) {
                                          dispatcher.post(source, {1});
                                        }
                                      }};
    int posted = 0;
    if (comm.rank() < 3) {  // the last rank is in finish all the while
      co_await flood(dispatcher, comm.rank() == 2 ? 3 : 1 - comm.rank(), posted);
    }
    co_await dispatcher.finish();
    expect_equal(answers, 2 * posted);
  };
  run_job(4, worker, unbuffered);
}

TEST_CASE("a flood of one dispatcher does not deadlock with the finish of another") {
  const auto worker = [](Communicator& comm) -> Steps {
    int handled = 0;
    rm::Dispatcher<int> quiet{comm, [](int /*source*/, int /*value*/) { fail_check("nothing was posted"); }};
    rm::Dispatcher<Parcel> busy{comm, [&](int /*source*/, const Parcel& /*parcel*/) { ++handled; }};
    int posted = 0;
    if (comm.rank() == 0) {
      co_await flood(busy, 1, posted);
    }
    co_await quiet.finish();
    co_await busy.finish();
    expect_equal(posted + handled, flood_size);
  };
  run_job(2, worker, unbuffered);
}

TEST_CASE("a rank that takes nothing holds a flood back, also through a rank that passes it on") {
  const auto worker = [](Communicator& comm) -> Steps {
    shorten_long_waits(comm, 30ms);
    int handled = 0;
    rm::Dispatcher<Parcel> dispatcher{comm, [&](int /*source*/, const Parcel& parcel) {
                                        ++handled;
                                        dispatcher.post(comm.rank() == 1 ? 2 : rm::no_peer, parcel);
                                      }};
    int posted = 0;
    if (comm.rank() == 0) {
      auto flooding = comm.start(flood(dispatcher, 1, posted));
      co_await comm.recv<bool>(2);
      expect(posted < flood_size / 2, concat("only some values have been posted, and not ", posted));
      co_await comm.send(2, true);
      co_await flooding.wait();
    } else if (comm.rank() == 2) {
      co_await pause_for(200ms);
      co_await comm.sendrecv<bool>(0, true, 0);
    }
    co_await dispatcher.finish();
    expect_equal(posted + handled, flood_size);
  };
  run_job(3, worker, unbuffered);
}

TEST_CASE("a flush that cannot end says for whom it waits, and loses nothing") {
  const auto worker = [](Communicator& comm) -> Steps {
    shorten_long_waits(comm, 30ms);
    int handled = 0;
    rm::Dispatcher<Parcel> dispatcher{comm, [&](int /*source*/, const Parcel& /*parcel*/) { ++handled; }};
    const std::string text =
        "rank 0 waits for rank 1 in Dispatcher::flush at dispatcher_floods.cpp...rank 1 waits in recv";
    if (comm.rank() == 0) {
      for (int count = 0; count < flood_size; ++count) {
        dispatcher.post(1, {});
      }
      co_await expect_error(dispatcher.flush(), Errc::deadlock, text, 1);
      comm.set_timeout(20ms);
      co_await expect_error(dispatcher.flush(), Errc::timeout, "Dispatcher::flush: timed out...waiting for rank 1");
      comm.set_timeout(std::chrono::seconds::max());
      {
        const auto dropped = comm.start(dispatcher.flush());
        co_await expect_error(dispatcher.finish(), Errc::invalid_argument, "another flush or finish...under way");
      }
      co_await comm.send(1, true);
    } else {
      co_await expect_error(comm.recv<bool>(0), Errc::deadlock, text, 0);
      auto go_on = comm.start(comm.recv<bool>(0));
      while (!go_on.done()) {
        co_await pause_for(1ms);
      }
    }
    co_await dispatcher.finish();
    expect_equal(handled, comm.rank() * flood_size);
  };
  run_job(2, worker, unbuffered);
}
