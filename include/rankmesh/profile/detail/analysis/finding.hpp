// One sentence of a report.
#pragma once

#include <string>

#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail::profiling {

/// It may end in a name that the program gave.
struct Finding {
  std::string words;
  std::string name{};

  std::string text() const { return name.empty() ? words : concat(words, "`", name, "`"); }
};

}  // namespace rankmesh::detail::profiling
