#include <rankmesh/data/cache.hpp>

#include <doctest/doctest.h>

#include <atomic>
#include <thread>
#include <vector>

#include "data/scratch.hpp"
#include "support/system_call.hpp"

namespace {

struct ScratchCache {
  /// Of every file but the locks, which are empty.
  std::vector<std::string> contents() const {
    std::vector<std::string> files;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder.path())) {
      if (entry.is_regular_file() && entry.file_size() > 0) {
        files.push_back(contents_of(entry.path()));
      }
    }
    return files;
  }

  ScratchFolder folder;
  ScopedVariable variable{"RANKMESH_CACHE_DIR", folder / "cache"};
};

void fetch_whole(const fs::path& draft) {
  expect(!fs::exists(draft), "a fetch starts afresh");
  write_file(draft, "whole");
}

}  // namespace

TEST_CASE("cache_path: never changes") {
  const ScopedVariable folder("RANKMESH_CACHE_DIR", "/cache");
  CHECK(rm::cache_path("hdfs://namenode/data/part-0.parquet") ==
        "/cache/v1/ff/ff22e50e6f0c4586e6e7bb60439226da-part-0.parquet");
  CHECK(rm::cache_path("scheme://user:secret@host/a b.csv?token=secret/x") ==
        "/cache/v1/7a/7ade506be8ee30d018318b46bde703eb-a_b.csv");
  CHECK(rm::cache_path(std::string(70, 'x') + ".bin") ==
        "/cache/v1/46/462c752df37849f86dcc3ee904a5d156-" + std::string(60, 'x') + ".bin");
}

TEST_CASE("cache_path: falls back on the user's cache folder") {
  const auto folder = [] { return rm::cache_path("a").parent_path().parent_path().parent_path(); };
  const ScopedVariable own("RANKMESH_CACHE_DIR", "");
  const ScopedVariable no_caches("XDG_CACHE_HOME", "");
  const ScopedVariable no_home("HOME", "");
  expect_error(folder, Errc::invalid_argument, "set RANKMESH_CACHE_DIR");
  const ScopedVariable home("HOME", "/home/ada");
  CHECK(folder() == "/home/ada/.cache/rankmesh");
  const ScopedVariable caches("XDG_CACHE_HOME", "/caches");
  CHECK(folder() == "/caches/rankmesh");
  const ScopedVariable relative("RANKMESH_CACHE_DIR", "here");
  CHECK(folder() == fs::current_path() / "here");
}

