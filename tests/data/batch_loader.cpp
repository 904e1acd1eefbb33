#include <rankmesh/data/batch_loader.hpp>

#include <doctest/doctest.h>
#include <sys/resource.h>

#include <random>

#include "data/tables.hpp"

namespace {

static_assert(std::ranges::input_range<const rm::BatchLoader> && std::copyable<rm::BatchLoader>);

/// 100 rows, in 13 row groups of unequal sizes.
rm::DatasetIndex write_dataset(const ScratchFolder& folder) {
  folder.write("set/a b.parquet", numbered_rows(0, 31, 5));
  folder.write("set/a-b.parquet", numbered_rows(31, 0));
  folder.write("set/b/c.parquet", numbered_rows(31, 50, 50));
  folder.write("set/d.parquet", numbered_rows(81, 19, 4));
  return index_of(folder / "set");
}

Ids sorted(Ids ids) {
  std::ranges::sort(ids);
  return ids;
}

/// Each rank of a job reads up to `steps` batches, from `position`, which then moves on.
void read_some(const rm::DatasetIndex& index, int ranks, const rm::BatchOptions& options, std::int64_t steps,
               std::string& position, Ids& read) {
  std::set<std::string> positions;
  for (int rank = 0; rank < ranks; ++rank) {
    rm::BatchLoader loader(index, rank, ranks, options);
    if (!position.empty()) {
      loader.resume(position);
    }
    std::int64_t done = 0;
    for (auto batch = loader.begin(); batch != loader.end() && done < steps; ++batch, ++done) {
      std::ranges::copy(ids_in(**batch), std::back_inserter(read));
      CHECK(((*batch)->num_rows() == options.batch_size || (done + 1 == loader.steps() && !options.drop_last)));
    }
    CHECK(done == std::min(steps, loader.steps()));
    positions.insert(concat(loader.position(done), "\r\n", std::string(static_cast<std::size_t>(loader.steps()), ' ')));
  }
  REQUIRE(positions.size() == 1);
  position = *positions.begin();
}

}  // namespace

TEST_CASE("BatchLoader: each row comes once, whatever the jobs that take turns at an epoch") {
  const ScratchFolder folder;
  const rm::DatasetIndex index = write_dataset(folder);
  std::mt19937 random(1);
  const auto up_to = [&](unsigned most) { return static_cast<int>(1 + random() % most); };
  for (std::uint64_t trial = 0; trial < 24; ++trial) {
    CAPTURE(trial);
    rm::BatchOptions options{.seed = trial % 3 > 0 ? std::optional(trial) : std::nullopt, .mixed_groups = up_to(5)};
    std::string position;
    Ids read;
    for (const int steps : {up_to(3), up_to(3) - 1, up_to(3), 100}) {
      options.batch_size = up_to(6);
      options.drop_last = steps < 100 && up_to(2) == 1;
      read_some(index, up_to(5), options, steps, position, read);
    }
    CHECK(sorted(read) == ids_from(0, 100));
    CHECK(rm::BatchLoader(index, 0, 2, options).resume(position).steps() == 0);
  }
}

TEST_CASE("BatchLoader: a collective for each batch meets on every rank") {
  const ScratchFolder folder;
  const rm::DatasetIndex index = write_dataset(folder);
  for (const bool drop_last : {false, true}) {
    const auto worker = [&](rm::Communicator& comm) {
      Ids totals;
      for (const auto& batch :
           rm::BatchLoader(index, comm.rank(), comm.size(), {.batch_size = 11, .seed = 1, .drop_last = drop_last})) {
        expect(batch->schema()->field_names() == Texts{"id", "text"}, "even an empty batch has its columns");
        totals.push_back(comm.wait(rm::allreduce(comm, batch->num_rows(), rm::sum)));
      }
      return totals;
    };
    CHECK(rm::run_on_local_network(3, worker, {.threads = true})[2] ==
          (drop_last ? Ids{33, 33, 33} : Ids{33, 33, 33, 1}));
  }
  const rm::BatchLoader spare(index, 150, 200);
  CHECK(spare.steps() == 1);
  CHECK(ids_in(spare).empty());
}

