// Reads a shuffled epoch twice, for batch_loader.py: batch_loader FOLDER BATCH_SIZE.
// Prints the second one's seconds and rows, the sum of the column "id", and the peak of memory in MiB.
#include <chrono>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

#include <arrow/array/array_primitive.h>

#include <rankmesh/data/batch_loader.hpp>
#include <rankmesh/rankmesh.hpp>

#include "peak_memory.hpp"

namespace rm = rankmesh;

namespace {

std::string read_epoch(rm::Communicator& comm, const std::string& folder, std::int64_t batch_size) {
  const auto start = std::chrono::steady_clock::now();
  const rm::DatasetIndex index = comm.wait(rm::index_parquet(comm, folder));
  std::int64_t rows = 0;
  std::int64_t sum = 0;
  for (const auto& batch : rm::BatchLoader(index, 0, 1, {.batch_size = batch_size, .seed = 1})) {
    const auto& ids = static_cast<const arrow::Int64Array&>(*batch->GetColumnByName("id")->chunk(0));
    rows += ids.length();
    sum = std::accumulate(ids.raw_values(), ids.raw_values() + ids.length(), sum);
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  return rm::detail::concat(std::to_string(time.count()), " ", rows, " ", sum);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  rm::run([&](rm::Communicator& comm) {
    read_epoch(comm, words.at(1), std::stoll(words.at(2)));
    std::cout << read_epoch(comm, words.at(1), std::stoll(words.at(2))) << ' ' << bench::peak_kibibytes() / 1024
              << '\n';
  });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