TEST_CASE("cache_path: any URL gets a file of its own inside the folder") {
  const ScratchCache cache;
  const std::string long_name(10'000, 'n');
  const std::vector<std::string> urls{"a/b",
                                      "a_b",
                                      "a//b",
                                      "A/b",
                                      "a/b/",
                                      "a%2Fb",
                                      "a/b?x",
                                      "a/b?y",
                                      "a/b.lock",
                                      "a/b.partial",
                                      "..",
                                      "/",
                                      "../../../../outside",
                                      "x/..",
                                      "é/日本",
                                      "a\nb",
                                      "1" + long_name,
                                      "2" + long_name,
                                      std::string("a/b\0c", 5)};
  for (const std::string& url : urls) {
    const fs::path path = rm::fetch_once(url, [&](const fs::path& draft) { write_file(draft, url); });
    CHECK(path == rm::cache_path(url));
    CHECK(fs::canonical(path).parent_path().parent_path() == fs::canonical(cache.folder / "cache/v1"));
    CHECK(path.filename().native().size() <= 97);
    CHECK(contents_of(path) == url);
  }
  CHECK(cache.contents().size() == urls.size());
  expect_error([] { (void)rm::cache_path(""); }, Errc::invalid_argument, "an empty URL");
}

TEST_CASE("fetch_once: of many processes one fetches, and none sees a part") {
  const ScratchCache cache;
  const SharedPage<std::atomic<int>> arrivals;
  const SharedPage<std::atomic<int>> fetches;
  constexpr int processes = 8;
  const auto fetch_slowly = [&](const fs::path& draft) {
    ++*fetches;
    write_file(draft, "part");
    block_until([&] { return *arrivals == processes; });
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    expect(!fs::exists(rm::cache_path("url")), "the part has no place in the cache");
    write_file(draft, "whole");
  };
  std::vector<ChildProcess> children;
  while (children.size() < processes) {
    children.emplace_back([&] {
      ++*arrivals;
      return contents_of(rm::fetch_once("url", fetch_slowly)) == "whole" ? 0 : 1;
    });
  }
  for (ChildProcess& child : children) {
    CHECK(end_of(child) == clean_end);
  }
  CHECK(*fetches == 1);
  CHECK(cache.contents() == std::vector<std::string>{"whole"});
}

TEST_CASE("fetch_once: when the fetcher is killed, the next one starts afresh") {
  const ScratchCache cache;
  const SharedPage<std::atomic<bool>> begun;
  const ChildProcess victim([&] {
    rm::fetch_once("url", [&](const fs::path& draft) {
      write_file(draft, "part");
      *begun = true;
      ::pause();
    });
    return 0;
  });
  block_until([&] { return begun->load(); });
  ChildProcess heir([] { return contents_of(rm::fetch_once("url", fetch_whole)) == "whole" ? 0 : 1; });
  victim.signal(SIGKILL);
  CHECK(end_of(heir) == clean_end);
  CHECK(cache.contents() == std::vector<std::string>{"whole"});
}

TEST_CASE("fetch_once: a fetch that fails leaves nothing, and can be tried again") {
  const ScratchCache cache;
  const auto break_off = [](const fs::path& draft) {
    write_file(draft, "part");
    throw std::domain_error("connection reset");
  };
  CHECK_THROWS_AS(rm::fetch_once("url", break_off), std::domain_error);
  expect_error([] { rm::fetch_once("url", [](const fs::path&) {}); }, Errc::invalid_argument,
               "without making the file");
  CHECK(cache.contents().empty());
  CHECK(contents_of(rm::fetch_once("url", fetch_whole)) == "whole");
  CHECK(contents_of(rm::fetch_once("url", break_off)) == "whole");

  const ScopedVariable blocked("RANKMESH_CACHE_DIR", cache.folder.write("file", ""));
  expect_error([] { rm::fetch_once("url", fetch_whole); }, Errc::system, "folder .../file/v1...: Not a directory");
}

TEST_CASE("fetch_once: where flock is absent or keeps nobody out, all who fetch at once get the file") {
  for (const int answer : {0, ENOSYS, ENOLCK, EOPNOTSUPP}) {
    const ScratchCache cache;
    const SharedPage<std::atomic<int>> begun;
    const SharedPage<std::atomic<int>> intact;
    constexpr int processes = 3;
    std::vector<ChildProcess> children;
    children.reserve(processes);
    for (int place = 0; place < processes; ++place) {
      const auto fetch = [&](const fs::path& draft) {
        write_file(draft, "whole");
        ++*begun;
        block_until([&] { return place == 0 ? *begun == processes : fs::exists(rm::cache_path("url")); });
        *intact += contents_of(draft) == "whole" ? 1 : 0;
        expect(place != 2, "the connection holds");
      };
      children.emplace_back([&] {
        answer_system_call(SYS_flock, answer);
        block_until([&] { return *begun == place; });
        return contents_of(rm::fetch_once("url", fetch)) == "whole" ? 0 : 1;
      });
    }
    for (ChildProcess& child : children) {
      CHECK(end_of(child) == clean_end);
    }
    CHECK(*intact == processes);
    CHECK(cache.contents() == std::vector<std::string>{"whole"});
  }
}

TEST_CASE("fetch_once: a draft from another host is removed only once it has been idle") {
  const ScratchCache cache;
  const auto leave_draft = [](const std::string& name, std::chrono::minutes idle) {
    fs::path folder = rm::detail::data::CacheEntry("url").drafts / name;
    write_file(folder / "draft", name);
    fs::last_write_time(folder / "draft", fs::file_time_type::clock::now() - idle);
    fs::last_write_time(folder, fs::file_time_type::clock::now() - std::chrono::days(9));
    return folder;
  };
  const fs::path ancient = leave_draft("0123456789abcdef-1-ancient", std::chrono::days(2));
  const fs::path paused = leave_draft("0123456789abcdef-2-paused", std::chrono::hours(1));
  const fs::path growing = leave_draft("0123456789abcdef-99999999-growing", std::chrono::minutes(0));
  rm::fetch_once("url", [&](const fs::path& draft) {
    CHECK_FALSE(fs::exists(ancient));
    CHECK(fs::exists(paused));
    fetch_whole(draft);
  });
  CHECK_FALSE(fs::exists(paused));
  CHECK(fs::exists(growing / "draft"));
}
