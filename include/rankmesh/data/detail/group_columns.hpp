// The columns of one row group, which are handed out one at a time.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <arrow/array/util.h>
#include <arrow/chunked_array.h>

#include <rankmesh/data/detail/row_groups.hpp>

namespace rankmesh::detail::data {

/// While the file is open, a column is only decoded when it is taken. It is then still in the processor's cache when it
/// is used, and the next one gets its memory.
class GroupColumns {
 public:
  GroupColumns(std::string path, const Piece& piece) noexcept : path_(std::move(path)), piece_(piece) {}

  void read_from(ArrowReader reader) {
    leaves_ = Leaves(reader);
    reader_ = std::move(reader);
  }

  void add_constant(const std::string& name, const arrow::Scalar& value) {
    ready_[name] = {value_of(path_, arrow::MakeArrayFromScalar(value, piece_.rows()))};
  }

  void decode_and_close(const std::vector<std::string>& names) {
    decode(names);
    reader_ = nullptr;
  }

  /// Once for each name.
  arrow::ArrayVector take(const std::string& name) {
    if (!ready_.contains(name)) {
      decode({name});
    }
    return std::move(ready_.extract(name).mapped());
  }

 private:
  void decode(const std::vector<std::string>& names) {
    const std::shared_ptr<arrow::Table> table = read_piece(piece_, path_, reader_, leaves_.of(names, path_));
    for (const std::string& name : names) {
      ready_[name] = table->GetColumnByName(name)->chunks();
    }
  }

  std::string path_;
  Piece piece_;
  ArrowReader reader_;
  Leaves leaves_;
  std::map<std::string, arrow::ArrayVector> ready_;
};

}  // namespace rankmesh::detail::data
