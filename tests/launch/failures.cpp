// Ranks that throw, crash, exit or stop: what their launcher and their peers are told, and what is left behind.
#include <doctest/doctest.h>

#include <sys/time.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <stdexcept>
#include <thread>

#include <rankmesh/launch/detail/local/child.hpp>

#include "support/job.hpp"
#include "support/shared_page.hpp"

namespace {

void launch_plain(int ranks, const PlainWorker& worker, const rm::LocalOptions& options) {
  rm::run_on_local_network(ranks, worker, options);
}

/// The job must fail as said, and leave neither a process nor a descriptor.
void check_fails(int ranks, const PlainWorker& worker, const rm::LocalOptions& options, int rank,
                 std::string_view pattern) {
  const int descriptors = count_descriptors();
  CHECK_NOTHROW(expect_error([&] { launch_plain(ranks, worker, options); }, Errc::worker_failed, pattern, rank));
  CHECK(::waitpid(-1, nullptr, WNOHANG) == -1);
  CHECK(count_descriptors() == descriptors);
}

/// `worker` kills rank `victim`, and must return on every other rank.
void check_survivors(int ranks, int victim, const PlainWorker& worker) {
  for (const char* transport : transports_that_report_deaths()) {
    const SharedPage<std::atomic<int>> survivors;
    const auto counted = [&](Communicator& comm) {
      try {
        worker(comm);
        ++*survivors;
      } catch (const std::exception& error) {
        rm::log_message(rm::LogLevel::error, error.what());
      }
    };
    check_fails(ranks, counted, {.transport = transport, .grace = 60s, .mesh = {.buffer_bytes = 0}}, victim,
                "killed by signal 9");
    CHECK(*survivors == ranks - 1);
  }
}

void meet_all(Communicator& comm) {
  comm.wait(rm::barrier(comm));
}

/// The state letter in /proc, or 'X' for a process that is gone.
char state_of(pid_t process) {
  const std::string status = rm::detail::read_kernel_file(concat("/proc/", process, "/stat").c_str());
  return status.empty() ? 'X' : status.at(status.rfind(')') + 2);
}

}  // namespace

TEST_CASE("the launcher reports the first cause, not the losses that followed") {
  const auto fails = [](const std::function<void()>& mishap, bool threads, std::string_view pattern) {
    const auto worker = [&](Communicator& comm) { comm.rank() == 2 ? mishap() : meet_all(comm); };
    for (const char* transport : transports_that_report_deaths()) {
      check_fails(4, worker, {.transport = transport, .threads = threads}, 2, pattern);
    }
  };
  for (const bool threads : {false, true}) {
    fails([] { throw std::runtime_error("out of cheese"); }, threads, "rank 2 threw: out of cheese");
    fails([] { throw 42; }, threads, "rank 2 threw:...not a std::exception");
  }
  fails([] { std::raise(SIGTERM); }, false, "rank 2 was killed by signal 15");
  fails([] { std::exit(0); }, false, "rank 2 exited with status 0 before its worker returned");
  fails([] { ::_exit(3); }, false, "rank 2 exited with status 3");
}

TEST_CASE("ranks that would never end are stopped after the grace") {
  for (const bool threads : {false, true}) {
    const auto worker = [&](Communicator& comm) {
      if (comm.rank() == 0) {
        throw std::runtime_error("first");
      }
      threads ? comm.wait(pause_for(1h)) : std::this_thread::sleep_for(1h);
    };
    check_fails(3, worker, {.threads = threads, .grace = 20ms}, 0, "rank 0 threw: first");
  }
}

TEST_CASE("a rank that fails during start-up is named") {
  const auto fails = [](const std::function<void()>& mishap, rm::LocalOptions options, std::string_view pattern) {
    for (const bool connected : {false, true}) {
      options.transport = [&](rm::Bootstrap& bootstrap) {
        if (bootstrap.rank == 1 && !connected) {
          mishap();
        }
        rm::ShmTransport transport(bootstrap);
        if (bootstrap.rank == 1) {
          mishap();
        }
        return transport;
      };
      check_fails(3, meet_all, options, 1, pattern);
    }
  };
  fails([] { throw std::runtime_error("no card"); }, {}, "rank 1 threw: no card");
  fails([] { throw std::runtime_error("no card"); }, {.threads = true}, "rank 1 threw: no card");
  fails([] { std::raise(SIGKILL); }, {}, "rank 1 was killed by signal 9");
}

TEST_CASE("a rank that never arrives is listed") {
  const auto factory = [](rm::Bootstrap& bootstrap) {
    std::this_thread::sleep_for(bootstrap.rank == 1 ? 1h : 0h);
    return rm::TcpTransport(bootstrap);
  };
  check_fails(2, meet_all, {.transport = factory, .grace = 20ms, .mesh = {.startup_timeout = 50ms}}, 1,
              "missing ranks: 1");
}

