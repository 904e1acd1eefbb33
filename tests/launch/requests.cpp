// Requests that need a process to themselves: with a death, with a log to read, or with little memory.
#include <doctest/doctest.h>

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <forward_list>
#include <fstream>
#include <stdexcept>

#include "support/job.hpp"
#include "util/captured_log.hpp"

namespace {

/// Rank 2 dies once rank 0 tells it to. Rank 0 runs `survivor`, and rank 1 `helper`.
void run_with_a_death(const PlainWorker& survivor, const PlainWorker& helper) {
  for (const char* transport : transports_that_report_deaths()) {
    const auto worker = [&](Communicator& comm) {
      if (comm.rank() == 2) {
        comm.wait(comm.recv<bool>(0, 9));
        std::raise(SIGKILL);
      }
      (comm.rank() == 0 ? survivor : helper)(comm);
      return true;
    };
    const rm::LocalOptions options{.transport = transport, .tolerate_failures = true, .mesh = {.buffer_bytes = 0}};
    CHECK(rm::run_on_local_network(3, worker, options) == std::vector{true, true, false});
  }
}

void limit_address_space(std::size_t spare_bytes) {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit limit{pages * static_cast<std::size_t>(::getpagesize()) + spare_bytes, RLIM_INFINITY};
  expect(::setrlimit(RLIMIT_AS, &limit) == 0, "the limit is set");
}

#if defined(UNDER_SANITIZERS)
constexpr bool reserves_terabytes = true;
#else
constexpr bool reserves_terabytes = false;
#endif

}  // namespace

TEST_CASE("a sendrecv whose receiver dies leaves the message that it had matched" * doctest::test_suite("deaths")) {
  const auto survivor = [](Communicator& comm) {
    const Words unwanted(100'000);
    Words buffer(1);
    comm.wait(comm.recv<bool>(1, 1));
    auto exchange = comm.start(comm.sendrecv_into(2, unwanted, 1, buffer));
    comm.wait(comm.send(2, true, 9));
    while (!exchange.done()) {
      comm.wait(comm.progress());
    }
    buffer.front() = 0;
    expect_equal(comm.wait(comm.recv<Words>(1)), Words(1, 100));
    expect_equal(comm.wait(comm.recv<Words>(1)), Words(1, 101));
    expect_error([&] { comm.wait(exchange.wait()); }, Errc::peer_lost, "rank 2 died", 2);
  };
  run_with_a_death(survivor, [](Communicator& comm) {
    comm.wait(comm.send(0, Words(1, 100)));
    comm.wait(comm.send(0, Words(1, 101)));
    comm.wait(comm.send(0, true, 1));
  });
}

TEST_CASE("waits for several requests, and probes, name a rank that dies" * doctest::test_suite("deaths")) {
  const auto survivor = [](Communicator& comm) {
    std::vector<rm::Request<>> requests;
    requests.emplace_back(comm.start(comm.recv<int>(1)));
    requests.emplace_back(comm.start(comm.recv<int>(2)));
    requests.emplace_back(comm.start(comm.probe({.source = 2})));
    comm.wait(comm.send(2, true, 9));
    expect_equal(comm.wait(rm::wait_any(requests)), 1U);
    comm.wait(comm.send(1, true));
    expect_error([&] { comm.wait(rm::wait_all(requests)); }, Errc::peer_lost, "recv from rank 2...died", 2);
    expect_error([&] { comm.wait(rm::wait_all(requests)); }, Errc::peer_lost, "probe from rank 2...died", 2);
    expect_error([&] { comm.wait(comm.try_probe({.source = 2})); }, Errc::peer_lost, "died", 2);
    expect_error([&] { comm.wait(comm.recv_any_for<int>(1h, 5)); }, Errc::peer_lost, "died", 2);
  };
  run_with_a_death(survivor, [](Communicator& comm) {
    comm.wait(comm.recv<bool>(0));
    comm.wait(comm.send(0, 1));
  });
}

TEST_CASE("dropping a receive that has filled its buffer logs a warning, unless it was seen done or is unwound") {
  const auto worker = [](Communicator& comm) {
    const CapturedLog log;
    Words buffer(1);
    const auto fill = [&] {
      comm.wait(comm.send(0, Words(1, 1), 3));
      return comm.start(comm.recv_into(0, buffer, 3));
    };
    expect(fill().done(), "the message was there");
    try {
      const auto unwound = fill();
      throw std::runtime_error("unwinding");
    } catch (const std::runtime_error&) {
      expect(log.lines.empty(), "nothing has been logged");
    }
    static_cast<void>(fill());
    return log.lines;
  };
  const std::vector<std::string> lines = rm::run_on_local_network(1, worker).front();
  REQUIRE(lines.size() == 1);
  CHECK(mentions(lines.front(), "recv_into from rank 0, tag 3: it was dropped without being awaited"));
}

TEST_CASE("a dropped send that cannot be copied fails its link, and no other" * doctest::skip(reserves_terabytes)) {
  for (const char* transport : {"shm", "tcp"}) {
    const auto worker = [](Communicator& comm) {
      if (comm.rank() == 0) {
        const Words words(words_in(128 * mebibyte));
        limit_address_space(32 * mebibyte);
        static_cast<void>(comm.start(comm.send(1, words)));
        expect_error([&] { comm.wait(comm.send(1, 1)); }, Errc::peer_lost, "no memory to copy the 134217728 bytes", 1);
        comm.wait(comm.send(2, 1));
      } else if (comm.rank() == 1) {
        expect_error([&] { comm.wait(comm.recv<Words>(0)); }, Errc::peer_lost, "rank 0 gave up...no memory", 0);
      } else {
        expect_equal(comm.wait(comm.recv<int>(0)), 1);
      }
    };
    CHECK_NOTHROW(rm::run_on_local_network(3, worker, {.transport = transport}));
  }
}

TEST_CASE(
    "a rank with no memory for what comes unasked keeps a long message waiting, and fails the link of short ones" *
    doctest::skip(reserves_terabytes)) {
  const auto worker = [](Communicator& comm) {
    const int count = 3;
    if (comm.rank() == 0) {
      Words in(words_in(16 * mebibyte));
      limit_address_space(0);
      comm.wait(comm.send(1, true));
      comm.wait(comm.probe());
      comm.wait(comm.recv_for<bool>(1, 20ms, 1));
      expect_equal(comm.wait(comm.recv_into(1, in)), in.size());
      // Whatever the allocator still has in hand is used up.
      std::forward_list<Words> ballast;
      try {
        while (true) {
          ballast.emplace_front(words_in(200 * kibibyte));
        }
      } catch (const std::bad_alloc&) {
        comm.wait(comm.send(1, true));
      }
      expect_error([&] { comm.wait(comm.recv<bool>(1, 1)); }, Errc::system, "link to rank 1 failed...no memory", 1);
    } else {
      comm.wait(comm.recv<bool>(0));
      comm.wait(comm.send(0, Words(words_in(16 * mebibyte))));
      comm.wait(comm.recv<bool>(0));
      const auto flood = [&] {
        for (int index = 0; index < count; ++index) {
          comm.wait(comm.send(0, Words(words_in(400 * kibibyte))));
        }
        comm.wait(comm.recv<bool>(0));
      };
      expect_error(flood, Errc::peer_lost, "rank 0 gave up...no memory", 0);
    }
  };
  CHECK_NOTHROW(rm::run_on_local_network(2, worker, {.transport = "shm"}));
}
