// Ways to hold, return and combine operations that rest on their being plain asio::awaitable values.
#include <chrono>
#include <exception>
#include <optional>
#include <utility>

#include <rankmesh/rankmesh.hpp>

#include <asio/detached.hpp>
#include <asio/experimental/awaitable_operators.hpp>

#include "checks.hpp"

namespace rm = rankmesh;
using namespace std::chrono_literals;

namespace {

asio::awaitable<void> nap(rm::Communicator& comm) {
  asio::steady_timer timer(comm.get_executor(), 1ms);
  co_await timer.async_wait(asio::use_awaitable);
}

asio::awaitable<void> send_after_a_nap(rm::Communicator& comm, int peer, int value) {
  co_await nap(comm);
  co_await comm.send(peer, value);
}

asio::awaitable<int> receive_and_double(rm::Communicator& comm, int peer) {
  const int value = co_await comm.recv<int>(peer);
  co_return 2 * value;
}

template <class Result>
asio::awaitable<Result> pass_on(asio::awaitable<Result> operation) {
  co_return co_await std::move(operation);
}

CASE(a_lambda_that_returns_an_operation_is_a_worker) {
  const auto count = [](rm::Communicator& comm) { return rm::allreduce(comm, 1, rm::sum); };
  require(rm::run_on_local_network(2, count) == std::vector{2, 2});
  require(rm::run(count) == 1);
  rm::run_on_local_network(2, [](rm::Communicator& comm) { return rm::barrier(comm); });
}

CASE(a_lambda_returns_an_operation_or_a_coroutine) {
  const auto worker = [](rm::Communicator& comm) {
    if (comm.rank() == 0) {
      return comm.sendrecv<int>(1, 21, rm::no_peer);
    }
    return receive_and_double(comm, 0);
  };
  require(rm::run_on_local_network(2, worker) == std::vector{0, 42});
}

asio::awaitable<void> hold_operations(rm::Communicator& comm) {
  const int peer = 1 - comm.rank();
  auto operation = comm.send(peer, 1);
  operation = send_after_a_nap(comm, peer, 2);
  co_await std::move(operation);

  std::vector<asio::awaitable<void>> sends;
  sends.push_back(comm.send(peer, 3));
  sends.push_back(send_after_a_nap(comm, peer, 4));
  sends.emplace_back(comm.send(peer, 5));
  for (asio::awaitable<void>& send : sends) {
    co_await std::move(send);
  }

  std::vector<decltype(comm.recv<int>(peer))> receives;
  receives.push_back(comm.recv<int>(peer));
  receives.push_back(receive_and_double(comm, peer));
  receives.push_back(pass_on(comm.recv<int>(peer)));
  receives.push_back(peer < 0 ? receive_and_double(comm, peer) : comm.recv<int>(peer));
  std::string digits;
  for (auto& receive : receives) {
    const int value = co_await std::move(receive);
    digits += std::to_string(value);
  }
  require(digits == "2645");
}

CASE(operations_and_coroutines_share_variables_and_vectors) {
  rm::run_on_local_network(2, hold_operations);
}

asio::awaitable<void> combine_operations(rm::Communicator& comm) {
  using namespace asio::experimental::awaitable_operators;
  const int peer = 1 - comm.rank();
  const int heard = co_await (comm.send(peer, comm.rank()) && comm.recv<int>(peer));
  require(heard == peer);
  const auto [total, doubled] =
      co_await (comm.send(peer, 4) && rm::allreduce(comm, 1, rm::sum) && receive_and_double(comm, peer));
  require(total == 2 && doubled == 8);

  const auto silence = co_await (comm.recv<int>(peer) || nap(comm));
  require(silence.index() == 1);
  co_await rm::barrier(comm);

  // The receive that lost was cancelled, and so does not take this message.
  co_await comm.send(peer, 5);
  asio::steady_timer timer(comm.get_executor(), 1h);
  const auto message = co_await (comm.recv<int>(peer) || timer.async_wait(asio::use_awaitable));
  require(std::get<0>(message) == 5);
}

CASE(operations_combine_with_asio_operators) {
  rm::run_on_local_network(2, combine_operations);
}

asio::awaitable<void> spawn_operations(rm::Communicator& comm) {
  const int peer = 1 - comm.rank();
  const auto executor = comm.get_executor();
  asio::co_spawn(executor, comm.send(peer, 1, 1), asio::detached);
  asio::co_spawn(executor, [&] { return comm.send(peer, 2, 2); }, asio::detached);
  const int first = co_await asio::co_spawn(executor, comm.recv<int>(peer, 1), asio::use_awaitable);
  const auto receive = [&] { return comm.recv<int>(peer, 2); };
  const int second = co_await asio::co_spawn(executor, receive, asio::use_awaitable);
  require(first == 1 && second == 2);

  std::exception_ptr failure;
  asio::cancellation_signal signal;
  const auto keep_failure = [&](std::exception_ptr error, int /*value*/) { failure = std::move(error); };
  asio::co_spawn(executor, comm.recv<int>(comm.rank()), asio::bind_cancellation_slot(signal.slot(), keep_failure));
  co_await nap(comm);
  signal.emit(asio::cancellation_type::terminal);
  while (!failure) {
    co_await nap(comm);
  }
  const auto error = require_throws<rm::Error>([&] { std::rethrow_exception(failure); });
  require(error.code() == asio::error::operation_aborted);
  co_await rm::barrier(comm);
}

CASE(operations_are_spawned_and_cancelled) {
  rm::run_on_local_network(2, spawn_operations);
}

asio::awaitable<void> start_coroutines(rm::Communicator& comm) {
  rm::Request<int> doubled = comm.start(receive_and_double(comm, 1 - comm.rank()));
  rm::Request<void> sent = comm.start(send_after_a_nap(comm, 1 - comm.rank(), 4));
  const int value = co_await doubled.wait();
  co_await sent.wait();
  require(value == 8);
}

CASE(start_and_wait_take_any_coroutine) {
  rm::run_on_local_network(2, start_coroutines);
  rm::run_on_local_network(2, [](rm::Communicator& comm) {
    auto doubled = comm.start(receive_and_double(comm, 1 - comm.rank()));
    comm.wait(send_after_a_nap(comm, 1 - comm.rank(), 3));
    require(comm.wait(doubled.wait()) == 6);
    require(comm.wait(pass_on(rm::allreduce(comm, 1, rm::sum))) == 2);
    comm.wait(start_coroutines(comm));
  });
}

}  // namespace
