// The words for a set of ranks.
#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <vector>

#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail {

/// Ascending ranks, as in "1, 2, 4-7". After `most_runs` it says how many are left.
[[gnu::cold]] inline std::string list_ranks(const std::vector<int>& ranks,
                                            std::size_t most_runs = std::numeric_limits<std::size_t>::max()) {
  std::vector<std::string> runs;
  std::size_t first = 0;
  while (first < ranks.size() && runs.size() < most_runs) {
    std::size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) {
      ++last;
    }
    const bool is_run = last > first + 2;
    runs.push_back(is_run ? concat(ranks[first], "-", ranks[last]) : concat(ranks[first]));
    first = (is_run ? last : first) + 1;
  }
  return concat(runs, first < ranks.size() ? concat(" and ", ranks.size() - first, " more") : "");
}

}  // namespace rankmesh::detail