TEST_CASE("killing the launcher leaves no rank") {
  const SharedPage<std::array<std::atomic<pid_t>, 2>> ranks;
  const auto worker = [&](Communicator& comm) {
    (*ranks)[at(comm.rank())] = ::getpid();
    std::this_thread::sleep_for(1h);
  };
  {
    const rm::detail::ChildProcess killed_at_the_end_of_the_scope([&] {
      launch_plain(2, worker, {});
      return 0;
    });
    block_until([&] { return (*ranks)[0] != 0 && (*ranks)[1] != 0; });
    CHECK(state_of((*ranks)[0]) != 'X');
  }
  for (const pid_t rank : *ranks) {
    block_until([&] { return state_of(rank) == 'X' || state_of(rank) == 'Z'; });
  }
}

TEST_CASE("every survivor of a collective learns which rank was killed, and groups without it go on" *
          doctest::test_suite("deaths")) {
  check_survivors(6, 3, [](Communicator& world) {
    const Communicator all = world.wait(world.split(0));
    const Communicator others = world.wait(world.split(world.rank() == 3 ? 1 : 0));
    if (world.rank() == 3) {
      for (int count = 1; count < world.size(); ++count) {
        world.wait(world.recv_any<int>());
      }
      std::raise(SIGKILL);
    }
    auto in_world = world.start(rm::barrier(world));
    auto in_group = world.start(rm::barrier(all));
    world.wait(world.send(3, 0));
    world.wait(expect_error(in_world.wait(), Errc::peer_lost, "barrier #3: rank 3 died", 3));
    world.wait(expect_error(in_group.wait(), Errc::peer_lost, "barrier #1: rank 3 died", 3));
    world.wait(expect_error(rm::barrier(world), Errc::peer_lost, "rank 3 died", 3));
    expect_equal(world.wait(rm::allgather(others, world.rank())), {0, 1, 2, 4, 5});
  });
}

TEST_CASE("a halo exchange names a killed rank, also to those that are not its neighbours" *
          doctest::test_suite("deaths")) {
  check_survivors(4, 3, [](Communicator& comm) {
    constexpr std::size_t rows = 50'000;
    const rm::Halo<2> halo{rm::ProcessGrid<2>(comm, {.shape = {1, 0}}), {rows - 2, 1}};
    Words field(rows * 3);
    if (comm.rank() == 3) {
      comm.wait(halo.exchange(field));
      const auto never_finished = comm.start(halo.exchange(field));
      std::raise(SIGKILL);
    }
    const auto keep_exchanging = [&] {
      while (true) {
        comm.wait(halo.exchange(field));
      }
    };
    expect_error(keep_exchanging, Errc::peer_lost, "Halo::exchange #...rank 3", 3);
  });
}

TEST_CASE("a death ends an irregular exchange on every other rank" * doctest::test_suite("deaths")) {
  check_survivors(4, 3, [](Communicator& comm) {
    const Communicator copy = comm.wait(comm.split(0));
    rm::Dispatcher<int> dispatcher{comm, [](int /*source*/, int /*value*/) { std::raise(SIGKILL); }};
    comm.wait(meet_by_messages(comm));
    const auto serve = [&] {
      if (comm.rank() == 0) {
        comm.wait(comm.recv<bool>(1));
        comm.wait(comm.recv<bool>(2));
        dispatcher.post(3, 0);
      } else if (comm.rank() < 3) {
        comm.wait(comm.send(0, true));
      }
      while (comm.rank() == 1) {
        comm.wait(dispatcher.flush());
        std::this_thread::sleep_for(1ms);
      }
      comm.wait(dispatcher.finish());
    };
    expect_error(serve, Errc::peer_lost, "Dispatcher::...rank 3 died", 3);
    const std::map<int, int> nothing;
    comm.wait(expect_error(rm::sparse_alltoall(copy, nothing), Errc::peer_lost, "sparse_alltoall #1...rank 3 died", 3));
  });
}

TEST_CASE("sends and receives that need a killed rank fail, and the rest go on") {
  check_survivors(3, 2, [](Communicator& comm) {
    if (comm.rank() == 2) {
      comm.wait(comm.send(0, 7, 1));
      const auto never_finished = comm.start(comm.send(0, Words(words_in(8 * mebibyte)), 2));
      std::raise(SIGKILL);
    }
    if (comm.rank() == 0) {
      comm.wait(expect_error(comm.recv_any<int>(), Errc::peer_lost, "rank 2 died", 2));
      comm.wait(expect_error(comm.recv<Words>(2, 2), Errc::peer_lost, "rank 2 died", 2));
      expect_equal(comm.wait(comm.recv<int>(2, 1)), 7);
      comm.wait(comm.send(1, 0));
      expect_equal(comm.wait(comm.recv_any<int>()).source, 1);
    } else {
      comm.wait(expect_error(comm.send(2, Words(words_in(8 * mebibyte))), Errc::peer_lost, "rank 2 died", 2));
      comm.wait(comm.recv<int>(0));
      comm.wait(comm.send(0, 1));
    }
  });
}

