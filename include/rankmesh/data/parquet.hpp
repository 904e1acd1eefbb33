// Parquet through Apache Arrow: a counter for index_dataset, and a reader for a shard's pieces.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>

#include <rankmesh/data/arrow_files.hpp>
#include <rankmesh/data/dataset.hpp>
#include <rankmesh/data/detail/footer_skim.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh {
namespace detail::data {

using ArrowReader = std::unique_ptr<parquet::arrow::FileReader>;

/// A file ends with its footer, the footer's length, and this.
inline constexpr std::string_view parquet_magic = "PAR1";
inline constexpr std::int64_t trailer_bytes = sizeof(std::uint32_t) + parquet_magic.size();

/// Reads the whole footer, and checks that Arrow can represent the schema.
inline arrow::Result<ArrowReader> open_parquet(std::shared_ptr<arrow::io::RandomAccessFile> file) {
  parquet::arrow::FileReaderBuilder builder;
  ARROW_RETURN_NOT_OK(builder.Open(std::move(file)));
  return builder.Build();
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
    refuse_file(url, "the file is empty");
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

/// Whether Arrow opens a file with this footer. The files of a dataset tend to share one outline, so a thread
/// remembers the last that it did.
inline bool arrow_accepts(std::string outline) {
  thread_local std::string accepted;
  if (outline == accepted) {
    return true;
  }
  const auto length = static_cast<std::uint32_t>(outline.size());
  std::string file =
      concat(outline, std::string_view(reinterpret_cast<const char*>(&length), sizeof(length)), parquet_magic);
  const auto reader =
      open_parquet(std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(file))));
  if (!reader.ok() || (*reader)->num_row_groups() != 0) {
    return false;
  }
  accepted = std::move(outline);
  return true;
}

inline RowCountsInFooter read_row_counts(const std::string& url, std::shared_ptr<arrow::io::RandomAccessFile> file) {
  if (const std::shared_ptr<arrow::Buffer> footer = read_footer(url, *file)) {
    std::optional<SkimmedFooter> skimmed = skim_footer(std::string_view(*footer));
    if (skimmed && arrow_accepts(std::move(skimmed->outline))) {
      return std::move(skimmed->counts);
    }
  }
  const arrow::Result<ArrowReader> reader = open_parquet(std::move(file));
  if (!reader.ok()) {
    // Arrow calls a damaged footer an I/O error, but the file has just been read.
    refuse_file(url, reader.status().message());
  }
  return row_counts_of(*reader);
}

}  // namespace detail::data

/// The number of rows in each row group of a Parquet file, given by a local path or any URL that Arrow opens. Throws
/// `Errc::system` if it cannot be read, and `Errc::invalid_argument` if it is not a file that Arrow can use.
inline std::vector<std::int64_t> parquet_row_groups(const std::string& url) {
  detail::data::RowCountsInFooter counts = detail::data::read_row_counts(url, open_input_file(url));
  DatasetFile file{url, std::move(counts.row_groups)};
  if (const std::int64_t rows = detail::data::add_rows(0, file); rows != counts.declared_rows) {
    log_message(LogLevel::warning, detail::concat(url, " declares ", counts.declared_rows,
                                                  " rows, but its row groups hold ", rows, "; using the row groups"));
  }
  return std::move(file.row_groups);
}

/// Reads pieces of a dataset, and keeps the last file open. It borrows the index, and serves one thread.
class ParquetReader {
 public:
  /// `columns` names top-level columns; with none, all are read.
  explicit ParquetReader(const DatasetIndex& index, std::vector<std::string> columns = {})
      : index_(&index), columns_(std::move(columns)) {}
  explicit ParquetReader(const DatasetIndex&& index, std::vector<std::string> columns = {}) = delete;

  /// Throws `Errc::mismatch` if the file's row groups are no longer those in the index.
  std::shared_ptr<arrow::Table> read(const Piece& piece) {
    using detail::data::value_of;
    check(piece);
    const DatasetFile& file = index_->files[piece.file];
    if (reader_ == nullptr || open_file_ != piece.file) {
      open(file);
      open_file_ = piece.file;
    }
    const auto batches = value_of(file.path, reader_->GetRecordBatchReader({piece.row_group}, leaves_));
    const std::shared_ptr<arrow::Table> group = value_of(file.path, batches->ToTable());
    if (group->num_rows() < piece.end) {
      detail::data::refuse_file(file.path,
                                detail::concat("row group ", piece.row_group, " ends after ", group->num_rows(),
                                               " rows, which is fewer than the footer says"));
    }
    return group->Slice(piece.begin, piece.rows());
  }

 private:
  void check(const Piece& piece) const {
    const auto group = static_cast<std::size_t>(piece.row_group);
    if (piece.file >= index_->files.size() || group >= index_->files[piece.file].row_groups.size() || piece.begin < 0 ||
        piece.begin > piece.end || piece.end > index_->files[piece.file].row_groups[group]) {
      throw Error(Errc::invalid_argument,
                  detail::concat("ParquetReader: the index has no rows ", piece.begin, " to ", piece.end,
                                 " in row group ", piece.row_group, " of file ", piece.file));
    }
  }

  void open(const DatasetFile& file) {
    auto reader = detail::data::value_of(file.path, detail::data::open_parquet(open_input_file(file.path)));
    if (detail::data::row_counts_of(reader).row_groups != file.row_groups) {
      detail::data::refuse_file(file.path, "its row groups have changed since it was indexed", Errc::mismatch);
    }
    leaves_ = leaves_in(*reader->parquet_reader()->metadata()->schema(), file.path);
    reader_ = std::move(reader);
  }

  /// Parquet numbers only the leaves of a nested column, and may number them differently in each file.
  std::vector<int> leaves_in(const parquet::SchemaDescriptor& schema, const std::string& path) const {
    std::vector<int> leaves;
    const auto add_leaves_of = [&](const std::string* column) {
      for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
        if (column == nullptr || schema.GetColumnRoot(leaf)->name() == *column) {
          leaves.push_back(leaf);
        }
      }
    };
    if (columns_.empty()) {
      add_leaves_of(nullptr);
    }
    for (const std::string& column : columns_) {
      const std::size_t before = leaves.size();
      add_leaves_of(&column);
      if (leaves.size() == before) {
        detail::data::refuse_file(path, detail::concat("there is no column \"", column, "\""));
      }
    }
    return leaves;
  }

  const DatasetIndex* index_;
  std::vector<std::string> columns_;
  detail::data::ArrowReader reader_;
  std::size_t open_file_ = 0;
  std::vector<int> leaves_;
};

}  // namespace rankmesh
