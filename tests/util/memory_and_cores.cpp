// The helpers that deal with the machine itself: a vector's fresh pages, a thread's core, and a quota of cores.
#include <doctest/doctest.h>

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include <rankmesh/util/detail/containers/resize_for_overwrite.hpp>
#include <rankmesh/util/detail/posix/cores.hpp>
#include <rankmesh/util/detail/posix/cpu_quota.hpp>

namespace {

long page_faults() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

}  // namespace

TEST_CASE("a vector that is about to be overwritten is not filled first") {
  using rankmesh::detail::resize_for_overwrite;
  constexpr std::size_t count = std::size_t{1} << 24;
  std::vector<double> values(3);
  const long before = page_faults();
  resize_for_overwrite(values, count);
  [[maybe_unused]] const long faults = page_faults() - before;
#if !defined(UNDER_SANITIZERS)
  CHECK(faults < 32);
#endif
  REQUIRE(values.size() == count);
  values.back() = 7;

  const double* const memory = values.data();
  resize_for_overwrite(values, 5);
  CHECK((values.size() == 5 && values.data() == memory));

  std::string text;
  resize_for_overwrite(text, 4);
  CHECK(text.size() == 4);
}

TEST_CASE("a thread that has moved to another core may still use all that it could") {
  cpu_set_t before{};
  REQUIRE(::sched_getaffinity(0, sizeof(before), &before) == 0);
  bool moved = false;
  for (int turn = 0; turn < 10; ++turn) {
    moved = rankmesh::detail::move_to_core(turn) || moved;
  }
  CHECK(moved == (CPU_COUNT(&before) > 1));
  cpu_set_t after{};
  REQUIRE(::sched_getaffinity(0, sizeof(after), &after) == 0);
  CHECK(CPU_EQUAL(&before, &after));
}

TEST_CASE("the tightest quota above a process counts, in either version of control groups") {
  using rankmesh::detail::CpuQuota;
  namespace fs = std::filesystem;
  const fs::path mount = fs::temp_directory_path() / ("rankmesh-quota-" + std::to_string(::getpid()));
  const auto write = [&](const char* file, const char* text) {
    fs::create_directories((mount / file).parent_path());
    std::ofstream(mount / file) << text << '\n';
  };
  write("pod/cpu.max", "150000 100000");
  write("pod/first/cpu.max", "max 100000");
  write("pod/second/cpu.max", "400000 100000");
  write("pod/third/cpu.max", "50000 100000");
  write("cpu/cpu.cfs_quota_us", "300000");
  write("cpu/cpu.cfs_period_us", "100000");
  write("cpu/open/cpu.cfs_quota_us", "-1");
  write("cpu/open/cpu.cfs_period_us", "100000");

  const CpuQuota first = CpuQuota::find("0::/pod/first\n", mount);
  CHECK(first.cores == 1.5);
  CHECK(CpuQuota::find("0::/pod/second\n", mount).group == first.group);
  CHECK(CpuQuota::find("0::/pod/third\n", mount).group != first.group);
  CHECK(CpuQuota::find("3:cpuset:/\n2:cpu,cpuacct:/open\n0::/\n", mount).cores == 3);
  CHECK(CpuQuota::find("2:cpu,cpuacct:/known/to/the/host\n", mount).cores == 3);
  CHECK(CpuQuota::find("3:cpuset:/\n0::/elsewhere\n", mount).cores == CpuQuota().cores);
  fs::remove_all(mount);
}
