// The twin of halo_on_rankmesh.cpp, by MPI_Neighbor_alltoallw and by packing. Both are set up outside the timing.
#include <algorithm>
#include <utility>

#include "mpi_boxes.hpp"

namespace {

using bench::Triple;
using Offset = std::array<int, 3>;

/// The cells that travel in one direction.
struct Passage {
  int to;
  int from;
  Triple size;
  Triple edge;
  Triple ghosts;
};

int rank_towards(const bench::HaloCase& given, int rank, int ranks, const Offset& offset) {
  Offset shape{given.axes == 2 ? 1 : 0, 0, 0};
  MPI_Dims_create(ranks, 3, shape.data());
  const Offset coords{rank / shape[2] / shape[1], rank / shape[2] % shape[1], rank % shape[2]};
  int found = 0;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    found = found * shape[axis] + (coords[axis] + offset[axis] + shape[axis]) % shape[axis];
  }
  return found;
}

std::vector<Passage> passages_of(const bench::HaloCase& given, int rank, int ranks) {
  std::vector<Passage> passages;
  for (int number = 0; number < 27; ++number) {
    const Offset ahead{number / 9 - 1, number / 3 % 3 - 1, number % 3 - 1};
    const auto axes_crossed = 3 - std::ranges::count(ahead, 0);
    if (axes_crossed == 0 || (axes_crossed > 1 && !given.corners) || (given.axes == 2 && ahead[0] != 0)) {
      continue;
    }
    Passage passage{rank_towards(given, rank, ranks, ahead),
                    rank_towards(given, rank, ranks, {-ahead[0], -ahead[1], -ahead[2]}), given.size(), given.margin(),
                    given.margin()};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (ahead[axis] != 0) {
        passage.size[axis] = given.width;
        passage.edge[axis] = ahead[axis] > 0 ? given.side : given.width;
        passage.ghosts[axis] = ahead[axis] > 0 ? 0 : given.side + given.width;
      }
    }
    passages.push_back(passage);
  }
  return passages;
}

/// On a graph, since a Cartesian communicator has no diagonal neighbours.
double time_neighbor_alltoallw(const bench::Stopwatch& stopwatch, const Triple& extents,
                               const std::vector<Passage>& passages, std::vector<double>& field) {
  std::vector<int> targets;
  std::vector<int> sources;
  std::vector<MPI_Datatype> sent;
  std::vector<MPI_Datatype> received;
  for (const Passage& passage : passages) {
    targets.push_back(passage.to);
    sources.push_back(passage.from);
    sent.push_back(bench::datatype_of(extents, passage.edge, passage.size));
    received.push_back(bench::datatype_of(extents, passage.ghosts, passage.size));
  }
  const auto degree = static_cast<int>(passages.size());
  const std::vector<int> ones(passages.size(), 1);
  const std::vector<MPI_Aint> zeros(passages.size());
  MPI_Comm graph = MPI_COMM_NULL;
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, degree, sources.data(), ones.data(), degree, targets.data(),
                                 ones.data(), MPI_INFO_NULL, 0, &graph);
  const double time = stopwatch.measure([&] {
    MPI_Neighbor_alltoallw(field.data(), ones.data(), zeros.data(), sent.data(), field.data(), ones.data(),
                           zeros.data(), received.data(), graph);
  });
  MPI_Comm_free(&graph);
  for (std::size_t index = 0; index < passages.size(); ++index) {
    MPI_Type_free(&sent[index]);
    MPI_Type_free(&received[index]);
  }
  return time;
}

void copy_row(const double* from, std::size_t length, double* to) {
  if (length <= 2) {
    to[0] = from[0];
    to[length - 1] = from[length - 1];
  } else {
    std::copy_n(from, length, to);
  }
}

/// A message for each direction, as most programs have it.
double time_packing(const bench::Stopwatch& stopwatch, const Triple& extents, const std::vector<Passage>& passages,
                    std::vector<double>& field) {
  std::vector<std::vector<double>> outgoing;
  outgoing.reserve(passages.size());
  for (const Passage& passage : passages) {
    outgoing.emplace_back(bench::volume(passage.size));
  }
  std::vector<std::vector<double>> incoming = outgoing;
  std::vector<MPI_Request> requests(2 * passages.size());
  return stopwatch.measure([&] {
    for (std::size_t index = 0; index < passages.size(); ++index) {
      MPI_Irecv(incoming[index].data(), static_cast<int>(incoming[index].size()), MPI_DOUBLE, passages[index].from,
                static_cast<int>(index), MPI_COMM_WORLD, &requests[2 * index]);
    }
    for (std::size_t index = 0; index < passages.size(); ++index) {
      double* next = outgoing[index].data();
      bench::for_each_row(extents, passages[index].edge, passages[index].size,
                          [&](std::size_t place, std::size_t length) {
                            copy_row(&field[place], length, std::exchange(next, next + length));
                          });
      MPI_Isend(outgoing[index].data(), static_cast<int>(outgoing[index].size()), MPI_DOUBLE, passages[index].to,
                static_cast<int>(index), MPI_COMM_WORLD, &requests[2 * index + 1]);
    }
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
    for (std::size_t index = 0; index < passages.size(); ++index) {
      const double* next = incoming[index].data();
      bench::for_each_row(extents, passages[index].ghosts, passages[index].size,
                          [&](std::size_t place, std::size_t length) {
                            copy_row(std::exchange(next, next + length), length, &field[place]);
                          });
    }
  });
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const bench::Stopwatch stopwatch(rank, bench::longest_on_mpi);
  for (const bench::HaloCase& given : bench::halo_cases()) {
    const std::vector<Passage> passages = passages_of(given, rank, ranks);
    std::vector<double> field = bench::numbered_array(given.extents(), rank);
    const double packing = time_packing(stopwatch, given.extents(), passages, field);
    given.check(field, [&](const Offset& offset) { return rank_towards(given, rank, ranks, offset); });
    stopwatch.print(given.name, "packing by hand", packing);
    // This result is not checked, since some libraries swap the sides where one rank is the neighbour on both.
    stopwatch.print(given.name, "MPI_Neighbor_alltoallw",
                    time_neighbor_alltoallw(stopwatch, given.extents(), passages, field));
  }
  MPI_Finalize();
}