TEST_CASE("BatchLoader: a seed mixes the rows of several files, and keeps each row whole") {
  const ScratchFolder folder;
  for (int file = 0; file < 4; ++file) {
    folder.write(concat(file, ".parquet"), numbered_rows(std::int64_t{250} * file, 250));
  }
  const rm::DatasetIndex index = index_of(folder.path());
  CHECK(ids_in(rm::BatchLoader(index, 0, 1, {.batch_size = 64})) == ids_from(0, 1000));
  for (const auto& batch : rm::BatchLoader(index, 1, 2, {.batch_size = 50, .seed = 7})) {
    std::set<std::int64_t> files;
    Texts texts;
    for (const std::int64_t id : ids_in(*batch)) {
      files.insert(id / 250);
      texts.push_back(concat(id));
    }
    CHECK(files.size() == 4);
    CHECK(texts == texts_in(*batch, "text"));
  }
  const Ids first = ids_in(rm::BatchLoader(index, 0, 1, {.seed = 7}));
  CHECK(first == ids_in(rm::BatchLoader(index, 0, 1, {.batch_size = 3, .seed = 7, .threads = 5})));
  CHECK(first != ids_in(rm::BatchLoader(index, 0, 1, {.seed = 7, .epoch = 1})));
}

TEST_CASE("BatchLoader: a window may have more files than the process can open") {
  constexpr int files = 120;
  const ScratchFolder folder;
  for (int file = 0; file < files; ++file) {
    folder.write(concat("part=", file, "/rows.parquet"), numbered_rows(file, 1));
  }
  const rm::BatchLoader loader(index_of(folder.path()), 0, 1, {.seed = 1, .mixed_groups = files});
  rlimit usual{};
  REQUIRE(::getrlimit(RLIMIT_NOFILE, &usual) == 0);
  const rlimit few{files - 20, usual.rlim_max};
  REQUIRE(::setrlimit(RLIMIT_NOFILE, &few) == 0);
  std::shared_ptr<arrow::Table> batch;
  CHECK_NOTHROW(batch = *loader.begin());
  REQUIRE(::setrlimit(RLIMIT_NOFILE, &usual) == 0);
  REQUIRE(batch != nullptr);
  CHECK(sorted(ids_in(*batch)) == ids_from(0, files));
  CHECK(texts_in(*batch, "text") == texts_in(*batch, "id"));
  CHECK(texts_in(*batch, "part") == texts_in(*batch, "id"));
}

TEST_CASE("BatchLoader: nested columns are shuffled with their rows") {
  const ScratchFolder folder;
  const rm::DatasetIndex index = index_of(folder.write("a.parquet", parquet_bytes({3, 0, 4, 2})));
  const std::shared_ptr<arrow::Table> batch = *rm::BatchLoader(index, 0, 1, {.seed = 2, .mixed_groups = 2}).begin();
  const Texts in_order = texts_in(*table_of(index), "point");
  Texts expected;
  std::ranges::transform(ids_in(*batch), std::back_inserter(expected),
                         [&](std::int64_t id) { return in_order.at(static_cast<std::size_t>(id)); });
  CHECK(texts_in(*batch, "point") == expected);
}

