// How the suites that run on every transport start their ranks, and what their workers have in common.
//
// Each test program links one definition of `run_job` and `run_plain_job`, which decides the transport.
#pragma once

#include <fcntl.h>

#include <array>
#include <chrono>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/rankmesh.hpp>
#include <rankmesh/util/detail/settings.hpp>

#include "support/expect.hpp"
#include "support/samples.hpp"

using namespace std::chrono_literals;
using rm::Communicator;

using Steps = asio::awaitable<void>;
using CoroutineWorker = std::function<Steps(Communicator&)>;
using PlainWorker = std::function<void(Communicator&)>;

inline constexpr int most_ranks = 11;
inline constexpr std::array rank_counts{1, 2, 3, 4, 5, 7, 8, most_ranks};

/// For the cases of the suite "deaths", which start their own jobs and also run over UCX and TLS.
inline std::vector<const char*> transports_that_report_deaths() {
  using Names = std::vector<const char*>;
  const std::optional<std::string> variant = rm::detail::environment_variable("RANKMESH_TEST_VARIANT");
  return variant == "ucx" ? Names{"ucx"} : variant == "tls" ? Names{"tls"} : Names{"shm", "tcp"};
}

/// Runs `worker` on each of `ranks` ranks, and throws if any of them does. Ranks may be threads that share `worker`.
void run_job(int ranks, const CoroutineWorker& worker, const rm::MeshOptions& options = {});
void run_plain_job(int ranks, const PlainWorker& worker, const rm::MeshOptions& options = {});

/// Runs `worker` on the world, then on a group of the same ranks in reverse.
inline void run_on_world_and_group(int ranks, const CoroutineWorker& worker) {
  run_job(ranks, [&](Communicator& world) -> Steps {
    Communicator reversed = co_await world.split(0, -world.rank());
    co_await worker(world);
    co_await worker(reversed);
  });
}

inline void run_at_every_size(const CoroutineWorker& worker) {
  for (const int ranks : rank_counts) {
    run_on_world_and_group(ranks, worker);
  }
}

/// Awaits `operation`, which must throw an `Error` with this code and peer, whose text `mentions` the pattern.
template <class T>
Steps expect_error(asio::awaitable<T> operation, std::error_code code, std::string pattern, int peer = whichever_peer,
                   Where where = Where::current()) {
  try {
    co_await std::move(operation);
  } catch (const rm::Error& error) {
    check_error(error, code, pattern, peer, where);
    co_return;
  }
  fail_check(concat("expected ", code.message(), ", but nothing was thrown"), where);
}

template <class T>
Steps without_result(asio::awaitable<T> operation) {
  co_await std::move(operation);
}

inline Steps pause_for(std::chrono::milliseconds time) {
  const asio::any_io_executor executor = co_await asio::this_coro::executor;
  asio::steady_timer timer(executor, time);
  co_await timer.async_wait(asio::use_awaitable);
}

/// A barrier by point-to-point messages, for a communicator whose collectives have failed.
inline Steps meet_by_messages(Communicator& comm) {
  constexpr rm::Tag meeting = 0x6D65'6574;
  for (int peer = 0; peer < comm.size(); ++peer) {
    co_await comm.send(peer, true, meeting);
  }
  for (int peer = 0; peer < comm.size(); ++peer) {
    co_await comm.recv<bool>(peer, meeting);
  }
}

/// Opens nothing itself, so ranks that are threads can all count at once.
inline int count_descriptors() {
  constexpr int highest = 2048;
  int count = 0;
  for (int descriptor = 0; descriptor < highest; ++descriptor) {
    count += ::fcntl(descriptor, F_GETFD) >= 0 ? 1 : 0;
  }
  return count;
}

/// Counts while every rank is between two barriers, so that none is starting up or closing.
inline asio::awaitable<int> count_descriptors_together(Communicator& comm) {
  co_await rm::barrier(comm);
  const int count = count_descriptors();
  co_await rm::barrier(comm);
  co_return count;
}
