#include <rankmesh/data/index_dataset.hpp>

#include <doctest/doctest.h>

#include <atomic>
#include <list>
#include <memory>
#include <thread>

#include "data/scratch.hpp"
#include "support/job.hpp"

namespace {

using rm::DatasetIndex;
using Paths = std::vector<std::string>;

/// A file is a list of its row groups' sizes.
std::vector<int> count_text_file(const std::string& path) {
  std::ifstream file(path);
  if (!file) {
    throw std::runtime_error(path + ": it is missing");
  }
  return {std::istream_iterator<int>(file), {}};
}

Paths numbered_paths(int count) {
  Paths paths;
  while (std::ssize(paths) < count) {
    paths.push_back(concat(paths.size()));
  }
  return paths;
}

std::size_t count_slowly(const std::string& /*path*/) {
  std::this_thread::sleep_for(10ms);
  return 1;
}

}  // namespace

TEST_CASE("index_dataset: rank 0 alone counts, and every rank gets the files in order") {
  const ScratchFolder folder;
  const std::list<fs::path> files{folder.write("b/part", "4 0 2"), folder.write("a/part", "7"),
                                  folder.write("none", ""), folder / "b/part"};
  const DatasetIndex expected{{{folder / "b/part", {4, 0, 2}},
                               {folder / "a/part", {7}},
                               {folder / "none", {}},
                               {folder / "b/part", {4, 0, 2}}}};
  for (const int ranks : {1, 2, 5}) {
    run_on_world_and_group(ranks, [&](Communicator& comm) -> Steps {
      std::atomic<int> calls = 0;
      const auto counter = [&](const std::string& path) {
        ++calls;
        return count_text_file(path);
      };
      const DatasetIndex index = co_await rm::index_dataset(comm, files, counter);
      expect_equal(index, expected);
      expect_equal(index.rows(), 19);
      expect_equal(calls.load(), comm.rank() == 0 ? 4 : 0);
    });
  }
}

TEST_CASE("index_dataset: as many files are counted at once as there are threads, and finish in any order") {
  run_plain_job(2, [](Communicator& comm) {
    std::atomic<int> started = 0;
    auto counter = [&, only_moved = std::make_unique<int>(1)](const std::string& path) {
      ++started;
      block_until([&] { return started >= (path == "0" ? 50 : 3); });
      return std::stoi(path) * *only_moved;
    };
    auto operation = rm::index_dataset(comm, numbered_paths(comm.rank() == 0 ? 50 : 0), counter, {.threads = 3});
    const DatasetIndex index = comm.wait(std::move(operation));
    expect_equal(index.files.size(), 50);
    for (std::int64_t file = 0; const rm::DatasetFile& counted : index.files) {
      expect_equal(counted, {concat(file), {file}});
      ++file;
    }
    expect_equal(comm.wait(rm::index_dataset(comm, {}, count_slowly)), {});
  });
}

TEST_CASE("index_dataset: bad files are an error on every rank, or are skipped and listed") {
  const ScratchFolder folder;
  const Paths files{folder / "gone", folder.write("good", "3"), folder.write("odd", "1 -2"), "throws"};
  const auto counter = [](const std::string& path) { return path == "throws" ? throw 1 : count_text_file(path); };
  const DatasetIndex expected{{{files[1], {3}}},
                              {{files[0], "it is missing"},
                               {files[2], "row group 1 claims -2 rows"},
                               {"throws", "the counter threw an exception of unknown type"}}};
  const std::string report = concat("index_dataset: 3 of 4 files cannot be counted:\n  ", files[0],
                                    ": it is missing\n  ", files[2], ": row group 1...throws: ");
  const Paths many = numbered_paths(25);
  run_job(3, [&](Communicator& comm) -> Steps {
    co_await expect_error(rm::index_dataset(comm, files, counter), Errc::invalid_argument, report);
    co_await expect_error(rm::index_dataset(comm, many, counter), Errc::invalid_argument,
                          "19: it is missing\n  and 5 more");
    const DatasetIndex index = co_await rm::index_dataset(comm, files, counter, {.skip_bad_files = true});
    expect_equal(index, expected);
  });
}

