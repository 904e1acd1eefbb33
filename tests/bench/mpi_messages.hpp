// The cases that send messages, on MPI.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <span>
#include <vector>

#include "cases.hpp"

namespace bench::mpi {

inline void send(MPI_Comm comm, int peer, std::span<const float> values, int tag = 0) {
  MPI_Send(values.data(), static_cast<int>(values.size()), MPI_FLOAT, peer, tag, comm);
}

inline void receive(MPI_Comm comm, int peer, std::span<float> values, MPI_Status* status = MPI_STATUS_IGNORE) {
  MPI_Recv(values.data(), static_cast<int>(values.size()), MPI_FLOAT, peer, 0, comm, status);
}

inline void round_trips(MPI_Comm comm, Data& data, int iterations) {
  repeat_blocking(data, iterations, [&](int /*iteration*/) {
    if (data.rank == 0) {
      send(comm, 1, data.in);
      receive(comm, 1, data.out);
    } else {
      receive(comm, 0, data.out);
      send(comm, 0, data.out);
    }
  });
}

inline void send_stream(MPI_Comm comm, Data& data, int iterations, int receiver) {
  for (int iteration = 0; iteration < iterations; ++iteration) {
    data.stamp(iteration);
    send(comm, receiver, data.in);
    if (is_answered(iteration)) {
      receive(comm, receiver, {});
    }
  }
}

inline void receive_stream(MPI_Comm comm, Data& data, int iterations) {
  for (int iteration = 0; iteration < iterations; ++iteration) {
    receive(comm, 0, data.out);
    if (is_answered(iteration)) {
      send(comm, 0, {});
    }
    data.check(iteration);
  }
}

/// Each message goes into a new vector, since that is what `recv_any` gives.
inline void receive_from_any(MPI_Comm comm, Data& data, int iterations) {
  std::vector<int> received(static_cast<std::size_t>(data.size));
  for (int message = 0; message < iterations * (data.size - 1); ++message) {
    std::vector<float> values(data.in.size());
    MPI_Status status;
    receive(comm, MPI_ANY_SOURCE, values, &status);
    const int iteration = received[static_cast<std::size_t>(status.MPI_SOURCE)]++;
    if (is_answered(iteration)) {
      send(comm, status.MPI_SOURCE, {});
    }
    data.check_message(iteration, status.MPI_SOURCE, values);
  }
}

inline void ring_shifts(MPI_Comm comm, Data& data, int iterations) {
  const int count = data.layout.in.total;
  const Ring ring(data);
  repeat_blocking(data, iterations, [&](int /*iteration*/) {
    MPI_Sendrecv(data.in.data(), count, MPI_FLOAT, ring.above, 0, data.out.data(), count, MPI_FLOAT, ring.below, 0,
                 comm, MPI_STATUS_IGNORE);
  });
}

inline void ring_requests(MPI_Comm comm, Data& data, int iterations) {
  const std::size_t pieces = data.layout.in.size();
  const int count = data.layout.in.counts.front();
  const Ring ring(data);
  std::vector<MPI_Request> started(2 * pieces);
  repeat_blocking(data, iterations, [&](int /*iteration*/) {
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      MPI_Irecv(data.out_part(piece).data(), count, MPI_FLOAT, ring.source(piece), static_cast<int>(piece), comm,
                &started[piece]);
    }
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      MPI_Isend(data.in_part(piece).data(), count, MPI_FLOAT, ring.target(piece), static_cast<int>(piece), comm,
                &started[pieces + piece]);
    }
    MPI_Waitall(static_cast<int>(started.size()), started.data(), MPI_STATUSES_IGNORE);
  });
}

inline void plain_requests(MPI_Comm comm, Data& data, int iterations) {
  const int count = data.layout.in.total;
  const Ring ring(data);
  MPI_Request unrelated = MPI_REQUEST_NULL;
  MPI_Irecv(nullptr, 0, MPI_FLOAT, ring.below, unrelated_tag, comm, &unrelated);
  repeat_blocking(data, iterations, [&](int /*iteration*/) {
    MPI_Request receiving = MPI_REQUEST_NULL;
    MPI_Request sending = MPI_REQUEST_NULL;
    MPI_Irecv(data.out.data(), count, MPI_FLOAT, ring.below, 0, comm, &receiving);
    MPI_Isend(data.in.data(), count, MPI_FLOAT, ring.above, 0, comm, &sending);
    MPI_Wait(&receiving, MPI_STATUS_IGNORE);
    MPI_Wait(&sending, MPI_STATUS_IGNORE);
  });
  send(comm, ring.above, {}, unrelated_tag);
  MPI_Wait(&unrelated, MPI_STATUS_IGNORE);
}

}  // namespace bench::mpi
