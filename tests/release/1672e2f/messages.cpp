// Sending and receiving, with their errors, timeouts and flow control.
#include <array>
#include <chrono>
#include <cstdint>
#include <span>

#include <rankmesh/rankmesh.hpp>

#include "checks.hpp"

namespace rm = rankmesh;
using namespace std::chrono_literals;

namespace {

asio::awaitable<std::string> first_example(rm::Communicator& comm) {
  const int right = (comm.rank() + 1) % comm.size();
  const int left = (comm.rank() + comm.size() - 1) % comm.size();
  const int neighbour = co_await comm.sendrecv<int>(right, comm.rank(), left);
  const int total = co_await rm::allreduce(comm, comm.rank(), rm::sum);
  co_return "heard from " + std::to_string(neighbour) + ", sum " + std::to_string(total);
}

CASE(the_first_example_runs) {
  const std::vector<std::string> expected{"heard from 3, sum 6", "heard from 0, sum 6", "heard from 1, sum 6",
                                          "heard from 2, sum 6"};
  require(rm::run_on_local_network(4, first_example) == expected);
}

asio::awaitable<void> use_every_receive(rm::Communicator& comm) {
  const int peer = 1 - comm.rank();
  require(comm.size() == 2 && comm.local_size() == 2);
  require(comm.local_rank() == comm.rank() && comm.world_rank(peer) == peer);

  co_await comm.send(peer, comm.rank());
  const auto [source, value] = co_await comm.recv_any<int>();
  require(source == peer && value == peer);
  co_await comm.send(comm.rank(), 5, 1);
  const auto own = co_await comm.recv_any<int>(1);
  require(own.source == comm.rank() && own.value == 5);

  const std::optional<int> nothing = co_await comm.recv_for<int>(peer, 1ms, 2);
  co_await comm.send(peer, 6);
  const std::optional<int> something = co_await comm.recv_for<int>(peer, 1min);
  require(!nothing && something == 6);

  const std::vector<int> pair{comm.rank(), 7};
  std::array<int, 3> room{};
  co_await comm.send(peer, pair, 3);
  const std::size_t count = co_await comm.recv_into(peer, room, 3);
  require(count == 2 && room == std::array{peer, 7, 0});

  const std::size_t swapped = co_await comm.sendrecv_into(peer, room, peer, std::span(room), 4);
  require(swapped == 3 && room == std::array{comm.rank(), 7, 0});
  const int answer = co_await comm.sendrecv<int>(peer, comm.rank(), peer, 5);
  require(answer == peer);
}

CASE(every_receive_gives_what_was_sent) {
  rm::run_on_local_network(2, use_every_receive);
  rm::run_on_local_network(2, use_every_receive, {.transport = "tcp", .threads = true});
}

CASE(tags_keep_messages_apart_and_in_order) {
  enum class Phase { first = 1 };
  using Step = rm::TaggedEnum<"READY", rm::Enumerator{"DONE", 10}>;
  rm::run_on_local_network(2, [](rm::Communicator& comm) {
    const int peer = 1 - comm.rank();
    const rm::Tag wide = std::uint64_t{1} << 63;
    comm.wait(comm.send(peer, 1));
    comm.wait(comm.send(peer, 2));
    comm.wait(comm.send(peer, 3, Phase::first));
    comm.wait(comm.send(peer, 4, Step::of<"DONE">));
    comm.wait(comm.send(peer, 5, wide));
    require(comm.wait(comm.recv<int>(peer, wide)) == 5);
    require(comm.wait(comm.recv<int>(peer, Step::of<"DONE">)) == 4);
    require(comm.wait(comm.recv<int>(peer, Phase::first)) == 3);
    require(comm.wait(comm.recv<int>(peer, {})) == 1);
    require(comm.wait(comm.recv<int>(peer)) == 2);
  });
}

CASE(no_peer_does_nothing) {
  rm::run_on_local_network(1, [](rm::Communicator& comm) {
    std::vector<int> room(2);
    comm.wait(comm.send(rm::no_peer, 1));
    require(comm.wait(comm.recv<int>(rm::no_peer)) == 0);
    require(!comm.wait(comm.recv_for<int>(rm::no_peer, 1h)));
    require(comm.wait(comm.recv_into(rm::no_peer, room)) == 0);
    require(comm.wait(comm.sendrecv<int>(rm::no_peer, 1, rm::no_peer)) == 0);
    require_error(rm::Errc::invalid_argument, [&] { comm.wait(comm.send(-1, 1)); });
    require_error(rm::Errc::invalid_argument, [&] { comm.wait(comm.recv<int>(1)); });
  });
}

CASE(a_wrong_receive_leaves_the_message) {
  rm::run_on_local_network(2, [](rm::Communicator& comm) {
    const int peer = 1 - comm.rank();
    std::vector<int> room(2);
    comm.wait(comm.send(peer, std::vector{1, 2, 3}));
    require_error(rm::Errc::mismatch, [&] { comm.wait(comm.recv<int>(peer)); });
    require_error(rm::Errc::truncated, [&] { comm.wait(comm.recv_into(peer, room)); });
    require(comm.wait(comm.recv<std::vector<int>>(peer)) == std::vector{1, 2, 3});
  });
}

CASE(a_timeout_names_the_peer_and_can_be_lifted) {
  rm::run_on_local_network(2, [](rm::Communicator& comm) {
    if (comm.rank() == 0) {
      comm.set_timeout(10ms);
      const auto error = require_throws<rm::Error>([&] { comm.wait(comm.recv<int>(1, 9)); });
      require(error.code() == rm::Errc::timeout && error.peer() == 1);
      comm.set_timeout(std::chrono::seconds::max());
    }
    comm.wait(rm::barrier(comm));
  });
}

CASE(what_a_rank_sent_outlives_it) {
  rm::run_on_local_network(2, [](rm::Communicator& comm) {
    if (comm.rank() == 1) {
      comm.wait(comm.send(0, 8));
      return;
    }
    const auto error = require_throws<rm::Error>([&] { comm.wait(comm.recv<int>(1, 9)); });
    require(error.code() == rm::Errc::peer_lost && error.peer() == 1);
    require(comm.wait(comm.recv<int>(1)) == 8);
    require_error(rm::Errc::peer_lost, [&] { comm.wait(comm.recv_any<int>()); });
  });
}

CASE(two_ranks_send_16_mib_before_receiving) {
  const auto worker = [](rm::Communicator& comm) {
    const std::string text(std::size_t{16} << 20, 'x');
    comm.wait(comm.send(1 - comm.rank(), text));
    require(comm.wait(comm.recv<std::string>(1 - comm.rank())) == text);
  };
  rm::run_on_local_network(2, worker, {.transport = "shm"});
  rm::run_on_local_network(2, worker, {.transport = "tcp"});
}

}  // namespace
