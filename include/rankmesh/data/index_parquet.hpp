// index_parquet: the index of a Parquet file, of a folder of them, or of those that match a pattern.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include <arrow/compute/expression.h>

#include <rankmesh/data/detail/parquet_indexing.hpp>
#include <rankmesh/data/index_dataset.hpp>

namespace rankmesh {
namespace detail::data {

inline const arrow::compute::Expression no_filter;

}  // namespace detail::data

/// It has no destructor, since GCC 12 would run that twice inside `co_await`.
struct ParquetIndexOptions {
  /// Keeps only the files for whose partition columns this is true. The call copies it.
  const arrow::compute::Expression& filter = detail::data::no_filter;
  /// How many files are counted at once.
  int threads = IndexOptions().threads;
};

/// A collective. Rank 0 finds and counts the files, and every rank gets the index. Only rank 0's arguments are used.
/// Every rank throws if a file is damaged, if the files' columns differ, or if they belong to a table with a log.
template <Transport T>
asio::awaitable<DatasetIndex> index_parquet(const BasicCommunicator<T>& comm, const std::string& url,
                                            ParquetIndexOptions options = {},
                                            detail::Site site = detail::Site::current()) {
  const auto work = std::make_shared<detail::data::ParquetIndexing>(url, options.filter);
  detail::data::Indexing indexing{"index_parquet", [work] { return work->list(); },
                                  [work](const std::string& file) { return work->count(file); },
                                  [work](const DatasetIndex& index) { work->review(index); }, options.threads};
  return detail::data::index_files(comm, std::make_shared<const detail::data::Indexing>(std::move(indexing)), site);
}

}  // namespace rankmesh
