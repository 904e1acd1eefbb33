#include <rankmesh/util/lazy_loader.hpp>

#include <doctest/doctest.h>

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <latch>
#include <optional>
#include <thread>

#include "allocation_count.hpp"

namespace {

using rankmesh::LazyLoader;
using Names = std::vector<std::string>;

// Asks the system, not the class under test.
bool is_in_process(const char* library) {
  void* const handle = ::dlopen(library, RTLD_NOW | RTLD_NOLOAD);
  return handle != nullptr && ::dlclose(handle) == 0;
}

template <class Function>
std::string error_of(Function function) {
  try {
    function();
  } catch (const rankmesh::Error& error) {
    return error.what();
  }
  return "no error";
}

bool contains(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

int version_of(const LazyLoader& loader) {
  return loader.symbol<int()>("sample_version")();
}

static_assert(std::is_invocable_r_v<int, rankmesh::Symbol<int(int)>, short>);
static_assert(!std::is_invocable_v<rankmesh::Symbol<int(int)>, const char*>);
static_assert(!std::is_invocable_v<rankmesh::Symbol<int>>);
static_assert(std::is_nothrow_invocable_v<rankmesh::Symbol<void() noexcept>>);

}  // namespace

TEST_CASE("LazyLoader: opens nothing until first use") {
  const LazyLoader loader{SAMPLE_V1};
  CHECK_FALSE(loader.loaded());
  CHECK_FALSE(is_in_process(SAMPLE_V1));
  SUBCASE("by available") {
    CHECK(loader.available());
  }
  SUBCASE("by symbol") {
    CHECK(version_of(loader) == 1);
  }
  SUBCASE("by a copy") {
    CHECK(LazyLoader{loader}.available());
  }
  CHECK(loader.loaded());
  CHECK(is_in_process(SAMPLE_V1));
}

TEST_CASE("LazyLoader: gives typed functions and variables") {
  const LazyLoader loader{std::filesystem::path{SAMPLE_V1}};
  const auto advance = loader.symbol<int(int)>("sample_advance");
  const auto counter = loader.symbol<int>("sample_counter");
  CHECK(advance(2) == 42);
  CHECK(*counter == 42);
  *counter = 7;
  CHECK(advance.get()(1) == 8);
}

TEST_CASE("LazyLoader: caches symbols") {
  const LazyLoader loader{SAMPLE_V1};
  auto* const first = loader.symbol<int(int)>("sample_advance").get();
  decltype(+first) second = nullptr;
  CHECK(allocations_in([&] { second = loader.symbol<int(int)>("sample_advance").get(); }) == 0);
  CHECK((second == first));

  // A call of dlsym would clear the error that this leaves pending.
  REQUIRE(::dlopen("/nonexistent/libabsent.so", RTLD_NOW) == nullptr);
  CHECK((loader.symbol<int(int)>("sample_advance").get() == first));
  CHECK(::dlerror() != nullptr);
}

TEST_CASE("LazyLoader: takes the first candidate that opens") {
  CHECK(version_of(LazyLoader{{SAMPLE_V2, SAMPLE_V1}}) == 2);
  CHECK(version_of(LazyLoader{SAMPLE_V1, SAMPLE_V2}) == 1);
  const LazyLoader loader{Names{"libsample.so.3", SAMPLE_V2, SAMPLE_V1}};
  CHECK(version_of(loader) == 2);
  CHECK_FALSE(is_in_process(SAMPLE_V1));
}

TEST_CASE("LazyLoader: a symbol keeps its library open, and the last one closes it") {
  std::optional version = LazyLoader{SAMPLE_V1}.symbol<int()>("sample_version");
  CHECK((*version)() == 1);
  CHECK(is_in_process(SAMPLE_V1));
  version.reset();
  CHECK_FALSE(is_in_process(SAMPLE_V1));
}

TEST_CASE("LazyLoader: symbols are visible to later libraries only if it is global") {
  const LazyLoader client{SAMPLE_CLIENT};
  SUBCASE("local") {
    const LazyLoader sample{SAMPLE_V1};
    REQUIRE(sample.available());
    CHECK(contains(error_of([&] { return client.exported_symbols(); }), "undefined symbol: sample_version"));
  }
  SUBCASE("global") {
    const LazyLoader sample{SAMPLE_V1, {.global = true}};
    REQUIRE(sample.available());
    CHECK(client.symbol<int()>("client_version")() == 101);
  }
}

TEST_CASE("LazyLoader: makes one attempt, even if it fails") {
  const LazyLoader client{SAMPLE_CLIENT};
  REQUIRE_FALSE(client.available());
  const LazyLoader sample{{SAMPLE_V2, SAMPLE_V1}, {.global = true}};
  REQUIRE(sample.available());
  CHECK_FALSE(client.available());
  CHECK(LazyLoader{SAMPLE_CLIENT}.available());
}

TEST_CASE("LazyLoader: an error lists each name tried, with the loader's reason") {
  const LazyLoader loader{"libabsent.so.7", __FILE__};
  CHECK_FALSE(loader.available());
  CHECK_FALSE(loader.loaded());
  const std::string error = error_of([&] { return version_of(loader); });
  CAPTURE(error);
  CHECK(error.starts_with("LazyLoader: no library could be opened; tried:\n  libabsent.so.7: "));
  CHECK(contains(error, "No such file or directory\n  " __FILE__ ": "));
  CHECK(error.ends_with("invalid ELF header"));
}

TEST_CASE("LazyLoader: an error names the missing symbol and its library") {
  const LazyLoader loader{SAMPLE_V1};
  const std::string error = error_of([&] { return loader.symbol<int()>("sample_hidden"); });
  CHECK(error.starts_with("LazyLoader: no symbol \"sample_hidden\" in " SAMPLE_V1 ": "));
  CHECK(error.ends_with("undefined symbol: sample_hidden"));
  CHECK(version_of(loader) == 1);
}

TEST_CASE("LazyLoader: refuses names that the system would misread") {
  using namespace std::string_view_literals;
  CHECK_THROWS_WITH_AS(LazyLoader{Names{}}, "LazyLoader: no library name was given", std::invalid_argument);
  CHECK_THROWS_AS(LazyLoader{""}, std::invalid_argument);
  CHECK_THROWS_AS((LazyLoader{"libm.so.6", nullptr}), std::invalid_argument);
  CHECK_THROWS_AS((void)LazyLoader{SAMPLE_V1}.symbol<int()>("sample_version\0x"sv), std::invalid_argument);
}

TEST_CASE("LazyLoader: lists exports, from either kind of hash table") {
  for (const char* const library : {SAMPLE_V1, SAMPLE_V2}) {
    Names names = LazyLoader{library}.exported_symbols();
    std::erase_if(names, [](const std::string& name) { return name.starts_with('_'); });  // The toolchain's own.
    CHECK(names == Names{"sample_advance", "sample_counter", "sample_variable", "sample_version", "sample_weak"});
  }
}

TEST_CASE("LazyLoader: threads that race to the first use open the library once") {
  constexpr std::size_t thread_count = 8;
  for (int round = 0; round < 20; ++round) {
    std::array<int, thread_count> versions{};
    {
      const LazyLoader loader{{"libsample.so.3", SAMPLE_V2}};
      std::latch start{thread_count};
      std::vector<std::jthread> threads;
      threads.reserve(thread_count);
      for (int& version : versions) {
        threads.emplace_back([&] {
          start.arrive_and_wait();
          version = version_of(loader);
        });
      }
    }
    CHECK(std::ranges::count(versions, 2) == thread_count);
    // The system counts opens, so a second one would have outlived the loader's single close.
    CHECK_FALSE(is_in_process(SAMPLE_V2));
  }
}

TEST_CASE("LazyLoader: works on libm") {
  const LazyLoader libm{{"libm.so.7", "libm.so.6"}};
  CHECK(libm.symbol<double(double)>("cos")(0) == 1.0);
  CHECK(libm.symbol<double(double, double) noexcept>("pow")(2, 10) == 1024.0);

  const Names names = libm.exported_symbols();
  CHECK(std::ranges::binary_search(names, "cos"));
  CHECK_FALSE(std::ranges::binary_search(names, "fputs"));
  CHECK(std::ranges::adjacent_find(names, std::greater_equal{}) == names.end());
  for (const std::string& name : names) {
    CHECK_NOTHROW((void)libm.symbol<char>(name));
  }
}

TEST_CASE("LazyLoader: calls a variadic function") {
  const auto format = LazyLoader{"libc.so.6"}.symbol<int(char*, std::size_t, const char*, ...)>("snprintf");
  std::array<char, 16> text{};
  CHECK(format(text.data(), text.size(), "%s %d", "rank", 3) == 6);
  CHECK(std::string{text.data()} == "rank 3");
}
