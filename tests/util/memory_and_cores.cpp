// The two helpers that deal with the machine itself: a vector's fresh pages, and the core that a thread runs on.
#include <doctest/doctest.h>

#include <sched.h>
#include <sys/resource.h>

#include <string>
#include <vector>

#include <rankmesh/util/detail/containers/resize_for_overwrite.hpp>
#include <rankmesh/util/detail/posix/cores.hpp>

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
