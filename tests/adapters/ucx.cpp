// What only the UCX adapter does. UCX_TLS says over what.
#include <doctest/doctest.h>

#include <atomic>
#include <csignal>
#include <future>
#include <thread>
#include <vector>

#include <rankmesh/testing/conformance.hpp>
#include <rankmesh/transport/ucx.hpp>

#include "support/job.hpp"
#include "support/shared_page.hpp"

namespace {

void run_with_options(const rm::TransportOptions& second_ranks) {
  const CoroutineWorker worker = [](Communicator& comm) { return rm::barrier(comm); };
  rm::run_on_local_network(2, worker, {.transport = "ucx", .rank_options = {{}, second_ranks}});
}

}  // namespace

TEST_CASE("a killed peer is reported to those who wait for it over UCX" * doctest::test_suite("adapter")) {
  const SharedPage<std::array<bool, 3>> told;
  const CoroutineWorker worker = [&](Communicator& comm) -> Steps {
    co_await rm::barrier(comm);
    if (comm.rank() == 2) {
      std::this_thread::sleep_for(100ms);
      std::raise(SIGKILL);
    }
    const std::vector<char> long_message(8 << 20);
    Steps operation = comm.rank() == 0 ? without_result(comm.recv<int>(2)) : comm.send(2, long_message);
    co_await expect_error(std::move(operation), rm::Errc::peer_lost, "rank 2 died", 2);
    const int heard = co_await comm.sendrecv<int>(1 - comm.rank(), comm.rank(), 1 - comm.rank());
    (*told)[static_cast<std::size_t>(comm.rank())] = heard == 1 - comm.rank();
  };
  CHECK_THROWS_WITH_AS(rm::run_on_local_network(3, worker, {.transport = "ucx", .grace = 60s}),
                       doctest::Contains("rank 2 was killed by signal 9"), rm::Error);
  CHECK((*told)[0]);
  CHECK((*told)[1]);
}

TEST_CASE("a killed peer is reported over UCX before its parent has reaped it" * doctest::test_suite("adapter")) {
  const SharedPage<std::atomic<int>> told;
  const CoroutineWorker worker = [&](Communicator& comm) -> Steps {
    std::vector<char> long_message(8 << 20);
    co_await rm::barrier(comm);
    if (comm.rank() == 3) {
      co_await comm.send(0, 7);
      const auto never_finished = comm.start(comm.send(2, long_message));
      co_await comm.recv<int>(2);
      ::kill(::getppid(), SIGSTOP);
      std::raise(SIGKILL);
    }
    if (comm.rank() == 2) {
      const rm::ProbeOptions from_3{.source = 3};
      co_await comm.probe(from_3);
      co_await comm.send(3, 0);
    }
    Steps operation = comm.rank() == 0   ? without_result(comm.recv<int>(3, 1))
                      : comm.rank() == 1 ? comm.send(3, long_message)
                                         : without_result(comm.recv<std::vector<char>>(3));
    co_await expect_error(std::move(operation), rm::Errc::peer_lost, "rank 3 died", 3);
    if (comm.rank() == 0) {
      const int last_words = co_await comm.recv<int>(3);
      expect_equal(last_words, 7);
    }
    if (++*told == 3) {
      ::kill(::getppid(), SIGCONT);
    }
  };
  // The launcher is stopped meanwhile, and so must not be this process.
  const rm::LocalOptions options{.transport = "ucx", .grace = 60s, .mesh = {.buffer_bytes = 1 << 20}};
  const PlainWorker launcher = [&](Communicator& /*comm*/) { rm::run_on_local_network(4, worker, options); };
  CHECK_THROWS_WITH_AS(rm::run_on_local_network(1, launcher), doctest::Contains("rank 3 was killed"), rm::Error);
  CHECK(*told == 3);
}

TEST_CASE("one thread may connect over UCX, and another run the mesh" * doctest::test_suite("adapter")) {
  const auto factory = [](rm::Bootstrap& bootstrap) {
    ucp_worker_attr_t attributes{};
    attributes.field_mask = UCP_WORKER_ATTR_FIELD_THREAD_MODE;
    ::ucp_worker_query(rm::detail::UcxWorker(bootstrap).get(), &attributes);
    expect(attributes.thread_mode != UCS_THREAD_MODE_SINGLE, "the worker is not tied to one thread");
    return std::async(std::launch::async, [&] { return rm::UcxTransport(bootstrap); }).get();
  };
  const auto worker = [](Communicator& comm) { return rm::allreduce(comm, 1, rm::sum); };
  CHECK(rm::run_on_local_network(2, worker, {.transport = factory}) == std::vector{2, 2});
}

TEST_CASE("a rank that computes for longer than UCX's keepalive is not dead" * doctest::test_suite("adapter")) {
  run_job(2, [](Communicator& comm) -> Steps {
    if (comm.rank() == 1) {
      std::this_thread::sleep_for(1500ms);
    }
    const int sum = co_await rm::allreduce(comm, 1, rm::sum);
    expect_equal(sum, 2);
  });
}

TEST_CASE("each rank gets its own UCX options" * doctest::test_suite("adapter")) {
  CHECK_NOTHROW(run_with_options({{"UCX_RNDV_THRESH", "4k"}, {"ZCOPY_THRESH", "2k"}}));
  CHECK_THROWS_WITH_AS(run_with_options({{"RNDV_THRESH", "soon"}}),
                       doctest::Contains("rank 1 threw: UCX cannot set the option RNDV_THRESH to \"soon\""), rm::Error);
  CHECK_THROWS_WITH_AS(run_with_options({{"TLS", "pigeon"}}), doctest::Contains("rank 1 threw: UCX cannot start"),
                       rm::Error);
}

// Last, because it leaves this process with UCX's own thread, which a later fork would not copy.
TEST_CASE("UcxTransport keeps the rules of its concepts" * doctest::test_suite("adapter")) {
  // Within a host UCX notices the end of a process, and these ranks are threads.
  CHECK_NOTHROW(rm::check_transport("ucx", {.reports_death = false}));
}

TEST_CASE("auto takes UCX between hosts, unless a setting is for TCP" * doctest::test_suite("adapter")) {
  const auto is_on_ucx = [](Communicator& comm) {
    expect_equal(comm.wait(rm::allreduce(comm, Words(100'000, 1), rm::sum)), Words(100'000, 3));
    return comm.transport().target<rm::UcxTransport>() != nullptr;
  };
  const rm::TransportOptions apart{{"shared_memory", "off"}};
  CHECK(rm::run_on_local_network(3, is_on_ucx, {.rank_options = {{}, {}, apart}}) == std::vector(3, true));
  CHECK(rm::run_on_local_network(3, is_on_ucx) == std::vector(3, false));
  CHECK(rm::run_on_local_network(3, is_on_ucx, {.rank_options = {{{"keepalive", "9s"}}, {}, apart}}) ==
        std::vector(3, false));
}
