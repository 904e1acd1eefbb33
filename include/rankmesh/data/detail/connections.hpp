// Connects to the file systems of URLs, and lets go of them before the process ends.
#pragma once

#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <string>

#include <arrow/filesystem/filesystem.h>
#include <arrow/filesystem/hdfs.h>

#include <rankmesh/data/detail/urls.hpp>
#include <rankmesh/data/hdfs_settings.hpp>
#include <rankmesh/util/detail/posix/threads.hpp>

namespace rankmesh {

/// Arrow's options for an `hdfs://` or `viewfs://` URL. One without a host goes to `settings.default_fs`. What the
/// URL's query says wins over the settings.
inline arrow::fs::HdfsOptions hdfs_options(const std::string& url, const HdfsSettings& settings) {
  using detail::data::value_of;
  const auto uri = detail::data::parse_url(url);
  auto options = value_of(url, arrow::fs::HdfsOptions::FromUri(uri));
  if (uri.host().empty()) {
    const auto default_fs = arrow::util::Uri::FromString(settings.default_fs);
    if (!default_fs.ok() || default_fs->host().empty()) {
      detail::data::refuse_file(url, detail::concat("the URL names no host, nor does fs.defaultFS (\"",
                                                    settings.default_fs, "\"); name one, or set HADOOP_CONF_DIR"));
    }
    if (default_fs->scheme() != uri.scheme()) {
      detail::data::refuse_file(url, detail::concat("the URL names no host, and fs.defaultFS (\"", settings.default_fs,
                                                    "\") is a file system of another scheme"));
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

/// The client of S3 crashes if static objects are destroyed before it is shut down. The objects of the main thread go
/// before any of those.
class FinalizeAtExit {
 public:
  static void note_use() noexcept { user = ::getpid(); }

  ~FinalizeAtExit() {
    if (user == ::getpid() && this_thread_id() == ::getpid()) {
      arrow::fs::EnsureFinalized();
    }
  }

 private:
  static inline constinit std::atomic<pid_t> user = 0;
};

inline const bool finalizes_at_exit = [] {
  thread_local const FinalizeAtExit guard;
  return true;
}();

inline Location connect_to(const std::string& url, const arrow::util::Uri& uri) {
  Location location;
  if (uri.scheme() == "hdfs" || uri.scheme() == "viewfs") {
    return {value_of(url, arrow::fs::HadoopFileSystem::Make(hdfs_options(url, read_hdfs_settings()))), uri.path()};
  }
  if (uri.scheme() == "s3") {
    FinalizeAtExit::note_use();
  }
  location.file_system = value_of(url, arrow::fs::FileSystemFromUri(standard_url(url), &location.path));
  return location;
}

/// Connecting can take longer than reading a footer, so each thread keeps its last few connections.
inline Location locate(const std::string& url) {
  constexpr std::size_t most_kept = 16;
  thread_local std::map<std::string, std::shared_ptr<arrow::fs::FileSystem>> connections;
  const auto uri = parse_url(url);
  // With the process in the key, a forked child makes connections of its own.
  const std::string server = concat(::getpid(), " ", uri.scheme(), " ", uri.username(), " ", uri.password(), " ",
                                    uri.host(), " ", uri.port_text(), " ", uri.query_string());
  if (const auto kept = connections.find(server); kept != connections.end()) {
    if (arrow::Result<std::string> path = kept->second->PathFromUri(standard_url(url)); path.ok()) {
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

}  // namespace detail::data
}  // namespace rankmesh
