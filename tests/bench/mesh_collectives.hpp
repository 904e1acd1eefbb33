// The cases that are one call an iteration, on rankmesh, in each way of calling.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <rankmesh/communicator.hpp>

#include "cases.hpp"

namespace bench::mesh {

using rankmesh::Communicator;

template <class Call>
asio::awaitable<void> await_each(Communicator& comm, Data& data, int iterations, Call call) {
  const bool started = data.way == Way::of<"started">;
  for (int iteration = 0; iteration < iterations; ++iteration) {
    data.stamp(iteration);
    if (started) {
      auto request = comm.start(call(iteration));
      co_await request.wait();
    } else {
      co_await call(iteration);
    }
    data.check(iteration);
  }
}

/// `call(iteration)` gives an operation that leaves its result in `data.out`.
template <class Call>
void repeat_call(Communicator& comm, Data& data, int iterations, Call call) {
  if (data.way == Way::of<"plain">) {
    repeat_blocking(data, iterations, [&](int iteration) { comm.wait(call(iteration)); });
  } else {
    comm.wait(await_each(comm, data, iterations, call));
  }
}

inline asio::awaitable<void> collective_into(Communicator& comm, Data& data, int iteration) {
  switch (data.kind) {
    case Kind::of<"broadcast">:
      return rankmesh::broadcast(comm, data.out, data.root(iteration));
    case Kind::of<"allreduce">:
      return rankmesh::allreduce_into(comm, data.in, data.out, rankmesh::sum);
    case Kind::of<"allreduce_in_place">:
      return rankmesh::allreduce_into(comm, data.out, data.out, rankmesh::sum);
    case Kind::of<"reduce">:
      return rankmesh::reduce_into(comm, data.in, data.out, rankmesh::sum, data.root(iteration));
    case Kind::of<"scan">:
      return rankmesh::scan_into(comm, data.in, data.out, rankmesh::sum);
    case Kind::of<"reduce_scatter">:
      return rankmesh::reduce_scatter_into(comm, data.in, data.out, rankmesh::sum);
    case Kind::of<"gather">:
      return rankmesh::gather_into(comm, data.in, data.out, data.root(iteration));
    case Kind::of<"scatter">:
      return rankmesh::scatter_into(comm, data.in, data.out, data.root(iteration));
    case Kind::of<"allgather">:
      return rankmesh::allgather_into(comm, data.in, data.out);
    case Kind::of<"alltoall">:
      return rankmesh::alltoall_into(comm, data.in, data.out);
    case Kind::of<"allgather_uneven">:
      return rankmesh::allgather_into(comm, data.in, data.out, data.layout.out.counts);
    case Kind::of<"alltoall_uneven">:
      return rankmesh::alltoall_into(comm, data.in, data.layout.in.counts, data.out, data.layout.out.counts);
    default:
      return rankmesh::barrier(comm);
  }
}

template <class Call>
asio::awaitable<void> await_values(Data& data, int iterations, Call call) {
  for (int iteration = 0; iteration < iterations; ++iteration) {
    data.stamp(iteration);
    const auto result = co_await call(iteration);
    data.check(iteration, result);
  }
}

inline void collectives_by_value(Communicator& comm, Data& data, int iterations) {
  std::vector<std::span<const float>> parts(data.layout.in.size());
  for (std::size_t part = 0; part < parts.size(); ++part) {
    parts[part] = data.in_part(part);
  }
  const auto repeat = [&](auto call) { comm.wait(await_values(data, iterations, call)); };
  switch (data.kind) {
    case Kind::of<"allreduce">:
      return repeat([&](int /*iteration*/) { return rankmesh::allreduce(comm, data.in, rankmesh::sum); });
    case Kind::of<"reduce">:
      return repeat(
          [&](int iteration) { return rankmesh::reduce(comm, data.in, rankmesh::sum, data.root(iteration)); });
    case Kind::of<"scan">:
      return repeat([&](int /*iteration*/) { return rankmesh::scan(comm, data.in, rankmesh::sum); });
    case Kind::of<"reduce_scatter">:
      return repeat([&](int /*iteration*/) { return rankmesh::reduce_scatter(comm, parts, rankmesh::sum); });
    case Kind::of<"gather">:
      return repeat([&](int iteration) { return rankmesh::gather(comm, data.in, data.root(iteration)); });
    case Kind::of<"scatter">:
      return repeat([&](int iteration) { return rankmesh::scatter(comm, parts, data.root(iteration)); });
    case Kind::of<"allgather">:
      return repeat([&](int /*iteration*/) { return rankmesh::allgather(comm, data.in); });
    default:
      return repeat([&](int /*iteration*/) { return rankmesh::alltoall(comm, parts); });
  }
}

inline asio::awaitable<void> splits(Communicator& comm, Data& data, int iterations) {
  for (int iteration = 0; iteration < iterations; ++iteration) {
    const Communicator group = co_await comm.split(data.color(), data.key());
    expect(Place{.rank = group.rank(), .size = group.size()} == data.in_subgroup());
  }
}

}  // namespace bench::mesh
