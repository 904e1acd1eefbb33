// Opens and lists local paths and URLs through Arrow's file systems.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <arrow/filesystem/filesystem.h>
#include <arrow/filesystem/hdfs.h>
#include <arrow/io/file.h>
#include <arrow/result.h>
#include <arrow/status.h>
#include <arrow/util/uri.h>

#include <rankmesh/data/hdfs_settings.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh {
namespace detail::data {

[[noreturn]] inline void refuse_file(const std::string& url, std::string_view reason,
                                     Errc code = Errc::invalid_argument) {
  throw Error(code, concat(url, ": ", trim_blanks(reason)));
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

}  // namespace detail::data

/// Arrow's options for an `hdfs://` or `viewfs://` URL. One without a host goes to `settings.default_fs`. What the
/// URL's query says wins over the settings.
inline arrow::fs::HdfsOptions hdfs_options(const std::string& url, const HdfsSettings& settings) {
  using detail::data::value_of;
  const auto uri = value_of(url, arrow::util::Uri::FromString(url));
  auto options = value_of(url, arrow::fs::HdfsOptions::FromUri(uri));
  if (uri.host().empty()) {
    const auto default_fs = arrow::util::Uri::FromString(settings.default_fs);
    if (!default_fs.ok() || default_fs->host().empty()) {
      detail::data::refuse_file(url, detail::concat("the URL names no host, nor does fs.defaultFS (\"",
                                                    settings.default_fs, "\"); name one, or set HADOOP_CONF_DIR"));
    }
    const auto server = value_of(url, arrow::fs::HdfsOptions::FromUri(*default_fs)).connection_config;
    options.ConfigureEndPoint(server.host, server.port);
  }
  if (options.default_block_size == 0) {
    options.ConfigureBlockSize(settings.block_size);
  }
  options.connection_config.extra_conf.insert(settings.extra.begin(), settings.extra.end());
  return options;
}

namespace detail::data {

struct Location {
  std::shared_ptr<arrow::fs::FileSystem> file_system;
  std::string path;
};

inline Location connect_to(const std::string& url, const arrow::util::Uri& uri) {
  Location location;
  if (uri.scheme() == "hdfs" || uri.scheme() == "viewfs") {
    return {value_of(url, arrow::fs::HadoopFileSystem::Make(hdfs_options(url, read_hdfs_settings()))), uri.path()};
  }
  location.file_system = value_of(url, arrow::fs::FileSystemFromUri(url, &location.path));
  return location;
}

/// Connecting can take longer than reading a footer, so each thread keeps its last few connections.
inline Location locate(const std::string& url) {
  constexpr std::size_t most_kept = 16;
  thread_local std::map<std::string, std::shared_ptr<arrow::fs::FileSystem>> connections;
  const auto uri = value_of(url, arrow::util::Uri::FromString(url));
  // With the process in the key, a forked child makes connections of its own.
  const std::string server = concat(::getpid(), " ", uri.scheme(), " ", uri.username(), " ", uri.password(), " ",
                                    uri.host(), " ", uri.port_text(), " ", uri.query_string());
  if (const auto kept = connections.find(server); kept != connections.end()) {
    if (arrow::Result<std::string> path = kept->second->PathFromUri(url); path.ok()) {
      return {kept->second, *path};
    }
  }
  Location location = connect_to(url, uri);
  if (connections.size() == most_kept) {
    connections.clear();
  }
  connections[server] = location.file_system;
  return location;
}

/// Spark and Hive keep their own notes, and unfinished output, under such names.
inline bool is_hidden(const std::filesystem::path& name) {
  return name.native().starts_with('.') || name.native().starts_with('_');
}

/// Arrow would ask the file system about each file, and leave out a broken link without a word.
inline std::vector<std::string> list_local_files(const std::string& folder) {
  std::vector<std::string> files;
  try {
    std::filesystem::recursive_directory_iterator entry(folder,
                                                        std::filesystem::directory_options::follow_directory_symlink);
    for (; entry != end(entry); ++entry) {
      if (is_hidden(entry->path().filename())) {
        entry.disable_recursion_pending();
      } else if (!entry->is_directory()) {
        files.push_back(entry->path());
      }
    }
  } catch (const std::filesystem::filesystem_error& error) {
    refuse_file(folder, error.what(), Errc::system);
  }
  return files;
}

inline std::vector<std::string> list_remote_files(const std::string& folder) {
  const Location location = locate(folder);
  const std::size_t query = std::min(folder.find('?'), folder.size());
  const std::string base = folder.substr(0, query - (folder[query - 1] == '/' ? 1 : 0));
  arrow::fs::FileSelector selector;
  selector.base_dir = location.path;
  selector.recursive = true;
  std::vector<std::string> files;
  for (const arrow::fs::FileInfo& info : value_of(folder, location.file_system->GetFileInfo(selector))) {
    const std::filesystem::path below = std::filesystem::path(info.path()).lexically_relative(location.path);
    if (!info.IsDirectory() && std::none_of(below.begin(), below.end(), is_hidden)) {
      std::string url = base;
      for (const std::filesystem::path& name : below) {
        url += concat("/", arrow::util::UriEscape(name.native()));
      }
      files.push_back(url + folder.substr(query));
    }
  }
  return files;
}

}  // namespace detail::data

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
/// start with `.` or `_` are left out. Throws if there is none.
inline std::vector<std::string> list_parquet_files(const std::string& folder, std::string_view suffix = ".parquet") {
  const bool remote = detail::data::is_url(folder);
  std::vector<std::string> files =
      remote ? detail::data::list_remote_files(folder) : detail::data::list_local_files(folder);
  std::erase_if(files, [&](std::string_view file) {
    return !(remote ? file.substr(0, file.find('?')) : file).ends_with(suffix);
  });
  if (files.empty()) {
    detail::data::refuse_file(folder, detail::concat("the folder has no file named *", suffix));
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace rankmesh
