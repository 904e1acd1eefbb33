// The binomial tree, for many more ranks than a test can start.
#include <doctest/doctest.h>

#include <utility>
#include <vector>

#include <rankmesh/collective/detail/algorithms/tree.hpp>

#include "support/samples.hpp"

using rankmesh::detail::Tree;

TEST_CASE("each edge is known at both ends and joins neighbouring runs of ranks, until the root has them all") {
  for (int size = 1; size <= 40; ++size) {
    for (int root = 0; root < size; ++root) {
      std::vector<std::pair<int, int>> runs(at(size));
      for (int rank = 0; rank < size; ++rank) {
        runs[at(rank)] = {rank, rank};
      }
      int child_ends = 0;
      for (int level = 0; level < Tree{0, size, root}.levels(); ++level) {
        for (int rank = 0; rank < size; ++rank) {
          const auto edge = Tree{rank, size, root}.edge(level);
          child_ends += edge && !edge->peer_is_child ? 1 : 0;
          if (edge && edge->peer_is_child) {
            const auto reverse = Tree{edge->peer, size, root}.edge(level);
            REQUIRE((reverse && reverse->peer == rank && !reverse->peer_is_child));
            REQUIRE(runs[at(edge->peer)] == std::pair(edge->first, edge->last));
            auto& [first, last] = runs[at(rank)];
            REQUIRE((edge->first == last + 1 || edge->last == first - 1));
            first = std::min(first, edge->first);
            last = std::max(last, edge->last);
          }
        }
      }
      CHECK(child_ends == size - 1);
      CHECK(runs[at(root)] == std::pair(0, size - 1));
    }
  }
}
