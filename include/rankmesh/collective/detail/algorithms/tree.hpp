// The binomial tree that rooted collectives travel along.
//
// At each level, neighbouring blocks of ranks merge in pairs. A block is spoken for by the root if it holds the root,
// and otherwise by its first rank. Every subtree is thus a run of consecutive ranks, which keeps a reduction in rank
// order whatever the root.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>

namespace rankmesh::detail {

struct TreeEdge {
  int peer;
  bool peer_is_child;
  // The ranks below the child end of the edge.
  int first;
  int last;
};

struct Tree {
  int rank;
  int size;
  int root;

  int levels() const noexcept { return static_cast<int>(std::bit_width(static_cast<unsigned>(size - 1))); }

  /// This rank's edge at `level`, counted from the leaves, if it has one.
  std::optional<TreeEdge> edge(int level) const noexcept {
    const int width = 1 << level;
    const int own = rank / width * width;
    const int other = own ^ width;
    if (other >= size || speaker(own, width) != rank) {
      return std::nullopt;
    }
    const bool is_parent = speaker(std::min(own, other), 2 * width) == rank;
    const int child_block = is_parent ? other : own;
    return TreeEdge{speaker(other, width), is_parent, child_block, std::min(child_block + width, size) - 1};
  }

 private:
  int speaker(int first, int width) const noexcept { return root >= first && root < first + width ? root : first; }
};

}  // namespace rankmesh::detail
