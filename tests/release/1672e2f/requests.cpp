// When operations start, what they own, and what a request does.
#include <chrono>
#include <optional>
#include <utility>

#include <rankmesh/rankmesh.hpp>

#include "checks.hpp"

namespace rm = rankmesh;
using namespace std::chrono_literals;

namespace {

asio::awaitable<void> overlap(rm::Communicator& comm) {
  const int peer = 1 - comm.rank();
  std::vector<int> edge(2);
  const std::vector<int> own(2, comm.rank());
  auto halo = comm.start(comm.recv_into(peer, edge));
  rm::Request<int> total = comm.start(rm::allreduce(comm, 2, rm::sum));
  rm::Request<void> sent = comm.start(comm.send(peer, own));
  while (!std::as_const(halo).done()) {
    co_await comm.progress();
  }
  const std::size_t count = co_await halo.wait();
  const int sum = co_await total.wait();
  co_await sent.wait();
  require(count == 2 && edge[1] == peer && sum == 4);
}

CASE(requests_overlap) {
  rm::run_on_local_network(2, overlap);
}

CASE(requests_move_and_match_in_the_order_of_starting) {
  rm::run_on_local_network(2, [](rm::Communicator& comm) {
    const int peer = 1 - comm.rank();
    std::vector<rm::Request<int>> requests;
    requests.push_back(comm.start(comm.recv<int>(peer)));
    requests.push_back(comm.start(comm.recv<int>(peer)));
    requests.push_back(comm.start(rm::allreduce(comm, 1, rm::sum)));
    requests.push_back(comm.start(rm::allreduce(comm, 10, rm::sum)));
    comm.wait(comm.send(peer, 7));
    comm.wait(comm.send(peer, 8));
    for (const int expected : {20, 2, 8, 7}) {
      rm::Request<int> last = std::move(requests.back());
      requests.pop_back();
      require(comm.wait(last.wait()) == expected);
    }
  });
}

CASE(an_operation_starts_when_it_is_awaited) {
  rm::run_on_local_network(1, [](rm::Communicator& comm) {
    int borrowed = 1;
    auto later = comm.send(0, borrowed);
    auto owning = comm.send(0, std::string(100, 'x'));
    {
      const auto never = comm.send(0, 9);
    }
    require(!comm.wait(comm.recv_for<int>(0, 1ms)));
    borrowed = 2;
    comm.wait(std::move(owning));
    comm.wait(std::move(later));
    require(comm.wait(comm.recv<std::string>(0)) == std::string(100, 'x'));
    require(comm.wait(comm.recv<int>(0)) == 2);
  });
}

CASE(a_request_gives_its_failure_when_it_is_awaited) {
  rm::run_on_local_network(1, [](rm::Communicator& comm) {
    auto request = comm.start(comm.recv<double>(0));
    require(!request.done());
    comm.wait(comm.send(0, 1));
    require_error(rm::Errc::mismatch, [&] { comm.wait(request.wait()); });
  });
}

CASE(a_request_that_was_seen_done_has_consumed_its_message) {
  rm::run_on_local_network(2, [](rm::Communicator& comm) {
    const int peer = 1 - comm.rank();
    comm.wait(comm.send(peer, 1));
    comm.wait(comm.send(peer, 2));
    {
      const auto request = comm.start(comm.recv<int>(peer));
      while (!request.done()) {
        comm.wait(comm.progress());
      }
    }
    require(comm.wait(comm.recv<int>(peer)) == 2);
  });
}

CASE(a_dropped_receive_is_withdrawn) {
  rm::run_on_local_network(2, [](rm::Communicator& comm) {
    const int peer = 1 - comm.rank();
    std::vector<int> room{0};
    {
      const auto dropped = comm.start(comm.recv_into(peer, room));
    }
    comm.wait(rm::barrier(comm));
    comm.wait(comm.send(peer, std::vector{5}));
    require(comm.wait(comm.recv<std::vector<int>>(peer)) == std::vector{5});
    require(room[0] == 0);
  });
}

CASE(a_dropped_send_goes_on_from_a_copy) {
  rm::run_on_local_network(2, [](rm::Communicator& comm) {
    std::string text(std::size_t{4} << 20, 'x');
    if (comm.rank() == 0) {
      {
        const auto dropped = comm.start(comm.send(1, text));
      }
      text.assign(text.size(), 'y');
    } else {
      require(comm.wait(comm.recv<std::string>(0)) == text);
    }
    comm.wait(rm::barrier(comm));
  });
}

CASE(a_dropped_collective_is_cancelled) {
  rm::run_on_local_network(3, [](rm::Communicator& comm) {
    rm::Communicator group = comm.wait(comm.split(0));
    // Rank 2 never joins, so the barrier cannot complete first.
    if (comm.rank() == 0) {
      const auto dropped = comm.start(rm::barrier(group));
    } else if (comm.rank() == 1) {
      require_error(rm::Errc::cancelled, [&] { comm.wait(rm::barrier(group)); });
    }
    comm.wait(rm::barrier(comm));
  });
}

asio::awaitable<void> wait_inside_a_coroutine(rm::Communicator& comm) {
  require_throws<rm::Error>([&] { comm.wait(comm.progress()); });
  co_return;
}

CASE(wait_throws_inside_a_coroutine) {
  rm::run_on_local_network(1, wait_inside_a_coroutine);
}

}  // namespace
