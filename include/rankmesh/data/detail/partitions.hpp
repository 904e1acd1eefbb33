// The columns that Hive's folders, such as city=Lima, give to the files below them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <arrow/array/array_base.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/expression.h>
#include <arrow/compute/initialize.h>
#include <arrow/dataset/partition.h>
#include <arrow/scalar.h>

#include <rankmesh/data/detail/urls.hpp>

namespace rankmesh::detail::data {

/// The paths of a dataset's files, in the same form however the dataset was named. They start below the files' common
/// folder, or above it for as long as the folders are partitions.
inline std::vector<std::string> paths_within_dataset(const std::vector<std::string>& urls) {
  std::vector<std::string> paths;
  paths.reserve(urls.size());
  for (const std::string& url : urls) {
    paths.push_back(std::filesystem::absolute(path_in(url)).lexically_normal());
  }
  if (paths.empty()) {
    return paths;
  }
  const auto [least, greatest] = std::ranges::minmax(paths);
  std::filesystem::path root = std::string(least.begin(), std::ranges::mismatch(least, greatest).in1);
  root = root.parent_path();
  while (root.filename().native().find('=') != std::string::npos) {
    root = root.parent_path();
  }
  const std::size_t prefix = (root / "").native().size();
  for (std::string& path : paths) {
    path.erase(0, prefix);
  }
  return paths;
}

class Partitions {
 public:
  /// Arrow infers each column's type from all the paths. `dataset` is for errors.
  Partitions(std::string dataset, const std::vector<std::string>& paths) : dataset_(std::move(dataset)) {
    // Arrow would take the name of a file for a partition too.
    for (const std::string& path : paths) {
      folders_.push_back(path.substr(0, path.rfind('/') + 1));
    }
    // Even the values of partitions are worked out by Arrow's functions.
    static const arrow::Status has_functions = arrow::compute::Initialize();
    check_status(dataset_, has_functions);
    schema_ = value_of(dataset_, arrow::dataset::HivePartitioning::MakeFactory()->Inspect(without_nulls(folders_)));
    partitioning_ = std::make_shared<arrow::dataset::HivePartitioning>(schema_);
  }

  const arrow::Schema& schema() const noexcept { return *schema_; }

  /// One for each column, and null where the file's folders give none.
  arrow::ScalarVector values_of(std::size_t file) const {
    const arrow::compute::Expression known = value_of(dataset_, partitioning_->Parse(folders_[file]));
    arrow::ScalarVector values;
    for (const std::shared_ptr<arrow::Field>& field : schema_->fields()) {
      const auto column = value_of(dataset_, arrow::compute::field_ref(field->name()).Bind(*schema_));
      const arrow::compute::Expression value = value_of(dataset_, SimplifyWithGuarantee(column, known));
      const bool has_value = value.literal() != nullptr && value.literal()->scalar()->is_valid;
      values.push_back(has_value ? value.literal()->scalar() : arrow::MakeNullScalar(field->type()));
    }
    return values;
  }

  /// The places of the files for which `filter` is true.
  std::vector<std::size_t> select(const arrow::compute::Expression& filter) const {
    const arrow::Result<arrow::compute::Expression> bound = filter.Bind(*schema_);
    if (!bound.ok() || bound->type()->id() != arrow::Type::BOOL) {
      refuse_file(dataset_,
                  concat("the filter ", filter.ToString(), " is no condition on the partition columns, which are {",
                         describe_columns(), "}", bound.ok() ? "" : ": " + first_line(bound.status().message())));
    }
    std::vector<std::size_t> chosen;
    bool holds = false;
    for (std::size_t file = 0; file < folders_.size(); ++file) {
      if (file == 0 || folders_[file] != folders_[file - 1]) {
        const arrow::ScalarVector values = values_of(file);
        const arrow::compute::ExecBatch row({values.begin(), values.end()}, 1);
        const arrow::Datum answer = value_of(dataset_, ExecuteScalarExpression(*bound, row));
        holds = (answer.is_scalar() ? answer.scalar() : value_of(dataset_, answer.make_array()->GetScalar(0)))
                    ->Equals(arrow::BooleanScalar(true));
      }
      if (holds) {
        chosen.push_back(file);
      }
    }
    return chosen;
  }

 private:
  /// Arrow infers no type for a column of nulls alone. A zero fits either type that it does infer.
  static std::vector<std::string> without_nulls(std::vector<std::string> folders) {
    const std::string null = concat("=", arrow::dataset::kDefaultHiveNullFallback, "/");
    for (std::string& folder : folders) {
      for (std::size_t at = folder.find(null); at != std::string::npos; at = folder.find(null, at)) {
        folder.replace(at, null.size(), "=0/");
      }
    }
    return folders;
  }

  static std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

  std::vector<std::string> describe_columns() const {
    std::vector<std::string> columns;
    for (const std::shared_ptr<arrow::Field>& field : schema_->fields()) {
      columns.push_back(field->ToString());
    }
    return columns;
  }

  std::string dataset_;
  std::vector<std::string> folders_;  // of each file
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<arrow::dataset::Partitioning> partitioning_;
};

}  // namespace rankmesh::detail::data
