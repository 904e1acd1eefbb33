// Reads Slurm's compressed lists of nodes, such as "gpu[08-11,14],rack[1-2]n[1-4]".
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <rankmesh/util/detail/settings.hpp>

namespace rankmesh::detail {

struct NodeList {
  std::string first;
  bool has_more = false;
};

/// Only the first name is expanded, since that is where rank 0 runs.
inline NodeList parse_node_list(std::string_view text) {
  const auto require = [text](bool holds) {
    if (!holds) {
      throw_bad_setting("SLURM_STEP_NODELIST", text, "a list of nodes such as node[01-04,07],login");
    }
  };
  NodeList nodes;
  std::string_view rest = trim_blanks(text);
  while (!rest.empty() && rest.front() != ',') {
    require(rest.front() != ']');
    if (rest.front() != '[') {
      nodes.first += rest.front();
      rest.remove_prefix(1);
      continue;
    }
    const std::size_t close = rest.find_first_not_of("0123456789,-", 1);
    require(close != std::string_view::npos && rest[close] == ']');
    const std::string_view ranges = rest.substr(1, close - 1);
    const std::string_view lowest = ranges.substr(0, ranges.find_first_of(",-"));
    require(!lowest.empty() && ranges.back() != '-' && ranges.back() != ',');
    nodes.first += lowest;
    nodes.has_more = nodes.has_more || (ranges != lowest && ranges != concat(lowest, "-", lowest));
    rest.remove_prefix(close + 1);
  }
  require(!nodes.first.empty());
  nodes.has_more = nodes.has_more || rest.size() > 1;
  return nodes;
}

}  // namespace rankmesh::detail
