// Counting and reading Parquet files. No server is contacted.
#include <arrow/api.h>
#include <arrow/io/file.h>
#include <parquet/arrow/writer.h>
#include <parquet/exception.h>

#include <cstdint>

#include <rankmesh/data/parquet.hpp>
#include <rankmesh/data/shard.hpp>

#include "checks.hpp"

namespace rm = rankmesh;

namespace {

/// The columns `id` and `copy` both count from 0 to 4, in row groups of three.
void write_parquet(const std::string& path) {
  arrow::Int64Builder builder;
  PARQUET_THROW_NOT_OK(builder.AppendValues(std::vector<std::int64_t>{0, 1, 2, 3, 4}));
  const std::shared_ptr<arrow::Array> ids = builder.Finish().ValueOrDie();
  const auto schema = arrow::schema({arrow::field("id", arrow::int64()), arrow::field("copy", arrow::int64())});
  const auto file = arrow::io::FileOutputStream::Open(path).ValueOrDie();
  const auto table = arrow::Table::Make(schema, {ids, ids});
  PARQUET_THROW_NOT_OK(parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), file, 3));
  PARQUET_THROW_NOT_OK(file->Close());
}

CASE(files_are_listed_and_counted) {
  std::filesystem::create_directories("train/more");
  write_parquet("train/more/b.parquet");
  write_parquet("train/a.parquet");
  write_text("train/_skipped.parquet", "");
  write_text("train/notes.txt", "no Parquet file");

  const std::vector<std::string> files = rm::list_parquet_files("train");
  require(files.size() == 2 && files[0].ends_with("train/a.parquet") && files[1].ends_with("train/more/b.parquet"));
  require(rm::list_parquet_files("train", ".txt").size() == 1);
  require(rm::parquet_row_groups(files[0]) == std::vector<std::int64_t>{3, 2});
  require(rm::open_input_file("train/notes.txt")->GetSize().ValueOrDie() == 15);
  require_error(rm::Errc::invalid_argument, [] { rm::parquet_row_groups("train/notes.txt"); });
  require_error(rm::Errc::system, [] { rm::parquet_row_groups("missing.parquet"); });
}

CASE(a_reader_gives_the_rows_of_a_piece) {
  write_parquet("a.parquet");
  rm::DatasetIndex index;
  index.files.resize(1);
  index.files[0].path = "a.parquet";
  index.files[0].row_groups = rm::parquet_row_groups("a.parquet");

  rm::ParquetReader everything(index);
  rm::ParquetReader reader(index, {"id"});
  std::vector<std::int64_t> first_ids;
  for (const rm::Piece piece : rm::Shard(index, 1, 3)) {
    const std::shared_ptr<arrow::Table> rows = reader.read(piece);
    require(rows->num_rows() == 1 && rows->num_columns() == 1 && everything.read(piece)->num_columns() == 2);
    first_ids.push_back(static_cast<const arrow::Int64Array&>(*rows->column(0)->chunk(0)).Value(0));
  }
  require(first_ids == std::vector<std::int64_t>{2, 3});
}

CASE(hadoop_settings_become_arrow_options) {
  rm::HdfsSettings settings;
  settings.default_fs = "hdfs://localhost:8020";
  settings.block_size = 1024;
  settings.extra["dfs.replication"] = "2";
  const arrow::fs::HdfsOptions options = rm::hdfs_options("hdfs:///data/a.parquet?user=ada", settings);
  require(options.default_block_size == 1024 && options.connection_config.port == 8020);
  require(options.connection_config.user == "ada" && options.connection_config.extra_conf.at("dfs.replication") == "2");
}

}  // namespace
