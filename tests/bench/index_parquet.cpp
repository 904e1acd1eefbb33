// index_parquet FOLDER THREADS [whole]: counts the folder's files on index_dataset's pool, and prints the seconds, the
// files and the rows. With `whole`, Arrow decodes every footer in full.
#include <sys/eventfd.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

#include <rankmesh/data/detail/counting_pool.hpp>
#include <rankmesh/data/parquet.hpp>

namespace {

namespace data = rankmesh::detail::data;

std::vector<std::int64_t> row_groups_from_whole_footer(const std::string& path) {
  return data::row_counts_of(data::value_of(path, data::open_parquet(rankmesh::open_input_file(path)))).row_groups;
}

}  // namespace

int main(int count, char** arguments) {
  if (count < 3) {
    std::fputs("usage: index_parquet FOLDER THREADS [whole]\n", stderr);
    return 2;
  }
  const std::vector<std::string> files = rankmesh::list_parquet_files(arguments[1]);
  const auto counter = count > 3 ? row_groups_from_whole_footer : rankmesh::parquet_row_groups;
  const rankmesh::detail::Descriptor bell(::eventfd(0, 0), "make an eventfd");

  const auto start = std::chrono::steady_clock::now();
  data::CountingPool pool(files, counter, std::stoi(arguments[2]), [&] { ::eventfd_write(bell.get(), 1); });
  for (eventfd_t rings = 0; pool.done() < pool.total();) {
    ::eventfd_read(bell.get(), &rings);
  }
  const rankmesh::DatasetIndex index = pool.take_index();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("%f %zu %lld\n", time.count(), index.files.size(), static_cast<long long>(index.rows()));
}
