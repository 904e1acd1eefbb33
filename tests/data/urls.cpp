#include <rankmesh/data/parquet.hpp>

#include <doctest/doctest.h>

#include <arrow/filesystem/localfs.h>

#include "data/parquet_bytes.hpp"
#include "data/scratch.hpp"

namespace {

using Urls = std::vector<std::string>;

/// A file system that Arrow does not know by itself. It serves local files, and counts its connections.
class SampleFileSystem final : public arrow::fs::LocalFileSystem {
 public:
  static arrow::Result<std::shared_ptr<FileSystem>> connect(const arrow::util::Uri& uri,
                                                            const arrow::io::IOContext& /*context*/,
                                                            std::string* path) {
    ++connections;
    *path = uri.path();
    return std::make_shared<SampleFileSystem>();
  }

  arrow::Result<std::string> PathFromUri(const std::string& url) const override {
    return arrow::util::Uri::FromString(url)->path();
  }

  static inline int connections = 0;
};

}  // namespace

TEST_CASE("URLs: paths of any spelling, and file URLs") {
  const ScratchFolder folder;
  const std::string bytes = parquet_bytes({2, 1});
  const std::string odd = folder.write("day=1 %41?#/12:00.parquet", bytes);
  folder.write("a b", bytes);
  for (const std::string& url :
       Urls{odd, fs::relative(odd), "file://" + folder / "a%20b", "file:" + folder / "a%20b"}) {
    CAPTURE(url);
    CHECK(rm::parquet_row_groups(url) == Sizes{2, 1});
    CHECK(*rm::open_input_file(url)->GetSize() == std::ssize(bytes));
  }
  expect_error([] { rm::parquet_row_groups("12:00.parquet"); }, Errc::system, "12:00.parquet: ...No such file");
  expect_error([&] { rm::parquet_row_groups("file://" + folder / "none"); }, Errc::system, "file://...No such file");
  expect_error([] { rm::parquet_row_groups("unheard:///a"); }, Errc::invalid_argument, "unheard:///a: Unrecognized");
}

TEST_CASE("URLs: a folder is listed in order, without hidden files, over one connection") {
  const ScratchFolder folder;
  for (const char* name :
       {"b.parquet", "a b%/z.parquet", "_temporary/c.parquet", ".d.parquet", "_SUCCESS", "000000_0"}) {
    folder.write(concat("_set/", name), parquet_bytes({3}));
  }
  const std::string set = folder / "_set";
  CHECK(rm::list_parquet_files(set) == Urls{set + "/a b%/z.parquet", set + "/b.parquet"});
  CHECK(rm::list_parquet_files(set + "/", "").size() == 3);
  CHECK(rm::list_parquet_files("file://" + set + "/") ==
        Urls{"file://" + set + "/a%20b%25/z.parquet", "file://" + set + "/b.parquet"});

  REQUIRE(arrow::fs::RegisterFileSystemFactory("sample", {SampleFileSystem::connect, __FILE__, __LINE__}).ok());
  const Urls urls = rm::list_parquet_files("sample://one" + set + "?option=1");
  REQUIRE(urls.size() == 2);
  CHECK(urls[1] == "sample://one" + set + "/b.parquet?option=1");
  CHECK(rm::parquet_row_groups(urls[0]) == Sizes{3});
  CHECK(rm::parquet_row_groups(urls[1]) == Sizes{3});
  CHECK(SampleFileSystem::connections == 1);
  CHECK(rm::parquet_row_groups("sample://two" + set + "/b.parquet") == Sizes{3});
  CHECK(SampleFileSystem::connections == 2);

  fs::create_symlink("gone", set + "/link.parquet");
  CHECK(rm::list_parquet_files(set).back() == set + "/link.parquet");
  expect_error([&] { rm::list_parquet_files(set, ".pq"); }, Errc::invalid_argument,
               "_set: the folder has no file named *.pq");
  expect_error([&] { rm::list_parquet_files(folder / "none"); }, Errc::system, "/none: ...No such file");
}