TEST_CASE("BatchLoader: rows are picked as Arrow picks them, from chunks of any type and shape") {
  const std::vector<std::uint32_t> rows{4, 0, 2, 1};
  rm::detail::data::RowPicker picker(rows);
  const auto check = [&](const std::shared_ptr<arrow::DataType>& type, const std::string& values) {
    CAPTURE(values);
    const std::shared_ptr<arrow::Array> whole = arrow::json::ArrayFromJSONString(type, values).ValueOrDie();
    const auto expected = arrow::compute::Take(*whole->Slice(1), arrow::UInt32Array(4, arrow::Buffer::Wrap(rows)));
    for (const int cut : {0, 2, 3}) {
      const arrow::ArrayVector chunks{whole->Slice(1, cut), whole->Slice(1 + cut)};
      const auto picked = picker.pick_from(std::make_shared<arrow::ChunkedArray>(chunks));
      CHECK((picked->ValidateFull().ok() && picked->num_chunks() == 1 && picked->chunk(0)->Equals(**expected)));
    }
  };
  for (const auto& type :
       {arrow::int8(), arrow::uint16(), arrow::float32(), arrow::timestamp(arrow::TimeUnit::MILLI)}) {
    check(type, "[0, 1, 2, 3, 4, 5]");
    check(type, "[0, 1, 2, null, 4, 5]");
    check(arrow::list(type), "[[0], [1, 1], [], [3], [4], [5, 5, 5]]");
    check(arrow::list(type), "[[0], [1, null], [], [3], [4], [5]]");
    check(arrow::list(type), "[[0], [1], null, [3], [4], [5]]");
  }
  check(arrow::boolean(), "[true, false, true, true, false, true]");
  check(arrow::list(arrow::boolean()), "[[], [true], [false], [], [], [true, true]]");
  for (const auto& type : {arrow::utf8(), arrow::binary(), arrow::large_utf8()}) {
    check(type, R"(["a", "bb", "", "ddd", "e", "ff"])");
    check(type, R"(["a", null, "", "ddd", "e", "ff"])");
    check(type, R"(["", "", "", "", "", ""])");
  }
}

// These values are of version 1 of the position, and are never to be edited.
TEST_CASE("BatchLoader: the order and the position stay the same in every release, and for every spelling") {
  const ScratchFolder folder;
  const rm::BatchOptions options{.batch_size = 4, .seed = 7, .epoch = 2};
  const std::string saved =
      "rankmesh-batches-1 seed=7 epoch=2 mixed_groups=4 read=3x8 read=2x20 dataset=b366d4158a6c5ddc";
  rm::BatchLoader first(write_dataset(folder), 1, 2, options);
  CHECK(first.resume(rm::BatchLoader(index_of(folder / "set"), 0, 3, options).position(2)).position(5) == saved);
  fs::create_directory_symlink("set", folder / "link");
  for (const std::string& url : Texts{folder / "set/", folder / "set/b/../.", fs::relative(folder / "set"),
                                      folder / "link", folder / "set/*", "file://" + folder / "set"}) {
    CAPTURE(url);
    CHECK(concat(ids_in(rm::BatchLoader(index_of(url), 1, 4, options).resume(saved))) ==
          "80, 31, 89, 45, 33, 65, 43, 70, 34");
  }
}

TEST_CASE("BatchLoader: a job of the same size goes on with the same batches") {
  const ScratchFolder folder;
  rm::BatchLoader loader(write_dataset(folder), 2, 3, {.batch_size = 4, .seed = 1});
  const Ids all = ids_in(loader);
  const std::string later = loader.position(5);
  CHECK(ids_in(loader.resume(loader.position(2))) == Ids(all.begin() + 8, all.end()));
  CHECK(loader.position(3) == later);
}

