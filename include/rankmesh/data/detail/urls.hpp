// Tells URLs from paths, spells them as Arrow wants, and turns Arrow's failures into errors that name them.
#pragma once

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include <arrow/result.h>
#include <arrow/status.h>
#include <arrow/util/uri.h>

#include <rankmesh/data/detail/secrets.hpp>
#include <rankmesh/util/detail/settings.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail::data {

[[noreturn]] inline void refuse_file(const std::string& url, std::string_view reason,
                                     Errc code = Errc::invalid_argument) {
  throw Error(code, concat(without_secrets(url), ": ", without_secrets(std::string(trim_blanks(reason)))));
}

inline void check_status(const std::string& url, const arrow::Status& status) {
  if (!status.ok()) {
    refuse_file(url, status.detail() ? concat(status.message(), ": ", status.detail()->ToString()) : status.message(),
                status.IsIOError() || status.IsOutOfMemory() ? Errc::system : Errc::invalid_argument);
  }
}

template <class T>
T value_of(const std::string& url, arrow::Result<T> result) {
  check_status(url, result.status());
  return std::move(result).ValueUnsafe();
}

/// A colon alone does not make a URL: "12:00.parquet" and "logs:old/a.parquet" are paths.
inline bool is_url(std::string_view text) {
  const std::string_view scheme = text.substr(0, text.find(":/"));
  return scheme.size() < text.size() && arrow::util::IsValidUriScheme(scheme);
}

/// Where a URL's path lies in its text. All of a local path does.
struct PathPlace {
  explicit PathPlace(std::string_view url) : end(url.size()) {
    if (is_url(url)) {
      const std::size_t slash = url.find('/');
      end = std::min(url.find('?'), url.size());
      begin = std::min(url.substr(slash).starts_with("//") ? url.find('/', slash + 2) : slash, end);
    }
  }

  std::size_t begin = 0;
  std::size_t end;
};

/// Hadoop's names for S3 become Arrow's, and what a key may hold but a URL may not, such as a space, is escaped.
inline std::string standard_url(std::string_view url) {
  constexpr std::string_view allowed = "/-._~!$&'()*+,;=:@#";
  const PathPlace path(url);
  const auto is_hex = [&](std::size_t at) {
    return at < path.end && std::isxdigit(static_cast<unsigned char>(url[at])) != 0;
  };
  std::string text(url.substr(0, path.begin));
  if (text.starts_with("s3a:") || text.starts_with("s3n:")) {
    text.erase(2, 1);
  }
  for (std::size_t at = path.begin; at < path.end; ++at) {
    const bool stays =
        allowed.find(url[at]) != std::string_view::npos || (url[at] == '%' && is_hex(at + 1) && is_hex(at + 2));
    text += stays ? std::string(1, url[at]) : arrow::util::UriEscape(url.substr(at, 1));
  }
  return text.append(url.substr(path.end));
}

inline arrow::util::Uri parse_url(const std::string& url) {
  return value_of(url, arrow::util::Uri::FromString(standard_url(url)));
}

/// Without its server, its query and its escapes.
inline std::string path_in(const std::string& url) {
  return is_url(url) ? parse_url(url).path() : url;
}

}  // namespace rankmesh::detail::data
