// Local copies of a dataset's remote files, within a budget that all processes with the same cache folder share.
//
// An epoch visits every file, so evicting the least recently used would fetch each again just before it is needed. A
// dataset therefore makes room only at the cost of others, and what does not fit is read where it is.
#pragma once

#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include <arrow/buffer.h>
#include <arrow/io/file.h>

#include <rankmesh/data/arrow_files.hpp>
#include <rankmesh/data/cache.hpp>
#include <rankmesh/util/hash64bits.hpp>

namespace rankmesh::detail::data {

/// For several threads at once.
class BoundedCache {
 public:
  BoundedCache(std::uint64_t dataset, std::uint64_t budget)
      : root_(cache_folder() / "loader-v1"), own_(root_ / to_hex(dataset)), budget_(budget) {}

  /// Nothing if the file does not fit, or while another is fetching it.
  std::optional<std::filesystem::path> copy_of(const std::string& url) {
    const Location source = locate(url);
    const arrow::fs::FileInfo info = value_of(url, source.file_system->GetFileInfo(source.path));
    // A file that has been replaced gets another version.
    const std::string name = to_hex(hash64bits(parse_url(url).host(), source.path));
    std::filesystem::path copy =
        own_ / concat(name, "-", to_hex(hash64bits(info.size(), info.mtime().time_since_epoch().count())));
    try {
      if (std::filesystem::exists(copy) || (info.IsFile() && !is_full_ && fetch(url, source, info, copy))) {
        return copy;
      }
    } catch (const std::runtime_error& error) {
      if (!is_full_.exchange(true)) {
        log_message(LogLevel::warning, concat("BatchLoader adds no more to its cache: ", error.what()));
      }
    }
    return std::nullopt;
  }

 private:
  /// A draft has its whole size from the start, so that it counts against the budget, and is locked by its writer.
  bool fetch(const std::string& url, const Location& source, const arrow::fs::FileInfo& info,
             const std::filesystem::path& copy) {
    const std::filesystem::path draft = copy.native() + ".partial";
    const auto size = static_cast<std::uint64_t>(info.size());
    std::optional<FileLock> writing;
    {
      const FileLock lock = lock_folder();
      writing = std::filesystem::exists(copy) ? std::nullopt : FileLock::try_lock(draft);
      if (!writing) {
        return false;
      }
      std::filesystem::resize_file(draft, 0);
      if (!make_room(size, copy)) {
        std::filesystem::remove(draft);
        is_full_ = true;
        return false;
      }
      std::filesystem::resize_file(draft, size);
    }
    try {
      download(url, source, info, draft);
      const FileLock lock = lock_folder();
      publish_draft(draft, copy);
    } catch (...) {
      std::filesystem::remove(draft);
      throw;
    }
    return true;
  }

  static void download(const std::string& url, const Location& source, const arrow::fs::FileInfo& info,
                       const std::filesystem::path& draft) {
    constexpr std::int64_t block = std::int64_t{8} << 20;
    const auto input = value_of(url, source.file_system->OpenInputFile(info));
    Descriptor file(::open(draft.c_str(), O_WRONLY | O_CLOEXEC), concat("open ", draft.native()));
    const auto output = value_of(draft, arrow::io::FileOutputStream::Open(file.release()));
    for (std::int64_t done = 0; done < info.size(); done += block) {
      const std::int64_t wanted = std::min(block, info.size() - done);
      const std::shared_ptr<arrow::Buffer> bytes = value_of(url, input->ReadAt(done, wanted));
      if (bytes->size() != wanted) {
        refuse_file(url, "it has become shorter", Errc::system);
      }
      check_status(draft, output->Write(bytes));
    }
    check_status(draft, output->Close());
  }

  FileLock lock_folder() const {
    make_folders(own_);
    return FileLock(root_ / "lock");
  }

  /// Removes other versions of `copy`, and then the oldest files of other datasets.
  bool make_room(std::uint64_t size, const std::filesystem::path& copy) const {
    const std::string any_version = copy.native().substr(0, copy.native().rfind('-'));
    std::multimap<std::filesystem::file_time_type, std::filesystem::path> others;
    std::uint64_t own = size;
    std::uint64_t total = size;
    for (const std::filesystem::directory_entry& entry : std::filesystem::recursive_directory_iterator(root_)) {
      const std::string& path = entry.path().native();
      if (path.starts_with(any_version) && !path.starts_with(copy.native())) {
        std::filesystem::remove(entry);
      } else if (entry.is_regular_file() && entry.path().parent_path() != root_) {
        total += entry.file_size();
        if (entry.path().parent_path() == own_) {
          own += entry.file_size();
        } else {
          others.emplace(entry.last_write_time(), entry.path());
        }
      }
    }
    for (auto oldest = others.begin(); own <= budget_ && total > budget_ && oldest != others.end(); ++oldest) {
      total -= std::filesystem::file_size(oldest->second);
      std::filesystem::remove(oldest->second);
    }
    return total <= budget_;
  }

  std::filesystem::path root_;
  std::filesystem::path own_;
  std::uint64_t budget_;
  std::atomic<bool> is_full_ = false;
};

}  // namespace rankmesh::detail::data
