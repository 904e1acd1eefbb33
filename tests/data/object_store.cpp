// Against a real server of S3, which test_object_store.py starts. The program never finalizes Arrow, and must end well.
#include <doctest/doctest.h>

#include "data/tables.hpp"
#include "util/captured_log.hpp"

namespace {

/// The server and its keys are in the environment.
void upload(const std::string& key, const std::string& bytes) {
  const rm::detail::data::Location place = rm::detail::data::locate("s3://data/" + key);
  const auto stream = place.file_system->OpenOutputStream(place.path).ValueOrDie();
  rm::detail::data::check_status(key, stream->Write(bytes));
  rm::detail::data::check_status(key, stream->Close());
}

}  // namespace

TEST_SUITE("object store" * doctest::skip()) {
  TEST_CASE("S3: folders, patterns and files, under either scheme and with spaces in keys") {
    upload("my set/city=Los Angeles/part 0.parquet", numbered_rows(0, 30, 7));
    upload("my set/city=Lima/100%.parquet", numbered_rows(30, 20, 7));
    upload("my set/_SUCCESS", "");
    const std::string saved =
        rm::BatchLoader(index_of("s3://data/my set"), 0, 2, {.batch_size = 5, .seed = 1}).position(2);
    for (const char* url :
         {"s3://data/my set/", "s3a://data/my%20set", "s3://data/my*/*/*.parquet", "s3a://data/m*?region=us-east-1"}) {
      CAPTURE(url);
      CHECK(ids_in(rm::BatchLoader(index_of(url), 0, 1, {.seed = 1}).resume(saved)).size() == 30);
    }
    CHECK(texts_in(*table_of(index_of("s3://data/my set/city=Los Angeles/part 0.parquet")), "city") ==
          Texts(30, "Los Angeles"));
    CHECK(rm::parquet_row_groups(rm::list_parquet_files("s3a://data/my set").at(0)) == Sizes{7, 7, 6});
    expect_error([] { index_of("s3://data/none"); }, Errc::system, "s3://data/none: ");
  }

  TEST_CASE("S3: a table with a log is refused") {
    upload("delta/_delta_log/0.json", "{}");
    upload("delta/day=1/a.parquet", numbered_rows(0, 1));
    for (const char* url : {"s3://data/delta", "s3://data/delta/day=1"}) {
      expect_error([&] { index_of(url); }, Errc::invalid_argument, "is a table of Delta Lake");
    }
  }

  TEST_CASE("S3: the cache has a copy, and neither it nor a message has the secret") {
    const ScratchFolder folder;
    const CapturedLog log;
    const ScopedVariable cache("RANKMESH_CACHE_DIR", folder.path());
    const std::string secret = rm::detail::environment_variable("AWS_SECRET_ACCESS_KEY").value();
    const std::string bucket =
        concat("s3://", rm::detail::environment_variable("AWS_ACCESS_KEY_ID").value(), ":", secret, "@data");
    upload("kept/a.parquet", numbered_rows(0, 9, 2));
    upload("kept/empty.parquet", "");
    CHECK(ids_in(rm::BatchLoader(index_of(bucket + "/kept"), 0, 1, {.cache_bytes = 1 << 20})) == ids_from(0, 9));
    CHECK(mentions(concat(log.lines), ":***@data/kept/empty.parquet: the file is empty"));
    Texts copies;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder.path())) {
      CHECK(!mentions(entry.path().native(), secret));
      if (entry.is_regular_file() && entry.file_size() > 0) {
        copies.push_back(contents_of(entry.path()));
      }
    }
    CHECK(copies == Texts{numbered_rows(0, 9, 2)});
    expect_error([] { index_of("s3://reader:wrong@data/kept"); }, Errc::system, "s3://reader:***@data/kept: ");
  }
}
