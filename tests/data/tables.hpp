// Small datasets for the tests of index_parquet and BatchLoader, and the ways in which those look at them.
#pragma once

#include <numeric>
#include <string>
#include <vector>

#include <arrow/array/array_primitive.h>

#include <rankmesh/data/batch_loader.hpp>
#include <rankmesh/rankmesh.hpp>

#include "data/parquet_bytes.hpp"
#include "data/scratch.hpp"

using Ids = std::vector<std::int64_t>;
using Texts = std::vector<std::string>;

/// `rows` is a JSON list of lists.
inline std::string table_bytes(const arrow::FieldVector& fields, const std::string& rows,
                               std::int64_t rows_per_group = 1000) {
  const auto records = arrow::json::ArrayFromJSONString(arrow::struct_(fields), rows).ValueOrDie();
  const auto table =
      arrow::Table::FromRecordBatches({arrow::RecordBatch::FromStructArray(records).ValueOrDie()}).ValueOrDie();
  const auto sink = arrow::io::BufferOutputStream::Create().ValueOrDie();
  expect(parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), sink, rows_per_group).ok(),
         "the table is written");
  return sink->Finish().ValueOrDie()->ToString();
}

inline Ids ids_from(std::int64_t first, std::int64_t count) {
  Ids ids(static_cast<std::size_t>(count));
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

/// Row i holds {id: i, text: "i"}.
inline std::string numbered_rows(std::int64_t first, std::int64_t count, std::int64_t rows_per_group = 1000) {
  Texts rows;
  for (const std::int64_t id : ids_from(first, count)) {
    rows.push_back(concat("[", id, ", \"", id, "\"]"));
  }
  return table_bytes({arrow::field("id", arrow::int64()), arrow::field("text", arrow::utf8())}, concat("[", rows, "]"),
                     rows_per_group);
}

inline Texts texts_in(const arrow::Table& table, const std::string& column) {
  Texts texts;
  for (std::int64_t row = 0; row < table.num_rows(); ++row) {
    texts.push_back(table.GetColumnByName(column)->GetScalar(row).ValueOrDie()->ToString());
  }
  return texts;
}

inline Ids ids_in(const arrow::Table& table) {
  expect(table.ValidateFull().ok() && table.column(0)->num_chunks() == 1, "a batch is valid, and in one piece");
  const auto& ids = static_cast<const arrow::Int64Array&>(*table.GetColumnByName("id")->chunk(0));
  return {ids.raw_values(), ids.raw_values() + ids.length()};
}

/// In the order in which they come.
inline Ids ids_in(const rm::BatchLoader& loader) {
  Ids all;
  for (const std::shared_ptr<arrow::Table>& batch : loader) {
    std::ranges::copy(ids_in(*batch), std::back_inserter(all));
  }
  return all;
}

/// What both ranks of a job get. If they throw, so does this.
inline rm::DatasetIndex index_of(const std::string& url, const arrow::compute::Expression& filter = {}) {
  std::array<std::optional<rm::Error>, 2> errors;
  const auto worker = [&](rm::Communicator& comm) {
    try {
      return comm.wait(rm::index_parquet(comm, comm.rank() == 0 ? url : "ignored", {.filter = filter}));
    } catch (const rm::Error& error) {
      errors.at(static_cast<std::size_t>(comm.rank())) = error;
      return rm::DatasetIndex();
    }
  };
  const std::vector<rm::DatasetIndex> indexes = rm::run_on_local_network(2, worker, {.threads = true});
  expect(indexes[0] == indexes[1] && errors[0].has_value() == errors[1].has_value(), "the ranks agree");
  return errors[1] ? throw rm::Error(*errors[1]) : indexes[1];
}

/// All rows, as one batch.
inline std::shared_ptr<arrow::Table> table_of(const rm::DatasetIndex& index, const Texts& columns = {}) {
  return *rm::BatchLoader(index, 0, 1, {.batch_size = index.rows(), .columns = columns}).begin();
}
