// Reads what a Parquet file's footer says of its rows and its columns, decoding as little as it can.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/type.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>

#include <rankmesh/data/dataset.hpp>
#include <rankmesh/data/detail/footer_skim.hpp>
#include <rankmesh/data/detail/urls.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail::data {

using ArrowReader = std::unique_ptr<parquet::arrow::FileReader>;

/// A file ends with its footer, the footer's length, and this.
inline constexpr std::string_view parquet_magic = "PAR1";
inline constexpr std::int64_t trailer_bytes = sizeof(std::uint32_t) + parquet_magic.size();

inline bool is_local(const arrow::io::RandomAccessFile& file) noexcept {
  return dynamic_cast<const arrow::io::ReadableFile*>(&file) != nullptr;
}

/// Reads the whole footer unless it is `known`, and checks that Arrow can represent the schema.
inline arrow::Result<ArrowReader> open_parquet(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                               std::shared_ptr<parquet::FileMetaData> known = nullptr) {
  // To fetch whole columns in advance, on other threads, only pays where each read is a request.
  parquet::ArrowReaderProperties properties;
  properties.set_pre_buffer(!is_local(*file));
  parquet::arrow::FileReaderBuilder builder;
  ARROW_RETURN_NOT_OK(builder.Open(std::move(file), parquet::default_reader_properties(), std::move(known)));
  return builder.properties(properties)->Build();
}

using SchemaPtr = std::shared_ptr<arrow::Schema>;

struct FooterSummary : RowCountsInFooter {
  SchemaPtr schema;
};

inline constexpr std::string_view empty_file = "the file is empty";

/// Without the file's metadata.
inline SchemaPtr schema_of(const ArrowReader& reader) {
  arrow::FieldVector fields;
  for (const parquet::arrow::SchemaField& column : reader->manifest().schema_fields) {
    fields.push_back(column.field);
  }
  return arrow::schema(std::move(fields));
}

inline RowCountsInFooter row_counts_of(const ArrowReader& reader) {
  const std::shared_ptr<parquet::FileMetaData> metadata = reader->parquet_reader()->metadata();
  RowCountsInFooter counts{metadata->num_rows(), {}};
  for (int group = 0; group < metadata->num_row_groups(); ++group) {
    counts.row_groups.push_back(metadata->RowGroup(group)->num_rows());
  }
  return counts;
}

/// The footer, in one read unless it is long. Null if the file does not end as plain Parquet does.
inline std::shared_ptr<arrow::Buffer> read_footer(const std::string& url, arrow::io::RandomAccessFile& file) {
  constexpr std::int64_t first_guess = std::int64_t{64} * 1024;
  const std::int64_t size = value_of(url, file.GetSize());
  if (size == 0) {
    refuse_file(url, empty_file);
  }
  const auto read_last = [&](std::int64_t bytes) { return value_of(url, file.ReadAt(size - bytes, bytes)); };
  std::shared_ptr<arrow::Buffer> tail = read_last(std::min(size, first_guess));
  if (tail->size() < trailer_bytes || !std::string_view(*tail).ends_with(parquet_magic)) {
    return nullptr;
  }
  std::uint32_t length = 0;
  std::memcpy(&length, tail->data() + tail->size() - trailer_bytes, sizeof(length));
  const std::int64_t needed = length + trailer_bytes;
  if (needed > tail->size() && needed <= size) {
    tail = read_last(needed);
  }
  return needed > tail->size() ? nullptr : arrow::SliceBuffer(tail, tail->size() - needed, length);
}

/// Null unless Arrow opens a file with this footer. The files of a dataset tend to share one outline, so a thread
/// remembers the last that it did.
inline SchemaPtr schema_in(std::string outline) {
  thread_local std::string accepted;
  thread_local SchemaPtr schema;
  if (outline == accepted) {
    return schema;
  }
  const auto length = static_cast<std::uint32_t>(outline.size());
  std::string file =
      concat(outline, std::string_view(reinterpret_cast<const char*>(&length), sizeof(length)), parquet_magic);
  const auto reader =
      open_parquet(std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(file))));
  if (!reader.ok() || (*reader)->num_row_groups() != 0) {
    return nullptr;
  }
  schema = schema_of(*reader);
  accepted = std::move(outline);
  return schema;
}

inline FooterSummary summarize_footer(const std::string& url, std::shared_ptr<arrow::io::RandomAccessFile> file) {
  if (const std::shared_ptr<arrow::Buffer> footer = read_footer(url, *file)) {
    std::optional<SkimmedFooter> skimmed = skim_footer(std::string_view(*footer));
    if (SchemaPtr schema = skimmed ? schema_in(std::move(skimmed->outline)) : nullptr) {
      return {std::move(skimmed->counts), std::move(schema)};
    }
  }
  const arrow::Result<ArrowReader> reader = open_parquet(std::move(file));
  if (!reader.ok()) {
    // Arrow calls a damaged footer an I/O error, but the file has just been read.
    refuse_file(url, reader.status().message());
  }
  return {row_counts_of(*reader), schema_of(*reader)};
}

/// Trusts the row groups over the file's own count.
inline std::vector<std::int64_t> checked_row_groups(const std::string& url, RowCountsInFooter counts) {
  DatasetFile file{url, std::move(counts.row_groups)};
  if (const std::int64_t rows = add_rows(0, file); rows != counts.declared_rows) {
    log_message(LogLevel::warning, concat(without_secrets(url), " declares ", counts.declared_rows,
                                          " rows, but its row groups hold ", rows, "; using the row groups"));
  }
  return std::move(file.row_groups);
}

}  // namespace rankmesh::detail::data
