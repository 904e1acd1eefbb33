// Opens any row group of a dataset, in one schema and with its partition columns.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/data/detail/bounded_cache.hpp>
#include <rankmesh/data/detail/group_columns.hpp>
#include <rankmesh/data/detail/parquet_indexing.hpp>
#include <rankmesh/data/detail/row_groups.hpp>
#include <rankmesh/data/shard.hpp>

namespace rankmesh::detail::data {

using TablePtr = std::shared_ptr<arrow::Table>;

/// For several threads at once.
class TableSource {
 public:
  /// The first file with rows gives the schema.
  TableSource(DatasetIndex index, const std::vector<std::string>& columns, std::uint64_t cache_bytes)
      : index_(std::move(index)) {
    if (index_.files.empty()) {
      throw Error(Errc::invalid_argument, "BatchLoader: the index has no files");
    }
    std::vector<std::string> urls;
    urls.reserve(index_.files.size());
    for (const DatasetFile& file : index_.files) {
      urls.push_back(file.path);
    }
    const auto with_rows = std::ranges::find_if(index_.files, [](const DatasetFile& file) { return file.rows() > 0; });
    first_ = with_rows != index_.files.end() ? with_rows->path : urls.front();
    const std::vector<std::string> paths = paths_within_dataset(urls);
    for (std::size_t file = 0; file < paths.size(); ++file) {
      identity_ = hash64bits(identity_, paths[file], index_.files[file].row_groups);
    }
    partitions_.emplace(first_, paths);
    choose_columns(*summarize_footer(first_, open_input_file(first_)).schema, columns);
    if (cache_bytes > 0) {
      cache_.emplace(identity_, cache_bytes);
    }
  }

  const DatasetIndex& index() const noexcept { return index_; }
  const SchemaPtr& schema() const noexcept { return schema_; }
  /// The same for any spelling of the dataset's place.
  std::uint64_t identity() const noexcept { return identity_; }

  /// A remote group is decoded at once, in few requests. So is any other unless it `may_stay_open`.
  GroupColumns columns_of(const PlacedGroup& group, bool may_stay_open) {
    const std::string& path = index_.files[group.file].path;
    const std::int64_t rows = group.place.rows();
    GroupColumns columns(path, {group.file, group.row_group, 0, rows});
    if (!stored_->fields().empty()) {
      const std::shared_ptr<arrow::io::RandomAccessFile> input = open_nearest(path);
      columns.read_from(open(group.file, input));
      if (!may_stay_open || !is_local(*input)) {
        columns.decode_and_close(stored_->field_names());
      }
    }
    if (stored_->num_fields() < schema_->num_fields()) {
      const arrow::ScalarVector values = partitions_->values_of(group.file);
      for (const std::string& name : schema_->field_names()) {
        if (stored_->GetFieldIndex(name) < 0) {
          columns.add_constant(name, *values[static_cast<std::size_t>(partitions_->schema().GetFieldIndex(name))]);
        }
      }
    }
    return columns;
  }

 private:
  /// A column in the files wins over a partition of the same name.
  void choose_columns(const arrow::Schema& in_file, const std::vector<std::string>& wanted) {
    std::vector<std::string> all = in_file.field_names();
    for (const std::string& name : partitions_->schema().field_names()) {
      if (in_file.GetAllFieldsByName(name).empty()) {
        all.push_back(name);
      }
    }
    const std::vector<std::string>& names = wanted.empty() ? all : wanted;
    const std::multiset<std::string> present(all.begin(), all.end());
    std::set<std::string> seen;
    arrow::FieldVector fields;
    arrow::FieldVector stored;
    for (const std::string& name : names) {
      if (!present.contains(name)) {
        refuse_file(first_, concat("there is no column \"", name, "\"; there are ", all));
      } else if (present.count(name) > 1 || !seen.insert(name).second) {
        refuse_file(first_, concat("the column \"", name, "\" is there twice"));
      }
      if (const std::shared_ptr<arrow::Field> field = in_file.GetFieldByName(name)) {
        stored.push_back(field);
        fields.push_back(field->WithNullable(true));
      } else {
        fields.push_back(partitions_->schema().GetFieldByName(name));
      }
    }
    schema_ = arrow::schema(std::move(fields));
    stored_ = arrow::schema(std::move(stored));
  }

  std::shared_ptr<arrow::io::RandomAccessFile> open_nearest(const std::string& url) {
    if (const auto copy = cache_ && is_url(url) ? cache_->copy_of(url) : std::nullopt) {
      // Another job may have evicted it since.
      if (const auto file = arrow::io::ReadableFile::Open(copy->native()); file.ok()) {
        return *file;
      }
    }
    return open_input_file(url);
  }

  /// A shuffle comes back to a file for each of its row groups, so footers are kept up to a limit.
  ArrowReader open(std::size_t place, const std::shared_ptr<arrow::io::RandomAccessFile>& input) {
    constexpr std::size_t most_footer_bytes = std::size_t{16} << 20;
    const DatasetFile& file = index_.files[place];
    const std::pair key(place, value_of(file.path, input->GetSize()));
    std::unique_lock lock(mutex_);
    const auto found = footers_.find(key);
    const std::shared_ptr<parquet::FileMetaData> known = found != footers_.end() ? found->second : nullptr;
    lock.unlock();
    ArrowReader reader = value_of(file.path, open_parquet(input, known));
    if (known == nullptr) {
      check_unchanged(file, reader);
      check_columns(file.path, *schema_of(reader), first_, stored_->fields());
      lock.lock();
      if (const auto footer = reader->parquet_reader()->metadata();
          file.row_groups.size() > 1 && footer_bytes_ < most_footer_bytes) {
        footer_bytes_ += footers_.emplace(key, footer).second ? footer->size() : 0;
      }
    }
    return reader;
  }

  DatasetIndex index_;
  std::string first_;
  std::uint64_t identity_ = 0;
  std::optional<Partitions> partitions_;
  SchemaPtr schema_;
  SchemaPtr stored_;  // those of its columns that are in the files
  std::optional<BoundedCache> cache_;
  std::mutex mutex_;
  std::map<std::pair<std::size_t, std::int64_t>, std::shared_ptr<parquet::FileMetaData>> footers_;  // by file and size
  std::size_t footer_bytes_ = 0;
};

}  // namespace rankmesh::detail::data
