// Opens and lists local paths and URLs through Arrow's file systems.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <arrow/io/file.h>

#include <rankmesh/data/detail/connections.hpp>
#include <rankmesh/data/detail/listing.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh {

/// Opens a local path, or any URL that Arrow can; HDFS gets `read_hdfs_settings()`. Errors start with `url`.
inline std::shared_ptr<arrow::io::RandomAccessFile> open_input_file(const std::string& url) {
  using detail::data::value_of;
  if (!detail::data::is_url(url)) {
    return value_of(url, arrow::io::ReadableFile::Open(url));
  }
  // An HDFS file does not keep its connection open by itself.
  struct Opened {
    detail::data::Location location;
    std::shared_ptr<arrow::io::RandomAccessFile> file;
  };
  const auto opened = std::make_shared<Opened>();
  opened->location = detail::data::locate(url);
  opened->file = value_of(url, opened->location.file_system->OpenInputFile(opened->location.path));
  return {opened, opened->file.get()};
}

/// The files in and below `folder`, a path or a URL, whose names end in `suffix`, sorted. Files and folders whose names
/// start with `.` or `_` are left out. Warns of any other that is, and of a table with a log. Throws if there is none.
inline std::vector<std::string> list_parquet_files(const std::string& folder, std::string_view suffix = ".parquet") {
  detail::data::Listing listing(folder);
  const auto warn = [&](std::string_view text) {
    log_message(LogLevel::warning,
                detail::concat("list_parquet_files: ", detail::data::without_secrets(folder), ": ", text));
  };
  std::vector<std::string> files;
  std::vector<std::string> others;
  for (auto& [below, url] : listing.files) {
    below.ends_with(suffix) ? files.push_back(std::move(url)) : others.push_back(below);
  }
  if (files.empty()) {
    detail::data::refuse_file(folder, detail::concat("the folder has no file named *", suffix));
  }
  if (const std::optional<std::string> table = listing.describe_logged_table()) {
    warn(*table + "; this list may have others");
  } else if (!others.empty()) {
    warn(detail::concat("left out ", others.front(),
                        others.size() > 1 ? detail::concat(" and ", others.size() - 1, " more") : "", ", not named *",
                        suffix));
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace rankmesh