TEST_CASE("a stopped rank times out, and is not taken for dead" * doctest::test_suite("deaths")) {
  for (const char* transport : transports_that_report_deaths()) {
    const SharedPage<std::atomic<pid_t>> stopped;
    const auto worker = [&](Communicator& comm) {
      if (comm.rank() == 1) {
        *stopped = ::getpid();
        std::raise(SIGSTOP);
      } else {
        block_until([&] { return *stopped != 0 && state_of(*stopped) == 'T'; });
        comm.set_timeout(30ms);
        comm.wait(expect_error(comm.recv<int>(1), Errc::timeout, "rank 0: recv...waiting for rank 1", 1));
        comm.set_timeout(1h);
        ::kill(*stopped, SIGCONT);
      }
      expect_equal(comm.wait(rm::allgather(comm, comm.rank())), {0, 1});
    };
    CHECK_NOTHROW(launch_plain(2, worker, {.transport = transport}));
  }
}

TEST_CASE("a signal at 1 kHz changes no result" * doctest::test_suite("deaths")) {
  const auto worker = [](Communicator& comm) {
    struct sigaction action{};
    action.sa_handler = [](int /*signal*/) {};
    const itimerval every_millisecond{{0, 1000}, {0, 1000}};
    expect(::sigaction(SIGALRM, &action, nullptr) == 0 && ::setitimer(ITIMER_REAL, &every_millisecond, nullptr) == 0,
           "the timer runs");
    const int other = 1 - comm.rank();
    expect_equal(comm.wait(comm.recv_for<int>(other, 30ms, 1)), std::nullopt);
    const Words received = comm.wait(comm.sendrecv<Words>(other, sample_words(3'000'000, comm.rank()), other));
    expect_equal(received, sample_words(3'000'000, other));
  };
  for (const char* transport : transports_that_report_deaths()) {
    CHECK_NOTHROW(launch_plain(2, worker, {.transport = transport}));
  }
}

TEST_CASE("running out of descriptors names the limit") {
  const auto factory = [](rm::Bootstrap& bootstrap) {
    const rlimit none{3, 3};
    expect(bootstrap.rank != 1 || ::setrlimit(RLIMIT_NOFILE, &none) == 0, "the limit is lowered");
    return rm::ShmTransport(bootstrap);
  };
  check_fails(2, meet_all, {.transport = factory}, 1, "ulimit -n is 3; raise it to");
}

TEST_CASE("a child that a rank has forked does not hide its death") {
  const SharedPage<std::atomic<int>> noticed;
  check_survivors(2, 1, [&](Communicator& comm) {
    const int before = *noticed;
    meet_all(comm);
    if (comm.rank() == 0) {
      comm.wait(expect_error(comm.recv<int>(1), Errc::peer_lost, "rank 1 died", 1));
      ++*noticed;
    } else if (::fork() == 0) {
      std::signal(SIGALRM, SIG_DFL);
      ::alarm(150);
      block_until([&] { return *noticed != before; });
      ::_exit(0);
    } else {
      std::raise(SIGKILL);
    }
  });
}

TEST_CASE("a rank that computes with its socket full is not taken for dead") {
  const auto worker = [](Communicator& comm) {
    const Words words = sample_words(words_in(32 * mebibyte), 0);
    if (comm.rank() == 0) {
      auto sending = comm.start(comm.send(1, words));
      comm.wait(comm.send(1, true, 1));
      comm.wait(sending.wait());
      return;
    }
    auto receiving = comm.start(comm.recv<Words>(0));
    comm.wait(comm.recv<bool>(0, 1));  // by which time the long message is granted
    std::this_thread::sleep_for(8s);
    expect_equal(comm.wait(receiving.wait()), words);
  };
  CHECK_NOTHROW(launch_plain(2, worker, {.transport = "tcp", .rank_options = {2, {{"keepalive", "5s"}}}}));
}

TEST_CASE("too many ranks are refused at once") {
  expect_error([] { launch_plain(4097, meet_all, {}); }, Errc::invalid_argument, "n is 4097; the most is 4096");
  expect_error([] { const rm::JobConfig config({.rendezvous = "tcp://127.0.0.1:1", .rank = 0, .size = 65537}); },
               Errc::invalid_argument, "at most 65536 can meet");
}
