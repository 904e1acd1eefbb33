// Runs the benchmark cases on a rankmesh communicator.
#pragma once

#include <optional>
#include <span>

#include <rankmesh/rankmesh.hpp>

#include "cases.hpp"
#include "mesh_collectives.hpp"
#include "mesh_messages.hpp"

namespace bench {

class Mesh {
 public:
  static void time(rankmesh::Communicator& world, std::span<char*> arguments) {
    Mesh library(world);
    time_cases(library, world.rank(), world.size(), arguments);
  }

  void repeat(Data& data, int iterations) {
    rankmesh::Communicator& comm = data.subgroup ? subgroup() : world_;
    if (data.way == Way::of<"by_value">) {
      return mesh::collectives_by_value(comm, data, iterations);
    }
    switch (data.kind) {
      case Kind::of<"round_trip">:
        return data.way == Way::of<"plain"> ? mesh::plain_round_trips(comm, data, iterations)
                                            : comm.wait(mesh::round_trips(comm, data, iterations));
      case Kind::of<"message_rate">:
        return comm.wait(data.rank == 0 ? mesh::send_stream(comm, data, iterations, 1)
                                        : mesh::receive_stream(comm, data, iterations));
      case Kind::of<"recv_any">:
        return comm.wait(data.rank == 0 ? mesh::receive_from_any(comm, data, iterations)
                                        : mesh::send_stream(comm, data, iterations, 0));
      case Kind::of<"sendrecv">:
        return mesh::repeat_call(comm, data, iterations, [&, ring = Ring(data)](int /*iteration*/) {
          return comm.sendrecv_into(ring.above, data.in, ring.below, data.out);
        });
      case Kind::of<"halo">:
      case Kind::of<"four_requests">:
      case Kind::of<"many_requests">:
        return comm.wait(mesh::ring_requests(comm, data, iterations));
      case Kind::of<"plain_requests">:
        return mesh::plain_requests(comm, data, iterations);
      case Kind::of<"split">:
        return comm.wait(mesh::splits(comm, data, iterations));
      default:
        return mesh::repeat_call(comm, data, iterations,
                                 [&](int iteration) { return mesh::collective_into(comm, data, iteration); });
    }
  }

  double longest(double time) { return world_.wait(rankmesh::allreduce(world_, time, rankmesh::max)); }

 private:
  explicit Mesh(rankmesh::Communicator& world) : world_(world) {}

  rankmesh::Communicator& subgroup() {
    if (!subgroup_) {
      const Place place{.rank = world_.rank(), .size = world_.size()};
      subgroup_.emplace(world_.wait(world_.split(place.color(), place.key())));
    }
    return *subgroup_;
  }

  rankmesh::Communicator& world_;
  std::optional<rankmesh::Communicator> subgroup_;
};

}  // namespace bench
