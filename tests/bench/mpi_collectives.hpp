// The collective cases, on MPI.
#pragma once

#include <mpi.h>

#include <vector>

#include "cases.hpp"

namespace bench::mpi {

/// One call, which leaves its result at `out`.
inline void collective_into(MPI_Comm comm, const Data& data, int iteration, float* out) {
  const auto call = [&](auto blocking, auto starting, auto... arguments) {
    if (data.way == Way::of<"started">) {
      MPI_Request request = MPI_REQUEST_NULL;
      starting(arguments..., comm, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
      blocking(arguments..., comm);
    }
  };
  const float* const in = data.in.data();
  const Parts& sent = data.layout.in;
  const Parts& received = data.layout.out;
  const int count = sent.counts.front();
  switch (data.kind) {
    case Kind::of<"broadcast">:
      return call(MPI_Bcast, MPI_Ibcast, out, count, MPI_FLOAT, data.root(iteration));
    case Kind::of<"allreduce">:
      return call(MPI_Allreduce, MPI_Iallreduce, in, out, count, MPI_FLOAT, MPI_SUM);
    case Kind::of<"allreduce_in_place">:
      return call(MPI_Allreduce, MPI_Iallreduce, MPI_IN_PLACE, out, count, MPI_FLOAT, MPI_SUM);
    case Kind::of<"reduce">:
      return call(MPI_Reduce, MPI_Ireduce, in, out, count, MPI_FLOAT, MPI_SUM, data.root(iteration));
    case Kind::of<"scan">:
      return call(MPI_Scan, MPI_Iscan, in, out, count, MPI_FLOAT, MPI_SUM);
    case Kind::of<"reduce_scatter">:
      return call(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in, out, count, MPI_FLOAT, MPI_SUM);
    case Kind::of<"gather">:
      return call(MPI_Gather, MPI_Igather, in, count, MPI_FLOAT, out, count, MPI_FLOAT, data.root(iteration));
    case Kind::of<"scatter">:
      return call(MPI_Scatter, MPI_Iscatter, in, count, MPI_FLOAT, out, count, MPI_FLOAT, data.root(iteration));
    case Kind::of<"allgather">:
      return call(MPI_Allgather, MPI_Iallgather, in, count, MPI_FLOAT, out, count, MPI_FLOAT);
    case Kind::of<"alltoall">:
      return call(MPI_Alltoall, MPI_Ialltoall, in, count, MPI_FLOAT, out, count, MPI_FLOAT);
    case Kind::of<"allgather_uneven">:
      return call(MPI_Allgatherv, MPI_Iallgatherv, in, count, MPI_FLOAT, out, received.counts.data(),
                  received.starts.data(), MPI_FLOAT);
    case Kind::of<"alltoall_uneven">:
      return call(MPI_Alltoallv, MPI_Ialltoallv, in, sent.counts.data(), sent.starts.data(), MPI_FLOAT, out,
                  received.counts.data(), received.starts.data(), MPI_FLOAT);
    default:
      return call(MPI_Barrier, MPI_Ibarrier);
  }
}

inline void collectives(MPI_Comm comm, Data& data, int iterations) {
  repeat_blocking(data, iterations, [&](int iteration) { collective_into(comm, data, iteration, data.out.data()); });
}

inline void collectives_by_value(MPI_Comm comm, Data& data, int iterations) {
  for (int iteration = 0; iteration < iterations; ++iteration) {
    data.stamp(iteration);
    std::vector<float> result(data.has_result(iteration) ? data.out.size() : 0);
    collective_into(comm, data, iteration, result.data());
    data.check(iteration, result);
  }
}

inline Place place_in(MPI_Comm comm) {
  Place place;
  MPI_Comm_rank(comm, &place.rank);
  MPI_Comm_size(comm, &place.size);
  return place;
}

inline void splits(MPI_Comm comm, Data& data, int iterations) {
  for (int iteration = 0; iteration < iterations; ++iteration) {
    MPI_Comm group = MPI_COMM_NULL;
    MPI_Comm_split(comm, data.color(), data.key(), &group);
    expect(place_in(group) == data.in_subgroup());
    MPI_Comm_free(&group);
  }
}

}  // namespace bench::mpi
