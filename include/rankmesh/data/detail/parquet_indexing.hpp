// Rank 0's part of index_parquet: finding the files, counting them, and checking that they are one table.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <rankmesh/data/arrow_files.hpp>
#include <rankmesh/data/detail/parquet_footer.hpp>
#include <rankmesh/data/detail/partitions.hpp>
#include <rankmesh/data/index_dataset.hpp>

namespace rankmesh::detail::data {

/// Throws unless `schema` has each of `expected`'s columns once, with the same type.
inline void check_columns(const std::string& path, const arrow::Schema& schema, const std::string& expected_path,
                          const arrow::FieldVector& expected) {
  for (const std::shared_ptr<arrow::Field>& column : expected) {
    const arrow::FieldVector found = schema.GetAllFieldsByName(column->name());
    if (found.size() != 1 || !found.front()->type()->Equals(*column->type())) {
      const std::string state = found.empty()      ? "missing"
                                : found.size() > 1 ? "there twice"
                                                   : found.front()->type()->ToString();
      refuse_file(path, concat("the column \"", column->name(), "\" is ", state, ", but is ",
                               column->type()->ToString(), " in ", expected_path));
    }
  }
}

class ParquetIndexing {
 public:
  ParquetIndexing(std::string url, arrow::compute::Expression filter)
      : url_(std::move(url)), filter_(std::move(filter)) {}

  std::vector<std::string> list() const {
    const Glob glob(url_);
    std::vector<std::string> urls = !glob.has_wildcards() && is_file() ? std::vector{url_} : list_folder(glob);
    const Partitions partitions(url_, paths_within_dataset(urls));
    if (!filter_.is_valid()) {
      return urls;
    }
    std::vector<std::string> chosen;
    for (const std::size_t file : partitions.select(filter_)) {
      chosen.push_back(std::move(urls[file]));
    }
    if (chosen.empty()) {
      refuse_file(url_, concat("the filter ", filter_.ToString(), " leaves none of its ", urls.size(), " files"));
    }
    return chosen;
  }

  /// For several threads at once.
  std::vector<std::int64_t> count(const std::string& url) {
    const std::shared_ptr<arrow::io::RandomAccessFile> file = open_input_file(url);
    if (is_named_otherwise(url) && value_of(url, file->ReadAt(0, parquet_magic.size()))->ToString() != parquet_magic) {
      refuse_file(url, other_format);
    }
    FooterSummary footer = summarize_footer(url, file);
    const std::string columns = footer.schema->ToString();
    const std::lock_guard lock(mutex_);
    schemas_[url] = distinct_schemas_.try_emplace(columns, footer.schema).first->second.get();
    return checked_row_groups(url, std::move(footer));
  }

  void review(const DatasetIndex& index) const {
    const std::size_t total = index.files.size() + index.skipped.size();
    std::vector<SkippedFile> damaged = index.skipped;
    std::erase_if(damaged,
                  [](const SkippedFile& file) { return file.reason == empty_file || file.reason == other_format; });
    if (!damaged.empty() || index.files.empty()) {
      throw Error(Errc::invalid_argument, describe_bad_files(damaged.empty() ? index.skipped : damaged, total));
    }
    compare_schemas(index);
    if (!index.skipped.empty()) {
      log_message(LogLevel::warning, "index_parquet goes on, though " + describe_bad_files(index.skipped, total));
    }
  }

 private:
  static constexpr std::string_view other_format = "it is not a Parquet file, nor named as one";

  /// Hive's files have no suffix.
  static bool is_named_otherwise(const std::string& url) {
    constexpr std::array<std::string_view, 5> suffixes{"", ".parquet", ".parq", ".pq", ".c000"};
    return std::ranges::count(suffixes, std::filesystem::path(path_in(url)).extension().native()) == 0;
  }

  bool is_file() const {
    if (std::error_code unknown; !is_url(url_)) {
      return std::filesystem::is_regular_file(url_, unknown);
    }
    const Location location = locate(url_);
    return value_of(url_, location.file_system->GetFileInfo(location.path)).IsFile();
  }

  std::vector<std::string> list_folder(const Glob& glob) const {
    const Listing listing(glob.folder(), glob);
    if (listing.files.empty()) {
      refuse_file(url_, glob.has_wildcards() ? "no file matches" : "the folder has no files, but for hidden ones");
    }
    if (const std::optional<std::string> table = listing.describe_logged_table()) {
      refuse_file(url_, *table + "; have that format's library list them, and give the list to index_dataset");
    }
    std::vector<std::string> urls;
    urls.reserve(listing.files.size());
    for (const Listing::File& file : listing.files) {
      urls.push_back(file.url);
    }
    return urls;
  }

  /// A file with no rows often has no types either.
  void compare_schemas(const DatasetIndex& index) const {
    const DatasetFile* first = nullptr;
    for (const DatasetFile& file : index.files) {
      if (file.rows() == 0) {
        continue;
      }
      first = first != nullptr ? first : &file;
      const arrow::Schema& expected = *schemas_.at(first->path);
      if (const arrow::Schema& schema = *schemas_.at(file.path); &schema != &expected) {
        check_columns(file.path, schema, first->path, expected.fields());
        check_columns(first->path, expected, file.path, schema.fields());
      }
    }
  }

  std::string url_;
  arrow::compute::Expression filter_;
  std::mutex mutex_;
  std::map<std::string, SchemaPtr> distinct_schemas_;    // by their text
  std::map<std::string, const arrow::Schema*> schemas_;  // by file
};

}  // namespace rankmesh::detail::data
