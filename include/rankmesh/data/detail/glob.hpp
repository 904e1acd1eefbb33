// A path or a URL with wildcards, as a folder and a pattern for what is below it.
#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include <rankmesh/data/detail/urls.hpp>

namespace rankmesh::detail::data {

class Glob {
 public:
  enum class Match { no, perhaps_below, yes };

  /// Matches everything.
  Glob() = default;

  /// A local path that exists is no pattern. In a URL, `?` starts the query.
  explicit Glob(const std::string& url) : folder_(url) {
    const PathPlace path(url);
    const std::size_t wildcard = url.find_first_of("*[?", path.begin);
    if (std::error_code unknown; wildcard >= path.end || (!is_url(url) && std::filesystem::exists(url, unknown))) {
      return;
    }
    const std::size_t start = url.rfind('/', wildcard) + 1;
    folder_ = start == 0 ? "." : url.substr(0, start) + url.substr(path.end);
    for (const std::filesystem::path& name : std::filesystem::path(url.substr(start, path.end - start))) {
      if (!name.empty()) {
        patterns_.push_back(is_url(url) ? arrow::util::UriUnescape(name.native()) : name.native());
      }
    }
  }

  /// All that comes before the first name with a wildcard.
  const std::string& folder() const noexcept { return folder_; }
  bool has_wildcards() const noexcept { return !patterns_.empty(); }

  /// What is in a folder that matches, matches too.
  Match match(const std::filesystem::path& below) const {
    return match(patterns_, std::vector<std::string>(below.begin(), below.end()));
  }

 private:
  static Match match(std::span<const std::string> patterns, std::span<const std::string> names) {
    if (patterns.empty()) {
      return Match::yes;
    }
    if (names.empty()) {
      return Match::perhaps_below;
    }
    if (patterns.front() == "**") {
      return std::max(match(patterns.subspan(1), names), match(patterns, names.subspan(1)));
    }
    const bool fits = ::fnmatch(patterns.front().c_str(), names.front().c_str(), 0) == 0;
    return fits ? match(patterns.subspan(1), names.subspan(1)) : Match::no;
  }

  std::string folder_;
  std::vector<std::string> patterns_;
};

}  // namespace rankmesh::detail::data
