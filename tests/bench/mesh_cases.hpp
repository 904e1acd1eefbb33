// The benchmark cases, on rankmesh.
#pragma once

#include <rankmesh/rankmesh.hpp>

#include "cases.hpp"

namespace bench {

class Mesh {
 public:
  static void time(rankmesh::Communicator& comm, std::span<char*> arguments) {
    Mesh mesh(comm);
    time_cases(mesh, comm.rank(), comm.size(), arguments);
  }

  void repeat(Data& data, int iterations) {
    switch (data.kind) {
      case Kind::of<"round_trip">:
        return comm_.wait(round_trips(data, iterations));
      case Kind::of<"message_rate">:
        return comm_.wait(messages(data, iterations));
      case Kind::of<"four_requests">:
      case Kind::of<"many_requests">:
        return comm_.wait(requests(data, iterations));
      case Kind::of<"plain_allreduce">:
        return repeat_blocking(data, iterations, [&](int /*iteration*/) {
          comm_.wait(rankmesh::allreduce_into(comm_, data.in, data.out, rankmesh::sum));
        });
      case Kind::of<"plain_requests">:
        return plain_requests(data, iterations);
      default:
        return comm_.wait(collectives(data, iterations));
    }
  }

  double longest(double time) { return comm_.wait(rankmesh::allreduce(comm_, time, rankmesh::max)); }

 private:
  explicit Mesh(rankmesh::Communicator& comm) : comm_(comm) {}

  asio::awaitable<void> round_trips(Data& data, int iterations) {
    for (int iteration = 0; iteration < iterations; ++iteration) {
      data.stamp(iteration);
      if (data.rank == 0) {
        co_await comm_.send(1, data.in);
        co_await comm_.recv_into(1, data.out);
      } else {
        co_await comm_.recv_into(0, data.out);
        co_await comm_.send(0, data.out);
      }
      data.check_stamp(iteration);
    }
  }

  asio::awaitable<void> messages(Data& data, int iterations) {
    for (int iteration = 0; iteration < iterations; ++iteration) {
      data.stamp(iteration);
      const bool answered = (iteration + 1) % messages_per_answer == 0;
      if (data.rank == 0) {
        co_await comm_.send(1, data.in);
        if (answered) {
          co_await comm_.recv<char>(1);
        }
      } else {
        co_await comm_.recv_into(0, data.out);
        if (answered) {
          co_await comm_.send(0, 'y');
        }
        data.check_stamp(iteration);
      }
    }
  }

  asio::awaitable<void> requests(Data& data, int iterations) {
    std::vector<rankmesh::Request<>> started(2 * data.pieces);
    for (int iteration = 0; iteration < iterations; ++iteration) {
      data.stamp(iteration);
      for (std::size_t piece = 0; piece < data.pieces; ++piece) {
        started[piece] = comm_.start(comm_.recv_into(1 - data.rank, data.piece_of(data.out, piece), piece));
      }
      for (std::size_t piece = 0; piece < data.pieces; ++piece) {
        started[data.pieces + piece] = comm_.start(comm_.send(1 - data.rank, data.piece_of(data.in, piece), piece));
      }
      co_await rankmesh::wait_all(started);
      data.check_stamp(iteration);
    }
  }

  void plain_requests(Data& data, int iterations) {
    auto unrelated = comm_.start(comm_.recv<char>(1 - data.rank, unrelated_tag));
    repeat_blocking(data, iterations, [&](int /*iteration*/) {
      auto receiving = comm_.start(comm_.recv_into(1 - data.rank, data.out));
      auto sending = comm_.start(comm_.send(1 - data.rank, data.in));
      comm_.wait(receiving.wait());
      comm_.wait(sending.wait());
    });
    comm_.wait(comm_.send(1 - data.rank, 'y', unrelated_tag));
    comm_.wait(unrelated.wait());
  }

  asio::awaitable<void> collectives(Data& data, int iterations) {
    for (int iteration = 0; iteration < iterations; ++iteration) {
      data.stamp(iteration);
      co_await collective(data, iteration);
      if (!data.is<"barrier">()) {
        data.check_stamp(iteration);
      }
    }
  }

  asio::awaitable<void> collective(Data& data, int iteration) {
    switch (data.kind) {
      case Kind::of<"broadcast">:
        return rankmesh::broadcast(comm_, data.out, data.root(iteration));
      case Kind::of<"allreduce">:
        return rankmesh::allreduce_into(comm_, data.in, data.out, rankmesh::sum);
      case Kind::of<"allreduce_in_place">:
        return rankmesh::allreduce_into(comm_, data.out, data.out, rankmesh::sum);
      case Kind::of<"allgather">:
        return rankmesh::allgather_into(comm_, data.in, data.out);
      case Kind::of<"alltoall">:
        return rankmesh::alltoall_into(comm_, data.in, data.out);
      default:
        return rankmesh::barrier(comm_);
    }
  }

  rankmesh::Communicator& comm_;
};

}  // namespace bench
