// index_dataset, with counters of a user's own.
#include <concepts>
#include <cstdint>

#include <rankmesh/data/index_dataset.hpp>
#include <rankmesh/data/shard.hpp>
#include <rankmesh/rankmesh.hpp>

#include "checks.hpp"

namespace rm = rankmesh;

namespace {

asio::awaitable<void> index_and_shard(rm::Communicator& comm) {
  std::vector<std::string> files;
  if (comm.rank() == 0) {
    files = {"a", "bcd", "a"};
  }
  const auto groups = [](const std::string& path) { return std::vector<std::size_t>{path.size(), 2}; };
  static_assert(std::same_as<decltype(rm::index_dataset(comm, files, groups)), asio::awaitable<rm::DatasetIndex>>);
  const rm::DatasetIndex index = co_await rm::index_dataset(comm, files, groups);
  require(index.files.size() == 3 && index.skipped.empty() && index.rows() == 11);
  require(index.files[1].path == "bcd" && index.files[1].rows() == 5);
  require(index.files[1].row_groups == std::vector<std::int64_t>{3, 2});

  const rm::Shard shard(index, comm.rank(), comm.size(), {.seed = 7});
  const rm::ShardPosition position = shard.position(1);
  const auto positions = co_await rm::allgather(comm, position);
  require(shard.resumed_from(positions.at(static_cast<std::size_t>(comm.rank()))).rows() == shard.rows() - 1);
}

CASE(every_rank_gets_the_index) {
  rm::run_on_local_network(2, index_and_shard);
}

CASE(bad_files_are_refused_or_skipped) {
  write_text("good", "12345678");
  rm::run_on_local_network(2, [](rm::Communicator& comm) {
    const std::vector<std::filesystem::path> files{"missing", "good"};
    const auto records = [](const std::string& path) { return std::filesystem::file_size(path) / 4; };
    require_error(rm::Errc::invalid_argument, [&] { comm.wait(rm::index_dataset(comm, files, records)); });
    for (const auto& options : {rm::IndexOptions{.skip_bad_files = true, .threads = 2}, rm::IndexOptions{true, 2}}) {
      const rm::DatasetIndex index = comm.wait(rm::index_dataset(comm, files, records, options));
      require(index.rows() == 2 && index.skipped.at(0).path == "missing" && !index.skipped[0].reason.empty());
    }
  });
}

}  // namespace
