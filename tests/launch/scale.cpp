// Jobs beyond a handful of ranks on one host: many ranks, and two hosts. The latter run under the script two_hosts.
#include <doctest/doctest.h>
#include <sched.h>
#include <sys/mount.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include "support/hosts.hpp"
#include "support/job.hpp"
#include "support/shared_page.hpp"

namespace {

using Floats = std::vector<float>;
constexpr std::size_t float_count = std::size_t{1} << 20;
constexpr std::size_t value_bytes = float_count * sizeof(float);

/// The bytes that this host has received on an interface.
std::size_t received_on(const std::string& interface) {
  std::ifstream table("/proc/self/net/dev");
  std::string word;
  while (table >> word && word != interface + ":") {
  }
  std::size_t bytes = 0;
  expect(static_cast<bool>(table >> bytes), "the interface has a counter");
  return bytes;
}

/// How many copies of a value reach this host from the other during `collective`.
Steps expect_crossings(Communicator& comm, Steps collective, std::size_t copies) {
  co_await rm::barrier(comm);
  const std::size_t before = received_on("wire");
  co_await rm::barrier(comm);
  co_await std::move(collective);
  co_await rm::barrier(comm);
  expect_equal((received_on("wire") - before + value_bytes / 2) / value_bytes, copies);
}

Steps cross_once(Communicator& comm, std::vector<int> hosts) {
  const int host = hosts[static_cast<std::size_t>(comm.rank())];
  expect_equal(comm.local_size(), 2);
  expect_equal(comm.local_rank(), static_cast<int>(std::count(hosts.begin(), hosts.begin() + comm.rank(), host)));
  const bool with_root = host == hosts[3];

  Floats value(float_count, static_cast<float>(comm.rank()));
  co_await expect_crossings(comm, rm::broadcast(comm, value, 3), with_root ? 0 : 1);
  expect(value == Floats(float_count, 3), "the broadcast arrived");
  co_await expect_crossings(comm, rm::allreduce_into(comm, value, value, rm::sum), 1);
  expect(value == Floats(float_count, 12), "the sum is right");
  co_await expect_crossings(comm, without_result(rm::allgather(comm, value)), 2);
  Floats gathered(4 * float_count);
  co_await expect_crossings(comm, rm::allgather_into(comm, value, gathered), 2);
  const std::size_t before = received_on("wire");
  const std::optional<Floats> total = co_await rm::reduce(comm, value, rm::sum, 3);
  expect(comm.rank() != 3 || total == Floats(float_count, 48), "the root has the sum");
  expect(received_on("wire") - before < value_bytes * 5 / 4, "reduce crosses the link once");
  expect_equal(received_on("lo"), std::size_t{0});

  const auto join = [](const std::string& left, const std::string& right) { return left + right; };
  const std::string mine = std::to_string(comm.rank());
  const std::string joined = co_await rm::allreduce(comm, mine, join);
  expect_equal(joined, std::string("0123"));
  const std::optional<std::string> at_root = co_await rm::reduce(comm, mine, join, 1);
  expect_equal(at_root.value_or("none"), std::string(comm.rank() == 1 ? "0123" : "none"));
}

}  // namespace

TEST_CASE("two hosts share memory within, and cross the link once" * doctest::test_suite("hosts")) {
  for (const std::vector<int>& hosts : {std::vector{0, 0, 1, 1}, std::vector{0, 1, 0, 1}}) {
    const CoroutineWorker worker = [&](Communicator& comm) { return cross_once(comm, hosts); };
    CHECK_NOTHROW(rm::run_on_local_network(4, worker, on_hosts(hosts)));
  }
}

TEST_CASE("the transport shm says so when a rank is on another host" * doctest::test_suite("hosts")) {
  const CoroutineWorker worker = [](Communicator& comm) { return rm::barrier(comm); };
  CHECK_THROWS_WITH_AS(rm::run_on_local_network(2, worker, on_hosts({0, 1}, "shm")),
                       doctest::Contains("shares no memory"), rm::Error);
}

TEST_CASE("a job needs no room in /dev/shm" * doctest::test_suite("hosts")) {
  const auto factory = [](rm::Bootstrap& bootstrap) {
    expect(::unshare(CLONE_NEWNS) == 0 && ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
               ::mount("tiny", "/dev/shm", "tmpfs", 0, "size=4k") == 0,
           "the rank has a tiny /dev/shm of its own");
    return rm::ShmTransport(bootstrap);
  };
  const CoroutineWorker worker = [](Communicator& comm) -> Steps {
    const Floats sum = co_await rm::allreduce(comm, Floats(float_count, 1), rm::sum);
    expect(sum == Floats(float_count, 3), "the sum is right");
  };
  CHECK_NOTHROW(rm::run_on_local_network(3, worker, {.transport = factory}));
}

// Last of its suite, since the link stays cut.
TEST_CASE("a host that vanishes is lost, whether or not bytes are on their way to it" * doctest::test_suite("hosts")) {
  const SharedPage<std::atomic<int>> stage;
  const CoroutineWorker worker = [&](Communicator& comm) -> Steps {
    co_await rm::barrier(comm);
    ++*stage;
    if (comm.rank() == 2) {
      block_until([&] { return *stage == 3; });
      std::this_thread::sleep_for(100ms);
      expect(std::system("ip address flush dev wire") == 0, "the host falls silent");
      ++*stage;
      block_until([&] { return *stage == 6; });
      co_return;
    }
    block_until([&] { return *stage >= 4; });
    if (comm.rank() == 1) {
      co_await comm.send(2, 7);
    }
    co_await expect_error(comm.recv<int>(2), Errc::peer_lost, "rank 2 died or became unreachable", 2);
    ++*stage;
  };
  rm::LocalOptions options = on_hosts({0, 0, 1});
  options.rank_options = {3, {{"keepalive", "5s"}}};
  CHECK_NOTHROW(rm::run_on_local_network(3, worker, options));
}

TEST_CASE("64 ranks meet, and every pair talks") {
  constexpr int ranks = 64;
  const CoroutineWorker worker = [](Communicator& comm) -> Steps {
    std::vector<int> out(ranks);
    std::iota(out.begin(), out.end(), ranks * comm.rank());
    const std::vector<int> in = co_await rm::alltoall(comm, out);
    for (int peer = 0; peer < ranks; ++peer) {
      expect_equal(in[static_cast<std::size_t>(peer)], ranks * peer + comm.rank());
      const int heard =
          co_await comm.sendrecv<int>((comm.rank() + peer) % ranks, peer, (comm.rank() - peer + ranks) % ranks);
      expect_equal(heard, peer);
    }
    Floats value(100'000, 1);
    co_await rm::allreduce_into(comm, value, value, rm::sum);
    expect(value == Floats(100'000, ranks), "the sum is right");
  };
  for (const char* transport : {"shm", "tcp"}) {
    CHECK_NOTHROW(rm::run_on_local_network(ranks, worker, {.transport = transport}));
  }
}

TEST_CASE("a deadlock of many ranks fails them all, in a few lines") {
  constexpr int ranks = 128;
  const auto worker = [](Communicator& comm) {
    expect_error(
        [&] { comm.wait(comm.recv<int>((comm.rank() + 1) % ranks)); }, Errc::deadlock,
        "and so on round 128 ranks...\n  ranks 0-127 wait alike: rank 0 waits in recv from rank 1 at scale.cpp");
  };
  CHECK_NOTHROW(rm::run_on_local_network(ranks, worker));
}
