// Decodes some columns of a row group of a Parquet file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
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

/// Parquet numbers only the leaves of a nested column, and may number them differently in each file. No `columns`
/// stands for all.
inline std::vector<int> leaves_of(const std::vector<std::string>& columns, const std::string& path,
                                  const ArrowReader& reader) {
  const parquet::SchemaDescriptor& schema = *reader->parquet_reader()->metadata()->schema();
  std::vector<int> leaves;
  const auto add_leaves_of = [&](const std::string* column) {
    for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
      if (column == nullptr || schema.GetColumnRoot(leaf)->name() == *column) {
        leaves.push_back(leaf);
      }
    }
  };
  if (columns.empty()) {
    add_leaves_of(nullptr);
  }
  for (const std::string& column : columns) {
    const std::size_t before = leaves.size();
    add_leaves_of(&column);
    if (leaves.size() == before) {
      refuse_file(path, concat("there is no column \"", column, "\""));
    }
  }
  return leaves;
}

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
