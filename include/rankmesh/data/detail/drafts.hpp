// The folders in which fetches make their files, and the removal of those that have been abandoned.
//
// A lock may reach only one host, or not exist, so holding it does not show that the other drafts are dead. Each
// folder's name therefore says which process owns it.
#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <rankmesh/data/detail/hex.hpp>
#include <rankmesh/util/detail/hash/record.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>
#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail::data {

/// The processes that this one sees in /proc.
class ProcessTable {
 public:
  ProcessTable() {
    std::error_code error;
    const std::string own_number = std::filesystem::read_symlink("/proc/self", error);
    const std::string boot = read_kernel_file("/proc/sys/kernel/random/boot_id");
    if (struct stat mount{}; !error && !boot.empty() && ::stat("/proc", &mount) == 0) {
      const std::string identity = concat(boot, mount.st_dev);
      prefix_ = concat(to_hex(hashing::digest_bytes(identity.data(), identity.size())), "-");
      own_prefix_ = concat(prefix_, own_number, "-");
    }
  }

  /// How the name of this process's folder starts. It is empty where there is no /proc.
  const std::string& own_prefix() const noexcept { return own_prefix_; }

  /// False if the owner cannot be seen from here.
  bool owner_has_died(std::string_view name) const {
    if (prefix_.empty() || !name.starts_with(prefix_)) {
      return false;
    }
    name.remove_prefix(prefix_.size());
    // A process loses this link before its locks, and while it is still listed.
    std::error_code error;
    (void)std::filesystem::read_symlink(concat("/proc/", name.substr(0, name.find('-')), "/exe"), error);
    return error == std::errc::no_such_file_or_directory;
  }

 private:
  std::string prefix_;
  std::string own_prefix_;
};

/// Whether nothing in the folder has been written for that long. False if that cannot be told.
inline bool has_been_idle(const std::filesystem::path& folder, std::chrono::seconds time) {
  const auto since = std::filesystem::file_time_type::clock::now() - time;
  std::error_code error;
  bool is_idle = std::filesystem::last_write_time(folder, error) < since && !error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error), end; is_idle && !error && entry != end;
       entry.increment(error)) {
    std::error_code only_a_broken_link;
    is_idle = entry->last_write_time(only_a_broken_link) < since;
  }
  return is_idle && !error;
}

/// An empty folder to fetch into. It is a new one each time, since a downloader that a killed process started may still
/// be writing to the last. A failure to remove anything costs only space.
class DraftFolder {
 public:
  explicit DraftFolder(std::filesystem::path drafts) : drafts_(std::move(drafts)) {
    constexpr std::chrono::hours longest_pause_of_a_fetch(24);
    remove_abandoned(longest_pause_of_a_fetch);
    // A fetch that ends on another host may remove the empty parent between the two steps.
    constexpr int most_tries = 100;
    for (int tries = 1; !try_to_make(); ++tries) {
      if (errno != ENOENT || tries == most_tries) {
        throw_system_error(concat("make a folder in ", drafts_.native()));
      }
    }
  }

  DraftFolder(const DraftFolder&) = delete;
  DraftFolder& operator=(const DraftFolder&) = delete;

  ~DraftFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(own_, ignored);
    std::filesystem::remove(drafts_, ignored);
  }

  std::filesystem::path path() const { return own_; }

  /// Removes the others' folders whose owner has died, or which have been idle for that long.
  void remove_abandoned(std::chrono::seconds idle_time) const {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(drafts_, error), end; !error && entry != end;
         entry.increment(error)) {
      const std::filesystem::path& folder = entry->path();
      if (folder != own_ &&
          (processes_.owner_has_died(folder.filename().native()) || has_been_idle(folder, idle_time))) {
        std::error_code ignored;
        std::filesystem::remove_all(folder, ignored);
      }
    }
  }

 private:
  bool try_to_make() {
    constexpr mode_t as_umask_allows = 0777;
    own_ = drafts_ / concat(processes_.own_prefix(), "XXXXXX");
    return (::mkdir(drafts_.c_str(), as_umask_allows) == 0 || errno == EEXIST) && ::mkdtemp(own_.data()) != nullptr;
  }

  std::filesystem::path drafts_;
  ProcessTable processes_;
  std::string own_;
};

}  // namespace rankmesh::detail::data
