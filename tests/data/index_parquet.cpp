#include <rankmesh/data/index_parquet.hpp>

#include <doctest/doctest.h>

#include "data/tables.hpp"
#include "util/captured_log.hpp"

namespace {

using arrow::compute::field_ref;
using arrow::compute::literal;

void write_cities(const ScratchFolder& folder, const std::string& table) {
  folder.write(table + "/city=Lima/year=2023/a.parquet", numbered_rows(0, 1));
  folder.write(table + "/city=Lima/year=2024/a.parquet", numbered_rows(1, 1));
  folder.write(table + "/city=San%20Jos%C3%A9/year=2024/x=1.parquet", numbered_rows(2, 1));
  folder.write(table + "/city=__HIVE_DEFAULT_PARTITION__/year=2024/a.parquet", numbered_rows(3, 1));
}

asio::awaitable<std::int64_t> count_in_subgroup(rm::Communicator& world, const std::string& url) {
  const rm::Communicator half = co_await world.split(world.rank() % 2);
  const int year = 2023 + world.rank() % 2;
  const rm::DatasetIndex index =
      co_await rm::index_parquet(half, url, {.filter = equal(field_ref("year"), literal(year))});
  rm::Request<rm::DatasetIndex> request = half.start(rm::index_parquet(half, url, {.filter = {}}));
  const rm::DatasetIndex whole = co_await request.wait();
  co_return 10 * whole.rows() + index.rows();
}

}  // namespace

TEST_CASE("index_parquet: takes Hive's files, and says what it passes over") {
  const ScratchFolder folder;
  const CapturedLog log;
  folder.write("000000_0", numbered_rows(0, 5));
  folder.write("b.parquet", numbered_rows(5, 2));
  folder.write("c.data", numbered_rows(7, 1));
  folder.write("_temporary/c.parquet", numbered_rows(0, 9));
  folder.write("_SUCCESS", "");
  CHECK(index_of(folder.path()).rows() == 8);
  CHECK(log.lines.empty());

  folder.write("README.md", "# Notes");
  folder.write("empty.parquet", "");
  folder.write("a.parquet", table_bytes({arrow::field("id", arrow::null())}, "[]"));
  const rm::DatasetIndex index = index_of(folder.path());
  CHECK(ids_in(*table_of(index)) == ids_from(0, 8));
  CHECK(index.skipped.size() == 2);
  CHECK(
      mentions(concat(log.lines), "2 of 6 files...README.md: it is not a Parquet...empty.parquet: the file is empty"));

  CHECK(rm::list_parquet_files(folder.path()).size() == 3);
  CHECK(mentions(log.lines.back(), "left out 000000_0 and 2 more, not named *.parquet"));
}

TEST_CASE("index_parquet: a damaged or missing file is an error on every rank") {
  for (const std::string name : {"cut.parquet", "000001_0", "cut.data"}) {
    const ScratchFolder folder;
    folder.write("a.parquet", numbered_rows(0, 5));
    folder.write(name, numbered_rows(0, 5).substr(0, 100));
    expect_error([&] { index_of(folder.path()); }, Errc::invalid_argument, "index_parquet: 1 of 2 files..." + name);
  }
  const ScratchFolder folder;
  expect_error([&] { index_of(folder.path()); }, Errc::invalid_argument, "has no files");
  expect_error([&] { index_of(folder / "none"); }, Errc::system, "/none: ...No such file");
  expect_error([&] { index_of(folder.write("a.parquet", "")); }, Errc::invalid_argument, "the file is empty");
  fs::create_symlink("gone", folder / "link.parquet");
  expect_error([&] { index_of(folder.path()); }, Errc::invalid_argument, "link.parquet: ...No such file");
}

TEST_CASE("index_parquet: one file, or a pattern") {
  const ScratchFolder folder;
  folder.write("a b/1.parquet", numbered_rows(0, 1));
  folder.write("a b/deep/2.parquet", numbered_rows(1, 2));
  folder.write("c/1.parquet", numbered_rows(3, 4));
  folder.write("[c]/3.pq", numbered_rows(7, 8));
  for (const std::string& root : {folder.path(), "file://" + folder.path()}) {
    CAPTURE(root);
    CHECK(index_of(root + "/a b/1.parquet").rows() == 1);
    CHECK(index_of(root + "/*/1.parquet").rows() == 5);
    CHECK(index_of(root + "/a b/*.parquet").rows() == 1);
    CHECK(index_of(root + "/**/*.parquet").rows() == 7);
    CHECK(index_of(root + "/[ab]*").rows() == 3);
    expect_error([&] { index_of(root + "/*.parquet"); }, Errc::invalid_argument, "no file matches");
  }
  CHECK(index_of(folder / "[c]").rows() == 8);
}

