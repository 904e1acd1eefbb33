// Breadth-first search of a random graph whose vertices are dealt among the ranks, in two ways.
//
// One goes level by level, with a sparse_alltoall for each. The other has no levels: a Dispatcher's handler passes on
// every distance that is an improvement. Each rank then checks both against a search of its own.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <map>
#include <queue>
#include <utility>
#include <vector>

#include <rankmesh/rankmesh.hpp>

namespace rm = rankmesh;

namespace {

using Vertex = std::uint32_t;

constexpr Vertex vertex_count = 20'000;
constexpr Vertex start = 0;
constexpr std::uint32_t unreached = std::numeric_limits<std::uint32_t>::max();

/// Any rank can work out any vertex's edges, so that the example need not load a graph.
std::array<Vertex, 3> neighbours_of(Vertex vertex) {
  std::array<Vertex, 3> neighbours{};
  std::uint64_t bits = vertex;
  for (Vertex& neighbour : neighbours) {
    bits = rm::hash64bits(bits);
    neighbour = static_cast<Vertex>(bits % vertex_count);
  }
  return neighbours;
}

/// The distances of the vertices that one rank owns.
class Share {
 public:
  explicit Share(int ranks) : ranks_(static_cast<Vertex>(ranks)), distances_(vertex_count / ranks_ + 1, unreached) {}

  int owner_of(Vertex vertex) const { return static_cast<int>(vertex % ranks_); }
  std::uint32_t distance_of(Vertex vertex) const { return distances_[vertex / ranks_]; }

  /// True if `distance` is the shortest so far.
  bool improve(Vertex vertex, std::uint32_t distance) {
    std::uint32_t& known = distances_[vertex / ranks_];
    return distance < std::exchange(known, std::min(known, distance));
  }

 private:
  Vertex ranks_;
  std::vector<std::uint32_t> distances_;
};

Share search_by_levels(rm::Communicator& comm) {
  Share share(comm.size());
  std::map<int, std::vector<Vertex>> reached;  // by owner
  if (comm.rank() == 0) {
    reached[share.owner_of(start)] = {start};
  }
  for (std::uint32_t level = 0; comm.wait(rm::allreduce(comm, reached.size(), rm::sum)) > 0; ++level) {
    for (const auto& [source, vertices] : comm.wait(rm::sparse_alltoall(comm, std::exchange(reached, {})))) {
      for (const Vertex vertex : vertices) {
        if (share.improve(vertex, level)) {
          for (const Vertex neighbour : neighbours_of(vertex)) {
            reached[share.owner_of(neighbour)].push_back(neighbour);
          }
        }
      }
    }
  }
  return share;
}

struct Visit {
  Vertex vertex;
  std::uint32_t distance;
};

Share search_without_levels(rm::Communicator& comm) {
  Share share(comm.size());
  rm::Dispatcher<Visit> visits{comm, [&](int /*source*/, Visit visit) {
                                 if (share.improve(visit.vertex, visit.distance)) {
                                   for (const Vertex neighbour : neighbours_of(visit.vertex)) {
                                     visits.post(share.owner_of(neighbour), {neighbour, visit.distance + 1});
                                   }
                                 }
                               }};
  if (comm.rank() == 0) {
    visits.post(share.owner_of(start), {start, 0});
  }
  comm.wait(visits.finish());
  return share;
}

Share search_alone() {
  Share whole(1);
  for (std::queue<Visit> queue({{start, 0}}); !queue.empty(); queue.pop()) {
    if (const auto [vertex, distance] = queue.front(); whole.improve(vertex, distance)) {
      for (const Vertex neighbour : neighbours_of(vertex)) {
        queue.push({neighbour, distance + 1});
      }
    }
  }
  return whole;
}

/// Gives the number of this rank's vertices that either way has got wrong.
int worker(rm::Communicator& comm) {
  const Share by_levels = search_by_levels(comm);
  const Share without_levels = search_without_levels(comm);
  const Share expected = search_alone();
  int wrong = 0;
  std::uint32_t reached = 0;
  std::uint32_t farthest = 0;
  for (Vertex vertex = 0; vertex < vertex_count; ++vertex) {
    if (by_levels.owner_of(vertex) == comm.rank()) {
      const std::uint32_t distance = by_levels.distance_of(vertex);
      wrong += distance != expected.distance_of(vertex) || distance != without_levels.distance_of(vertex) ? 1 : 0;
      reached += distance != unreached ? 1 : 0;
      farthest = distance != unreached ? std::max(farthest, distance) : farthest;
    }
  }
  reached = comm.wait(rm::allreduce(comm, reached, rm::sum));
  farthest = comm.wait(rm::allreduce(comm, farthest, rm::max));
  if (comm.rank() == 0) {
    std::printf("Reached %u of %u vertices, in at most %u steps.\n", reached, vertex_count, farthest);
  }
  return wrong;
}

}  // namespace

int main() {
  const bool agree = std::ranges::max(rm::run_on_local_network(4, worker)) == 0;
  std::puts(agree ? "Both agree with a search on one rank." : "The searches differ.");
  return agree ? 0 : 1;
}
