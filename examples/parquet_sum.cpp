// Sums a column over a folder of Parquet files with four ranks, and checks the answer against a serial run.
//
//   parquet_sum FOLDER COLUMN   FOLDER is a path or a URL, and COLUMN holds 64-bit integers
//   parquet_sum                 writes a sample dataset first
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <iostream>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <arrow/array/builder_primitive.h>
#include <parquet/arrow/writer.h>
#include <parquet/exception.h>

#include <rankmesh/data/index_dataset.hpp>
#include <rankmesh/data/parquet.hpp>
#include <rankmesh/data/shard.hpp>
#include <rankmesh/rankmesh.hpp>

namespace rm = rankmesh;

namespace {

struct Report {
  std::int64_t own_rows = 0;
  std::uint64_t total = 0;  // unsigned, so that it wraps around alike in any order
};

std::uint64_t sum_of(const arrow::Table& table, const std::string& name) {
  const std::shared_ptr<arrow::ChunkedArray> column = table.GetColumnByName(name);
  if (column->type()->id() != arrow::Type::INT64) {
    throw std::invalid_argument("the column " + name + " holds " + column->type()->ToString() + ", not int64");
  }
  std::uint64_t sum = 0;
  for (const std::shared_ptr<arrow::Array>& chunk : column->chunks()) {
    for (const std::optional<std::int64_t> value : static_cast<const arrow::Int64Array&>(*chunk)) {
      sum += static_cast<std::uint64_t>(value.value_or(0));
    }
  }
  return sum;
}

asio::awaitable<Report> sum_own_rows(rm::Communicator& comm, std::string folder, std::string column) {
  std::vector<std::string> files;
  if (comm.rank() == 0) {
    files = rm::list_parquet_files(folder);
  }
  const rm::DatasetIndex index = co_await rm::index_dataset(comm, files, rm::parquet_row_groups);

  const rm::Shard shard(index, comm.rank(), comm.size(), {.seed = 7});
  rm::ParquetReader reader(index, {column});
  std::uint64_t sum = 0;
  for (const rm::Piece piece : shard) {
    sum += sum_of(*reader.read(piece), column);
  }
  const std::uint64_t total = co_await rm::allreduce(comm, sum, rm::sum);
  co_return Report{shard.rows(), total};
}

/// Reads each file whole, with no index and no shards.
std::uint64_t sum_serially(const std::string& folder, const std::string& column) {
  std::uint64_t sum = 0;
  for (const std::string& file : rm::list_parquet_files(folder)) {
    PARQUET_ASSIGN_OR_THROW(const auto reader,
                            parquet::arrow::OpenFile(rm::open_input_file(file), arrow::default_memory_pool()));
    PARQUET_ASSIGN_OR_THROW(const auto batches, reader->GetRecordBatchReader());
    PARQUET_ASSIGN_OR_THROW(const auto table, batches->ToTable());
    sum += sum_of(*table, column);
  }
  return sum;
}

bool sums_agree(const std::string& folder, const std::string& column) {
  // Arrow has threads of its own from the start, so the ranks are not forked.
  const auto worker = [&](rm::Communicator& comm) { return sum_own_rows(comm, folder, column); };
  const std::vector<Report> reports = rm::run_on_local_network(4, worker, {.threads = true});
  const std::uint64_t serial = sum_serially(folder, column);

  bool agree = true;
  for (int rank = 0; const Report& report : reports) {
    std::cout << "rank " << rank++ << " read " << report.own_rows << " rows; the sum over all ranks is "
              << static_cast<std::int64_t>(report.total) << '\n';
    agree = agree && report.total == serial;
  }
  std::cout << "the serial sum is " << static_cast<std::int64_t>(serial) << (agree ? "\n" : ", which differs\n");
  return agree;
}

/// Files of unequal lengths, whose column `id` counts from 0.
void write_sample(const std::filesystem::path& folder) {
  constexpr int files = 13;
  constexpr std::int64_t rows_per_group = 1000;
  std::int64_t next_id = 0;
  for (int file = 1; file <= files; ++file) {
    arrow::Int64Builder ids;
    for (int row = 0; row < 789 * file; ++row) {
      PARQUET_THROW_NOT_OK(ids.Append(next_id++));
    }
    PARQUET_ASSIGN_OR_THROW(const auto array, ids.Finish());
    const auto table = arrow::Table::Make(arrow::schema({arrow::field("id", arrow::int64())}), {array});
    const std::string path = folder / ("part-" + std::to_string(file) + ".parquet");
    PARQUET_ASSIGN_OR_THROW(const auto output, arrow::io::FileOutputStream::Open(path));
    PARQUET_THROW_NOT_OK(parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), output, rows_per_group));
    PARQUET_THROW_NOT_OK(output->Close());
  }
}

bool sums_agree_on_sample() {
  const auto folder = std::filesystem::temp_directory_path() / ("parquet_sum-" + std::to_string(::getpid()));
  if (!std::filesystem::create_directory(folder)) {
    throw std::runtime_error(folder.string() + " is in the way");
  }
  write_sample(folder);
  const bool agree = sums_agree(folder, "id");
  std::filesystem::remove_all(folder);
  return agree;
}

}  // namespace

int main(int count, char** arguments) {
  try {
    if (count == 1 || count == 3) {
      return (count == 1 ? sums_agree_on_sample() : sums_agree(arguments[1], arguments[2])) ? 0 : 1;
    }
    std::cerr << "usage: parquet_sum [FOLDER COLUMN]\n";
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
  return 2;
}
