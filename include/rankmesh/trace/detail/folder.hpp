// The folder that RANKMESH_TRACE names. It holds one job's traces; an earlier job's move into a subfolder.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail {

/// Whether `name` is rank-N.json, compressed or not.
inline bool is_trace_name(std::string_view name) noexcept {
  constexpr std::string_view prefix = "rank-";
  const std::size_t dot = name.find_first_not_of("0123456789", prefix.size());
  return name.starts_with(prefix) && dot != prefix.size() && dot != std::string_view::npos &&
         (name.substr(dot) == ".json" || name.substr(dot) == ".json.gz");
}

class TraceFolder {
 public:
  /// Makes the folder, and those above it.
  [[gnu::cold]] TraceFolder(std::string path, std::string_view job)
      : path_(std::move(path)), attic_(concat(path_, "/before-", job)) {
    for (std::size_t end = 0; end != std::string::npos;) {
      end = path_.find('/', end + 1);
      make_folder(path_.substr(0, end));
    }
  }

  /// To be done before any rank of this job makes its file. Several hosts may do it at once.
  [[gnu::cold]] void set_earlier_traces_aside() const {
    const auto close = [](DIR* open) { ::closedir(open); };
    const std::unique_ptr<DIR, decltype(close)> listing(::opendir(path_.c_str()), close);
    if (listing == nullptr) {
      refuse("open the folder", path_);
    }
    std::vector<std::string> names;
    while (const dirent* entry = ::readdir(listing.get())) {
      if (is_trace_name(entry->d_name)) {
        names.emplace_back(entry->d_name);
      }
    }
    for (const std::string& name : names) {
      set_aside(name);
    }
  }

  std::string path_of(int rank) const { return concat(path_, "/", name_of(rank)); }

  [[gnu::cold]] Descriptor create_trace(int rank) const {
    constexpr mode_t anyone = 0666;
    const std::string path = path_of(rank);
    const auto create = [&] { return ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, anyone); };
    int number = create();
    if (number < 0 && errno == EEXIST) {
      set_aside(name_of(rank));  // this is not the folder that the host's first rank cleared
      number = create();
    }
    if (number < 0) {
      refuse("create", path);
    }
    return Descriptor(number);
  }

 private:
  static std::string name_of(int rank) { return concat("rank-", rank, ".json"); }

  [[noreturn]] static void refuse(std::string_view action, std::string_view path, int number = errno) {
    throw_system_error(concat(action, " ", path, " for RANKMESH_TRACE"), number);
  }

  static void make_folder(const std::string& path) {
    constexpr mode_t anyone = 0777;
    if (::mkdir(path.c_str(), anyone) != 0 && errno != EEXIST) {
      refuse("make the folder", path);
    }
  }

  void set_aside(const std::string& name) const {
    make_folder(attic_);
    const std::string from = concat(path_, "/", name);
    const std::string to = concat(attic_, "/", name);
    if (std::rename(from.c_str(), to.c_str()) != 0 && errno != ENOENT) {
      refuse("move the earlier trace", from);
    }
  }

  std::string path_;
  std::string attic_;
};

}  // namespace rankmesh::detail
