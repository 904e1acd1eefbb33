// What <rankmesh/rankmesh.hpp> gives with no other header of rankmesh or Asio, and the exact types of operations.
#include <rankmesh/rankmesh.hpp>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <optional>
#include <span>

#include "checks.hpp"

namespace rm = rankmesh;
using namespace std::chrono_literals;

namespace {

template <class Operation, class Result>
constexpr bool gives = std::same_as<Operation, asio::awaitable<Result>>;

using Numbers = std::vector<int>;

[[maybe_unused]] void messages_are_awaitables(rm::Communicator& comm, Numbers& numbers, rm::Request<int>& request) {
  static_assert(gives<decltype(comm.send(1, 2)), void>);
  static_assert(gives<decltype(comm.send(1, numbers, 7)), void>);
  static_assert(gives<decltype(comm.recv<int>(1)), int>);
  static_assert(gives<decltype(comm.recv_for<int>(1, 1s)), std::optional<int>>);
  static_assert(gives<decltype(comm.recv_into(1, numbers)), std::size_t>);
  static_assert(gives<decltype(comm.sendrecv<double>(1, 2, 3)), double>);
  static_assert(gives<decltype(comm.sendrecv_into(1, numbers, 3, numbers)), std::size_t>);
  static_assert(gives<decltype(comm.recv_any<int>()), decltype(comm.wait(comm.recv_any<int>()))>);
  static_assert(gives<decltype(comm.progress()), void>);
  static_assert(gives<decltype(comm.split(0)), rm::Communicator>);
  static_assert(gives<decltype(comm.close()), void>);
  static_assert(gives<decltype(request.wait()), int>);
  static_assert(std::same_as<decltype(request.done()), bool>);
  static_assert(std::same_as<decltype(comm.start(comm.recv<int>(1))), rm::Request<int>>);
  static_assert(std::same_as<decltype(comm.start(comm.send(1, 2))), rm::Request<void>>);
  static_assert(std::same_as<decltype(comm.wait(comm.recv<int>(1))), int>);
}

[[maybe_unused]] void collectives_are_awaitables(rm::Communicator& comm, Numbers& numbers) {
  static_assert(gives<decltype(rm::barrier(comm)), void>);
  static_assert(gives<decltype(rm::broadcast(comm, numbers, 0)), void>);
  static_assert(gives<decltype(rm::allreduce(comm, 1, rm::sum)), int>);
  static_assert(gives<decltype(rm::allreduce(comm, std::span(numbers), rm::sum)), Numbers>);
  static_assert(gives<decltype(rm::allreduce_into(comm, numbers, numbers, rm::sum)), void>);
  static_assert(gives<decltype(rm::reduce(comm, 1, rm::sum, 0)), std::optional<int>>);
  static_assert(gives<decltype(rm::scan(comm, 1, rm::sum)), int>);
  static_assert(gives<decltype(rm::gather(comm, 1, 0)), std::optional<Numbers>>);
  static_assert(gives<decltype(rm::allgather(comm, 1)), Numbers>);
  static_assert(gives<decltype(rm::allgather_into(comm, numbers, numbers)), void>);
  static_assert(gives<decltype(rm::scatter(comm, numbers, 0)), int>);
  static_assert(gives<decltype(rm::alltoall(comm, numbers)), Numbers>);
  static_assert(gives<decltype(rm::alltoall_into(comm, numbers, numbers)), void>);
  static_assert(gives<decltype(rm::reduce_scatter(comm, numbers, rm::sum)), int>);
}

[[maybe_unused]] void the_rest_are_awaitables(rm::Communicator& comm, rm::TaskManager& farm, Numbers& tasks,
                                              int (&task)(int), void (&on_result)(std::size_t, int),
                                              rm::TimerTotals& totals, rm::TcpTransport& transport) {
  static_assert(gives<decltype(farm.map(task, tasks)), Numbers>);
  static_assert(gives<decltype(farm.try_map(task, tasks)), std::vector<rm::TaskResult<int>>>);
  static_assert(gives<decltype(farm.stream(task, tasks, on_result)), void>);
  static_assert(gives<decltype(farm.iterate(tasks).next()), std::optional<int>>);
  static_assert(gives<decltype(totals.summarize(comm)), rm::TimerSummary>);
  static_assert(
      gives<decltype(rm::connect(comm.get_executor(), std::move(transport))), rm::BasicCommunicator<rm::TcpTransport>>);
}

static_assert(std::derived_from<rm::Error, std::system_error>);
static_assert(std::derived_from<rm::TaskError, rm::Error>);

asio::awaitable<int> pause_and_answer() {
  const auto executor = co_await asio::this_coro::executor;
  asio::steady_timer timer(executor, 1ms);
  co_await timer.async_wait(asio::use_awaitable);
  co_await asio::post(executor, asio::use_awaitable);
  co_return 42;
}

CASE(the_header_brings_asio) {
  asio::io_context io;
  int total = 0;
  asio::post(io, [&] { ++total; });
  asio::co_spawn(io, pause_and_answer(), [&](const std::exception_ptr& /*error*/, int answer) { total += answer; });
  io.run();
  require(total == 43);
}

CASE(the_header_brings_the_utilities) {
  const rm::PerfTimer timer{"quiet", 1h, false};
  require(rm::hash64bits(1) == 0x1cd31c76e8aaa56f);
  require(rm::split_ranks(8, 4).size() == 2);
  require(rm::TaggedEnum<"A", "B">::of<"B">.value() == 1);
  require(!rm::LazyLoader{"libm.so.6"}.loaded());
  require(rm::log_enabled(rm::LogLevel::error));
}

CASE(every_error_code_is_its_own) {
  using rm::Errc;
  const std::vector<std::error_code> codes{
      Errc::peer_lost, Errc::timeout, Errc::mismatch, Errc::truncated,     Errc::invalid_argument, Errc::protocol,
      Errc::cancelled, Errc::closed,  Errc::system,   Errc::worker_failed, Errc::task_failed};
  for (const std::error_code& code : codes) {
    require(code && std::ranges::count(codes, code) == 1);
  }
}

}  // namespace