TEST_CASE("index_parquet: a table with a log is refused by name, however it is reached") {
  for (const auto& [format, entry] : std::map<std::string, std::string>{{"Delta Lake", "_delta_log/0.json"},
                                                                        {"Hudi", ".hoodie/hoodie.properties"},
                                                                        {"Iceberg", "metadata/v1.metadata.json"},
                                                                        {"Paimon", "snapshot/snapshot-1"},
                                                                        {"Spark", "_spark_metadata/0"}}) {
    const ScratchFolder folder;
    const CapturedLog log;
    folder.write("table/" + entry, "{}");
    folder.write("table/data/city=Lima/a.parquet", numbered_rows(0, 1));
    folder.write("table/_export/a.parquet", numbered_rows(0, 2));
    folder.write("plain/metadata/a.parquet", numbered_rows(0, 3));
    for (const std::string& root : {folder.path(), "file://" + folder.path()}) {
      for (const char* place : {"", "/table", "/table/data/city=Lima/", "/table/d*/*/*.parquet", "/*/data"}) {
        expect_error([&] { index_of(root + place); }, Errc::invalid_argument, "is a table of " + format);
      }
      CHECK(index_of(root + "/table/_export").rows() == 2);
      CHECK(index_of(root + "/p*").rows() == 3);
    }
    CHECK(rm::list_parquet_files(folder / "table").size() == 1);
    CHECK(mentions(log.lines.at(0), "this folder is a table of " + format));
  }
}

TEST_CASE("index_parquet: partitions are columns, and can be filtered on") {
  const ScratchFolder folder;
  write_cities(folder, "run=1/table");
  const std::string url = folder / "run=1/table";
  for (const std::string& spelling : {url, "file://" + url}) {
    const std::shared_ptr<arrow::Table> all = table_of(index_of(spelling));
    CHECK(all->schema()->ToString() == "id: int64\ntext: string\ncity: string\nyear: int32");
    CHECK(texts_in(*all, "city") == Texts{"Lima", "Lima", "San José", "null"});
  }
  const auto in_lima = equal(field_ref("city"), literal("Lima"));
  const auto one = table_of(index_of(url, and_(in_lima, greater(field_ref("year"), literal(2023)))), {"year", "city"});
  CHECK(texts_in(*one, "year") == Texts{"2024"});
  CHECK(texts_in(*one, "city") == Texts{"Lima"});
  CHECK(ids_in(*table_of(index_of(url, not_(in_lima)))) == Ids{2});
  CHECK(ids_in(*table_of(index_of(url, is_null(field_ref("city"))))) == Ids{3});

  expect_error([&] { index_of(url, equal(field_ref("id"), literal(1))); }, Errc::invalid_argument,
               "no condition on the partition columns, which are {city: string, year: int32}");
  expect_error([&] { index_of(url, field_ref("year")); }, Errc::invalid_argument, "no condition");
  expect_error([&] { index_of(url, literal(false)); }, Errc::invalid_argument, "leaves none of its 4 files");
}

TEST_CASE("index_parquet: from a coroutine, in subgroups and as a request") {
  const ScratchFolder folder;
  write_cities(folder, "table");
  const std::string url = folder / "table";
  const auto worker = [&](rm::Communicator& comm) { return count_in_subgroup(comm, url); };
  CHECK(rm::run_on_local_network(4, worker, {.threads = true}) == Ids{41, 43, 41, 43});
}

TEST_CASE("index_parquet: the files' columns must agree, but for their order") {
  const ScratchFolder folder;
  const auto id = arrow::field("id", arrow::int64(), false);
  const auto text = arrow::field("text", arrow::utf8());
  folder.write("a.parquet", numbered_rows(0, 1));
  const auto with_second = [&](const arrow::FieldVector& fields, const std::string& rows) {
    folder.write("b.parquet", table_bytes(fields, rows));
    return index_of(folder.path());
  };
  CHECK(ids_in(*table_of(with_second({text, id}, R"([["1", 1]])"))) == Ids{0, 1});
  expect_error([&] { with_second({text->WithName("id"), text}, R"([["1", "1"]])"); }, Errc::invalid_argument,
               "b.parquet: the column \"id\" is string, but is int64 in ...a.parquet");
  expect_error([&] { with_second({id}, "[[1]]"); }, Errc::invalid_argument,
               "b.parquet: the column \"text\" is missing");
  expect_error([&] { with_second({id, text, id->WithName("new")}, R"([[1, "1", 1]])"); }, Errc::invalid_argument,
               "a.parquet: the column \"new\" is missing, but is int64 in ...b.parquet");
}
