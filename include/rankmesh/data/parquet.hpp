// Parquet through Apache Arrow: a counter for index_dataset, and a reader for a shard's pieces.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/data/arrow_files.hpp>
#include <rankmesh/data/dataset.hpp>
#include <rankmesh/data/detail/row_groups.hpp>

namespace rankmesh {

/// The number of rows in each row group of a Parquet file, given by a local path or any URL that Arrow opens. Throws
/// `Errc::system` if it cannot be read, and `Errc::invalid_argument` if it is not a file that Arrow can use.
inline std::vector<std::int64_t> parquet_row_groups(const std::string& url) {
  return detail::data::checked_row_groups(url, detail::data::summarize_footer(url, open_input_file(url)));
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
    check(piece);
    const DatasetFile& file = index_->files[piece.file];
    if (reader_ == nullptr || open_file_ != piece.file) {
      open(file);
      open_file_ = piece.file;
    }
    return detail::data::read_piece(piece, file.path, reader_, leaves_);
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
    detail::data::check_unchanged(file, reader);
    leaves_ = detail::data::Leaves(reader).of(columns_, file.path);
    reader_ = std::move(reader);
  }

  const DatasetIndex* index_;
  std::vector<std::string> columns_;
  detail::data::ArrowReader reader_;
  std::size_t open_file_ = 0;
  std::vector<int> leaves_;
};

}  // namespace rankmesh
