// Threads beside a rank: how a job ends while one advances requests, and which of them count as the program's.
#include <doctest/doctest.h>

#include <csignal>
#include <future>
#include <stdexcept>
#include <thread>

#include "support/job.hpp"
#include "support/long_waits.hpp"
#include "support/shared_page.hpp"

namespace {

/// Throws when another thread polls it.
struct OneThreadTransport : rm::TcpTransport {
  using TcpTransport::TcpTransport;

  void ready(std::vector<int>& peers) {
    expect(std::this_thread::get_id() == owner, "its own thread calls it");
    TcpTransport::ready(peers);
  }

  std::thread::id owner = std::this_thread::get_id();
};

}  // namespace

TEST_CASE("a death ends a request in the background" * doctest::test_suite("deaths")) {
  for (const char* transport : transports_that_report_deaths()) {
    const SharedPage<std::atomic<int>> stage;
    const PlainWorker worker = [&](Communicator& comm) {
      if (comm.rank() == 1) {
        block_until([&] { return *stage == 1; });
        std::raise(SIGKILL);
      }
      rm::Request<> barrier = comm.start(rm::barrier(comm));
      {
        const rm::BackgroundProgress guard = comm.progress_in_background();
        *stage = 1;
        block_until([&] { return barrier.done(); });
      }
      expect_error([&] { comm.wait(barrier.wait()); }, Errc::peer_lost, "rank 1", 1);
      *stage = 2;
    };
    CHECK_THROWS_AS(rm::run_on_local_network(2, worker, {.transport = transport, .grace = 1min}), rm::Error);
    CHECK(*stage == 2);
  }
}

TEST_CASE("a rank can abort the job, or hear of an abort, under a guard") {
  for (const bool threads : {false, true}) {
    const PlainWorker worker = [](Communicator& comm) {
      comm.wait(rm::barrier(comm));
      const rm::Request<int> never = comm.start(comm.recv<int>(1 - comm.rank()));
      const rm::BackgroundProgress guard = comm.progress_in_background();
      if (comm.rank() == 1) {
        comm.abort(7, "the loss is NaN");
      }
      block_until([&] { return never.done(); });
    };
    CHECK_NOTHROW(expect_error([&] { rm::run_on_local_network(2, worker, {.threads = threads, .grace = 1h}); },
                               Errc::worker_failed, "rank 1 aborted the job with status 7: the loss is NaN", 1));
  }
}

TEST_CASE("a guard that outlives its worker fails the rank") {
  rm::BackgroundProgress guard;
  rm::Request<int> never;
  const PlainWorker worker = [&](Communicator& comm) {
    never = comm.start(comm.recv<int>(0));
    guard = comm.progress_in_background();
  };
  CHECK_NOTHROW(expect_error([&] { rm::run_on_local_network(1, worker, {.threads = true}); }, Errc::worker_failed,
                             "while a guard from progress_in_background lives"));
}

TEST_CASE("what a transport throws in the background fails the requests") {
  const PlainWorker worker = [](Communicator& comm) {
    rm::Request<int> never = comm.start(comm.recv<int>(0));
    {
      const rm::BackgroundProgress guard = comm.progress_in_background();
      block_until([&] { return never.done(); });
    }
    expect_error([&] { comm.wait(never.wait()); }, Errc::closed, "progress_in_background...its own thread calls it");
  };
  const auto connect = [](rm::Bootstrap& bootstrap) { return OneThreadTransport(bootstrap); };
  CHECK_NOTHROW(rm::run_on_local_network(1, worker, {.transport = connect}));
}

TEST_CASE("a thread that the program starts during start-up can still end a wait") {
  std::promise<std::function<void()>> rescue;
  std::jthread helper;
  const auto connect = [&](rm::Bootstrap& bootstrap) {
    if (bootstrap.rank == 0) {
      helper = std::jthread([&] {
        const std::function<void()> post_send = rescue.get_future().get();
        std::this_thread::sleep_for(300ms);
        post_send();
      });
    }
    return rm::ShmTransport(bootstrap);
  };
  const PlainWorker worker = [&](Communicator& comm) {
    shorten_long_waits(comm, 30ms);
    if (comm.rank() == 1) {
      comm.wait(comm.send(0, comm.wait(comm.recv<int>(0))));
      return;
    }
    rm::Request<> sending;
    rescue.set_value(
        [&, executor = comm.get_executor()] { asio::post(executor, [&] { sending = comm.start(comm.send(1, 5)); }); });
    expect_equal(comm.wait(comm.recv<int>(1)), 5);
    helper.join();
  };
  CHECK_NOTHROW(rm::run_on_local_network(2, worker, {.transport = connect}));
}

TEST_CASE("a dispatcher's handler waits for the guard to end, and a dispatcher can be dropped under one") {
  rm::run_on_local_network(2, [](Communicator& comm) {
    const std::thread::id own_thread = std::this_thread::get_id();
    int sum = 0;
    const auto add = [&](int /*source*/, int value) {
      expect(std::this_thread::get_id() == own_thread, "the handler runs on the rank's thread");
      sum += value;
    };
    rm::Dispatcher<int> dispatcher{comm, add};
    auto dropped = std::make_unique<rm::Dispatcher<int>>(comm, add);
    dispatcher.post(1 - comm.rank(), 3);
    rm::Request<> finishing = comm.start(dispatcher.finish());
    {
      const rm::BackgroundProgress guard = comm.progress_in_background();
      std::this_thread::sleep_for(20ms);
      dropped.reset();
    }
    comm.wait(finishing.wait());
    expect_equal(sum, 3);
  });
}