TEST_CASE("URLs: HDFS options come from the URL first, and then from the settings") {
  const rm::HdfsSettings settings{"hdfs://127.0.0.1:9", 1024, {{"a", "1"}, {"b", "2"}}};
  const arrow::fs::HdfsOptions implied = rm::hdfs_options("hdfs:///data", settings);
  CHECK(implied.connection_config.host == "hdfs://127.0.0.1");
  CHECK(implied.connection_config.port == 9);
  CHECK(implied.default_block_size == 1024);

  const arrow::fs::HdfsOptions given = rm::hdfs_options("viewfs://cluster/data?default_block_size=512&b=3", settings);
  CHECK(given.connection_config.host == "viewfs://cluster");
  CHECK(given.connection_config.port == 0);
  CHECK(given.default_block_size == 512);
  CHECK(given.connection_config.extra_conf == std::unordered_map<std::string, std::string>{{"a", "1"}, {"b", "3"}});

  for (const char* local : {"", "file:///"}) {
    expect_error([&] { rm::hdfs_options("hdfs:///data", {local}); }, Errc::invalid_argument,
                 "no host, nor does fs.defaultFS");
  }
  for (const char* other : {"viewfs://cluster", "webhdfs://name:9870", "gs://bucket"}) {
    expect_error([&] { rm::hdfs_options("hdfs:///data", {other}); }, Errc::invalid_argument, "of another scheme");
  }
}

TEST_CASE("URLs: an error never shows a secret") {
  for (const char* url :
       {"unheard://id:HUSH@host/a", "unheard://id:HUSH/HUSH+@host/a", "unheard://id:1HUSH@HUSH@host:1/a",
        "unheard://host/a?region=1&X-Amz-Signature=HUSH", "unheard://host/a?secret_key=HUSH&b=1"}) {
    CAPTURE(url);
    try {
      rm::parquet_row_groups(url);
      FAIL("it was opened");
    } catch (const rm::Error& error) {
      CHECK(mentions(error.what(), "unheard://...***"));
      CHECK(!mentions(error.what(), "HUSH"));
    }
  }
  for (const char* plain :
       {"hdfs://ada@name:8020/a@b/12:00", "hdfs://name:8020/a@b?user=ada", "hdfs://[::1]:1/a@b", "a:b@c?key=d"}) {
    CHECK(rm::detail::data::without_secrets(plain) == plain);
  }
}

TEST_CASE("URLs: the HDFS settings reach Hadoop's client library") {
  const ScratchFolder folder;
  const ScopedVariable java("JAVA_HOME", folder.path());
  const ScopedVariable library("ARROW_LIBHDFS_DIR", folder.path());
  const ScopedVariable transcript("FAKE_HDFS_TRANSCRIPT", folder / "transcript");
  fs::create_directories(folder / "lib/server");
  fs::create_symlink(FAKE_HDFS, folder / "lib/server/libjvm.so");
  fs::create_symlink(FAKE_HDFS, folder / "libhdfs.so");

  const ScopedVariable conf("HADOOP_CONF_DIR", folder.path());
  const ScopedVariable extra("RANKMESH_HDFS_EXTRA_CONF",
                             folder.write("extra.xml", hadoop_file(hadoop_property("retries", "0"))));
  const auto count = [] { rm::parquet_row_groups("hdfs:///data/a.parquet"); };
  folder.write("core-site.xml", "<configuration>");
  expect_error(count, Errc::invalid_argument, "core-site.xml:1: ");
  folder.write("core-site.xml", hadoop_file(hadoop_property("fs.defaultFS", "hdfs://127.0.0.1:9")));
  expect_error(count, Errc::system, "hdfs:///data/a.parquet: HDFS connection failed");
  CHECK(contents_of(folder / "transcript") == "server hdfs://127.0.0.1\nport 9\nretries 0\nconnect refused\n");
}