TEST_CASE("index_dataset: goes on past the timeout while files are being finished, beside other collectives") {
  const Paths files = numbered_paths(150);
  run_job(3, [&](Communicator& comm) -> Steps {
    comm.set_timeout(1s);
    std::atomic<bool> reduced = false;
    const auto counter = [&](const std::string& path) {
      block_until([&] { return reduced.load(); });
      return count_slowly(path);
    };
    rm::Request<DatasetIndex> indexing = comm.start(rm::index_dataset(comm, files, counter, {.threads = 1}));
    const int ranks = co_await rm::allreduce(comm, 1, rm::sum);
    reduced = true;
    const DatasetIndex index = co_await indexing.wait();
    expect_equal(ranks, 3);
    expect_equal(index.rows(), 150);
  });
}

TEST_CASE("index_dataset: a stall is a timeout that names rank 0") {
  const SharedPage<std::atomic<bool>> noticed;
  const Paths files = numbered_paths(1);
  const auto stall = [&](const std::string& path) {
    block_until([&] { return noticed->load(); });
    return count_slowly(path);
  };
  run_job(2, [&](Communicator& comm) -> Steps {
    comm.set_timeout(500ms);
    if (comm.rank() == 0) {
      // Whether it fails too depends on when the news arrives.
      const rm::Request<DatasetIndex> indexing = comm.start(rm::index_dataset(comm, files, stall));
      while (!indexing.done()) {
        co_await pause_for(1ms);
      }
    } else {
      co_await expect_error(rm::index_dataset(comm, files, stall), Errc::timeout, "rank 0...(at index_dataset.cpp:", 0);
      *noticed = true;
    }
  });
}

TEST_CASE("index_dataset: when rank 0 gives up, the others hear why, and the counter is let go") {
  const Paths files = numbered_paths(100'000);
  run_job(3, [&](Communicator& comm) -> Steps {
    const Errc code = comm.rank() == 0 ? Errc::invalid_argument : Errc::cancelled;
    co_await expect_error(rm::index_dataset(comm, files, count_slowly, {.threads = 0}), code, "threads is 0");

    std::atomic<int> begun = 0;
    std::atomic<int> ended = 0;
    const auto counter = [&](const std::string& path) {
      ++begun;
      return count_slowly(path) * (++ended > 0 ? 1 : 0);
    };
    if (comm.rank() == 0) {
      std::optional<rm::Request<DatasetIndex>> indexing(comm.start(rm::index_dataset(comm, files, counter)));
      while (begun == 0) {
        co_await pause_for(1ms);
      }
      indexing.reset();
      const int ended_when_dropped = ended;
      co_await pause_for(30ms);
      expect_equal(begun.load(), ended_when_dropped);
    } else {
      co_await expect_error(rm::index_dataset(comm, files, counter), Errc::cancelled, "rank 0 gave up index_dataset",
                            0);
    }
    co_await rm::barrier(comm);
  });
}

TEST_CASE("index_dataset: a long run shows its progress") {
  const ScratchFolder folder;
  const ScopedVariable interval("RANKMESH_PROGRESS", "1ms");
  ChildProcess job([&] {
    expect(std::freopen((folder / "log").c_str(), "w", stderr) != nullptr, "standard error goes to a file");
    run_plain_job(1, [](Communicator& comm) {
      comm.wait(rm::index_dataset(comm, numbered_paths(20), count_slowly, {.threads = 1}));
    });
    return 0;
  });
  CHECK(end_of(job) == clean_end);
  CHECK(mentions(contents_of(folder / "log"), "indexing files: ...indexing files: 20/20 (100%)"));
}
