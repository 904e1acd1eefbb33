// What is known of a dataset without reading its rows: its files, and the sizes of their row groups.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include <rankmesh/data/detail/secrets.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh {

/// One file of a dataset. A row group is the unit in which it is read, and in which it is shuffled.
struct DatasetFile {
  std::string path;                      ///< as it was given
  std::vector<std::int64_t> row_groups;  ///< the number of rows in each

  std::int64_t rows() const noexcept { return std::accumulate(row_groups.begin(), row_groups.end(), std::int64_t{0}); }

  bool operator==(const DatasetFile&) const = default;
};

/// A file that could not be counted.
struct SkippedFile {
  std::string path;
  std::string reason;

  bool operator==(const SkippedFile&) const = default;
};

/// The result of `index_dataset`. Both lists are in the order of the input.
struct DatasetIndex {
  std::vector<DatasetFile> files{};
  std::vector<SkippedFile> skipped{};

  std::int64_t rows() const noexcept {
    return std::accumulate(files.begin(), files.end(), std::int64_t{0},
                           [](std::int64_t before, const DatasetFile& file) { return before + file.rows(); });
  }

  bool operator==(const DatasetIndex&) const = default;
};

/// Consecutive rows of one row group, counted from that group's first.
struct Piece {
  std::size_t file = 0;  ///< a place in `DatasetIndex::files`
  int row_group = 0;
  std::int64_t begin = 0;
  std::int64_t end = 0;  ///< one past the last row

  std::int64_t rows() const noexcept { return end - begin; }

  bool operator==(const Piece&) const = default;
};

namespace detail::data {

/// Gives `before` plus the file's rows, and throws for a size that no file can have.
inline std::int64_t add_rows(std::int64_t before, const DatasetFile& file) {
  for (std::size_t group = 0; group < file.row_groups.size(); ++group) {
    const std::int64_t rows = file.row_groups[group];
    if (rows < 0 || rows > std::numeric_limits<std::int64_t>::max() - before) {
      throw Error(Errc::invalid_argument, concat(without_secrets(file.path), ": row group ", group, " claims ", rows,
                                                 " rows", rows < 0 ? "" : ", which makes more than 2^63 in all"));
    }
    before += rows;
  }
  return before;
}

}  // namespace detail::data
}  // namespace rankmesh
