// Lists the files in and below a folder, local or not.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <arrow/filesystem/localfs.h>

#include <rankmesh/data/detail/connections.hpp>
#include <rankmesh/data/detail/glob.hpp>
#include <rankmesh/data/detail/table_formats.hpp>

namespace rankmesh::detail::data {

class Listing {
 public:
  struct File {
    std::string below;  // its path from the folder, without escapes
    std::string url;
  };

  /// Leaves out hidden files, and those in hidden folders.
  explicit Listing(std::string folder, const Glob& glob = {}) : folder_(std::move(folder)) {
    is_url(folder_) ? list_remote(glob) : list_local(glob);
    std::ranges::sort(files, {}, &File::below);
  }

  /// Says which table with a log of its own holds any of the files.
  std::optional<std::string> describe_logged_table() const {
    for (const LoggedTable& table : tables_) {
      const std::string prefix = (table.folder / "").native();
      if (const auto file = std::ranges::lower_bound(files, prefix, {}, &File::below);
          file != files.end() && file->below.starts_with(prefix)) {
        return describe(table.format, prefix.empty() ? "this folder" : table.folder.native());
      }
    }
    const Location location = is_url(folder_) ? locate(folder_)
                                              : Location{std::make_shared<arrow::fs::LocalFileSystem>(),
                                                         std::filesystem::weakly_canonical(folder_)};
    const std::optional<LoggedTable> outer = table_around(*location.file_system, location.path);
    return outer ? std::optional(describe(outer->format, outer->folder.native())) : std::nullopt;
  }

  std::vector<File> files;  // in order

 private:
  static std::string describe(std::string_view format, std::string_view folder) {
    return concat(folder, " is a table of ", format, ", in which only the files that its log names count");
  }

  /// Whether it may be data.
  bool look_at(const std::filesystem::path& below) {
    if (const std::optional<LoggedTable> table = table_logged_in(below)) {
      tables_.insert(*table);
    }
    return std::none_of(below.begin(), below.end(), is_hidden);
  }

  /// Arrow would ask the file system about each file, and leave out a broken link without a word.
  void list_local(const Glob& glob) {
    namespace fs = std::filesystem;
    const std::size_t prefix = (fs::path(folder_) / "").native().size();
    try {
      for (fs::recursive_directory_iterator entry(folder_, fs::directory_options::follow_directory_symlink), end;
           entry != end; ++entry) {
        const fs::path below = entry->path().native().substr(prefix);
        const Glob::Match match = look_at(below) ? glob.match(below) : Glob::Match::no;
        const bool may_be_log = std::ranges::count(table_formats, below.filename().native(), &TableFormat::log) > 0;
        if (match == Glob::Match::no && (!may_be_log || is_hidden(below.filename()))) {
          entry.disable_recursion_pending();
        } else if (match == Glob::Match::yes && !entry->is_directory()) {
          files.push_back({below, entry->path()});
        }
      }
    } catch (const fs::filesystem_error& error) {
      refuse_file(folder_, error.what(), Errc::system);
    }
  }

  void list_remote(const Glob& glob) {
    const Location location = locate(folder_);
    const std::size_t query = PathPlace(folder_).end;
    const std::string base = folder_.substr(0, query - (folder_[query - 1] == '/' ? 1 : 0));
    arrow::fs::FileSelector selector;
    selector.base_dir = location.path;
    selector.recursive = true;
    for (const arrow::fs::FileInfo& info : value_of(folder_, location.file_system->GetFileInfo(selector))) {
      const std::filesystem::path below = std::filesystem::path(info.path()).lexically_relative(location.path);
      if (look_at(below) && !info.IsDirectory() && glob.match(below) == Glob::Match::yes) {
        std::string url = base;
        for (const std::filesystem::path& name : below) {
          url += concat("/", arrow::util::UriEscape(name.native()));
        }
        files.push_back({below, url + folder_.substr(query)});
      }
    }
  }

  std::string folder_;
  std::set<LoggedTable> tables_;
};

}  // namespace rankmesh::detail::data