TEST_CASE("BatchLoader: wrong arguments and positions") {
  const ScratchFolder folder;
  const rm::DatasetIndex index = write_dataset(folder);
  const auto refused = [&](const rm::BatchOptions& options, std::string_view reason) {
    expect_error([&] { rm::BatchLoader(index, 0, 1, options).steps(); }, Errc::invalid_argument, reason);
  };
  refused({.batch_size = 0}, "batch_size is 0");
  refused({.mixed_groups = 0}, "mixed_groups is 0");
  refused({.threads = -1}, "threads is -1");
  refused({.columns = {"ID"}}, "there is no column \"ID\"; there are id, text");
  refused({.columns = {"id", "id"}}, "is there twice");
  expect_error([&] { rm::BatchLoader(index, 2, 2).steps(); }, Errc::invalid_argument, "no rank 2 among 2");
  expect_error([&] { rm::BatchLoader({}, 0, 1).steps(); }, Errc::invalid_argument, "no files");

  rm::BatchLoader loader(index, 0, 2, {.batch_size = 10, .seed = 1});
  const std::string saved = loader.position(2);
  expect_error([&] { loader.position(6); }, Errc::invalid_argument, "there are 5");
  for (std::size_t length = 0; length < saved.size(); ++length) {
    expect_error([&] { loader.resume(saved.substr(0, length)); }, Errc::invalid_argument, "cut short or changed");
  }
  expect_error([&] { loader.resume("rankmesh-batches-2 x"); }, Errc::invalid_argument, "version 2");
  expect_error([&] { rm::BatchLoader(index, 0, 1, {.seed = 2, .epoch = 1}).resume(saved); }, Errc::mismatch,
               "seed was 1 and is now 2, epoch was 0 and is now 1");
  expect_error([&] { rm::BatchLoader(index_of(folder / "set/b"), 0, 1, {.seed = 1}).resume(saved); }, Errc::mismatch,
               "other files");
  CHECK(loader.steps() == 5);
}

TEST_CASE("BatchLoader: a file that has changed is an error when its turn comes") {
  const ScratchFolder folder;
  const rm::BatchLoader loader(write_dataset(folder), 0, 1, {.batch_size = 9});
  folder.write("set/d.parquet", numbered_rows(81, 18, 4));
  Ids read;
  expect_error([&] { std::ranges::for_each(loader, [&](const auto& batch) { read.push_back(batch->num_rows()); }); },
               Errc::mismatch, "d.parquet: its row groups have changed");
  CHECK(read == Ids(9, 9));
}

TEST_CASE("BatchLoader: the trace has each wait, and the batches that were ready") {
  const ScratchFolder folder;
  const rm::DatasetIndex index = write_dataset(folder);
  const ScopedVariable trace("RANKMESH_TRACE", folder / "traces");
  rm::run_on_local_network(1, [&](rm::Communicator&) { ids_in(rm::BatchLoader(index, 0, 1, {.batch_size = 50})); },
                           {.threads = true});
  CHECK(mentions(contents_of(folder / "traces/rank-0.json"), "data_loading...queue_size...data_loading...queue_size"));
}

TEST_CASE("BatchLoader: the cache keeps within its size, at the cost of other datasets") {
  const ScratchFolder folder;
  const ScopedVariable cache("RANKMESH_CACHE_DIR", folder / "cache");
  const std::uint64_t size = numbered_rows(10, 10).size();
  for (const char* name : {"one/a", "one/b", "one/c", "two/d", "two/e"}) {
    folder.write(name, numbered_rows(10, 10));
  }
  const auto read = [&](const std::string& dataset) {
    return ids_in(rm::BatchLoader(index_of("file://" + folder / dataset), 0, 1, {.cache_bytes = 2 * size + 10}));
  };
  const auto copies = [&] {
    std::set<fs::path> found;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder / "cache")) {
      if (entry.is_regular_file() && entry.file_size() > 0) {
        found.insert(entry.path());
      }
    }
    return found;
  };
  CHECK(read("one").size() == 30);
  const std::set<fs::path> first = copies();
  REQUIRE(first.size() == 2);
  write_file(*first.begin(), numbered_rows(20, 10));
  CHECK(sorted(read("one")).back() == 29);
  CHECK(copies() == first);

  CHECK(read("two").size() == 20);
  CHECK(std::ranges::count_if(copies(), [&](const fs::path& copy) { return !first.contains(copy); }) == 2);
  fs::last_write_time(folder.write("two/e", numbered_rows(30, 10)), fs::file_time_type());
  CHECK(read("two").back() == 39);
  CHECK(copies().size() == 2);
}
