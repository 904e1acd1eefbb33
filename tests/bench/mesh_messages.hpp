// The cases that send messages, on rankmesh.
#pragma once

#include <cstddef>
#include <vector>

#include <rankmesh/communicator.hpp>

#include "cases.hpp"

namespace bench::mesh {

using rankmesh::Communicator;

inline asio::awaitable<void> round_trips(Communicator& comm, Data& data, int iterations) {
  for (int iteration = 0; iteration < iterations; ++iteration) {
    data.stamp(iteration);
    if (data.rank == 0) {
      co_await comm.send(1, data.in);
      co_await comm.recv_into(1, data.out);
    } else {
      co_await comm.recv_into(0, data.out);
      co_await comm.send(0, data.out);
    }
    data.check(iteration);
  }
}

inline void plain_round_trips(Communicator& comm, Data& data, int iterations) {
  repeat_blocking(data, iterations, [&](int /*iteration*/) {
    if (data.rank == 0) {
      comm.wait(comm.send(1, data.in));
      comm.wait(comm.recv_into(1, data.out));
    } else {
      comm.wait(comm.recv_into(0, data.out));
      comm.wait(comm.send(0, data.out));
    }
  });
}

/// The sender's side of message_rate and of recv_any.
inline asio::awaitable<void> send_stream(Communicator& comm, Data& data, int iterations, int receiver) {
  for (int iteration = 0; iteration < iterations; ++iteration) {
    data.stamp(iteration);
    co_await comm.send(receiver, data.in);
    if (is_answered(iteration)) {
      co_await comm.recv<char>(receiver);
    }
  }
}

inline asio::awaitable<void> receive_stream(Communicator& comm, Data& data, int iterations) {
  for (int iteration = 0; iteration < iterations; ++iteration) {
    co_await comm.recv_into(0, data.out);
    if (is_answered(iteration)) {
      co_await comm.send(0, 'y');
    }
    data.check(iteration);
  }
}

/// An iteration is one message for each sender, whoever it comes from.
inline asio::awaitable<void> receive_from_any(Communicator& comm, Data& data, int iterations) {
  std::vector<int> received(static_cast<std::size_t>(data.size));
  for (int message = 0; message < iterations * (data.size - 1); ++message) {
    const auto [source, values] = co_await comm.recv_any<std::vector<float>>();
    const int iteration = received[static_cast<std::size_t>(source)]++;
    if (is_answered(iteration)) {
      co_await comm.send(source, 'y');
    }
    data.check_message(iteration, source, values);
  }
}

inline asio::awaitable<void> ring_requests(Communicator& comm, Data& data, int iterations) {
  const std::size_t pieces = data.layout.in.size();
  const Ring ring(data);
  std::vector<rankmesh::Request<>> started(2 * pieces);
  for (int iteration = 0; iteration < iterations; ++iteration) {
    data.stamp(iteration);
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      started[piece] = comm.start(comm.recv_into(ring.source(piece), data.out_part(piece), piece));
    }
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      started[pieces + piece] = comm.start(comm.send(ring.target(piece), data.in_part(piece), piece));
    }
    co_await rankmesh::wait_all(started);
    data.check(iteration);
  }
}

inline void plain_requests(Communicator& comm, Data& data, int iterations) {
  const Ring ring(data);
  auto unrelated = comm.start(comm.recv<char>(ring.below, unrelated_tag));
  repeat_blocking(data, iterations, [&](int /*iteration*/) {
    auto receiving = comm.start(comm.recv_into(ring.below, data.out));
    auto sending = comm.start(comm.send(ring.above, data.in));
    comm.wait(receiving.wait());
    comm.wait(sending.wait());
  });
  comm.wait(comm.send(ring.above, 'y', unrelated_tag));
  comm.wait(unrelated.wait());
}

}  // namespace bench::mesh
