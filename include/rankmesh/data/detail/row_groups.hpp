// Decodes some columns of a row group of a Parquet file.
#pragma once

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include <arrow/record_batch.h>
#include <arrow/table.h>

#include <rankmesh/data/detail/parquet_footer.hpp>

namespace rankmesh::detail::data {

inline void check_unchanged(const DatasetFile& file, const ArrowReader& reader) {
  if (row_counts_of(reader).row_groups != file.row_groups) {
    refuse_file(file.path, "its row groups have changed since it was indexed", Errc::mismatch);
  }
}

/// Parquet numbers only the leaves of a nested column, and may number them differently in each file.
class Leaves {
 public:
  Leaves() = default;
  explicit Leaves(const ArrowReader& reader) {
    const parquet::SchemaDescriptor& schema = *reader->parquet_reader()->metadata()->schema();
    for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
      by_column_.emplace(schema.GetColumnRoot(leaf)->name(), leaf);
    }
  }

  /// No `columns` stands for all. `path` is for errors.
  std::vector<int> of(const std::vector<std::string>& columns, const std::string& path) const {
    std::vector<int> leaves(columns.empty() ? by_column_.size() : 0);
    std::iota(leaves.begin(), leaves.end(), 0);
    for (const std::string& column : columns) {
      const auto [first, last] = by_column_.equal_range(column);
      if (first == last) {
        refuse_file(path, concat("there is no column \"", column, "\""));
      }
      std::transform(first, last, std::back_inserter(leaves), [](const auto& entry) { return entry.second; });
    }
    return leaves;
  }

 private:
  std::multimap<std::string, int> by_column_;
};

inline std::shared_ptr<arrow::Table> read_piece(const Piece& piece, const std::string& path, const ArrowReader& reader,
                                                const std::vector<int>& leaves) {
  const auto batches = value_of(path, reader->GetRecordBatchReader({piece.row_group}, leaves));
  const std::shared_ptr<arrow::Table> group = value_of(path, batches->ToTable());
  if (group->num_rows() < piece.end) {
    refuse_file(path, concat("row group ", piece.row_group, " ends after ", group->num_rows(),
                             " rows, which is fewer than the footer says"));
  }
  return group->Slice(piece.begin, piece.rows());
}

}  // namespace rankmesh::detail::data
