// Which stored results a call gets when the program's calls or tasks have changed.
#include <doctest/doctest.h>

#include <atomic>
#include <list>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "support/job.hpp"
#include "support/scratch_file.hpp"
#include "support/shared_page.hpp"
#include "support/system_call.hpp"
#include "util/captured_log.hpp"

namespace {

using Ints = std::vector<int>;

const Ints bases{2, 3, 4};
const Ints squares{4, 9, 16};
const Ints cubes{8, 27, 64};

int square(int base) {
  return base * base;
}

int cube(int base) {
  return base * base * base;
}

/// Runs one program after another over the same journal.
struct Reruns {
  using Program = std::function<Steps(const rm::TaskManager&)>;

  /// Gives how many tasks were `counted`.
  int run(const Program& program) {
    *computed = 0;
    const auto worker = [&](Communicator& comm) -> asio::awaitable<std::vector<std::string>> {
      const CapturedLog log;
      const rm::FarmOptions options{.journal = file.path()};
      const rm::TaskManager farm{comm, options};
      co_await program(farm);
      co_return log.messages();
    };
    warnings = rm::run_on_local_network(3, worker).at(0);
    return *computed;
  }

  auto counted(int (*function)(int)) const {
    return [this, function](int base) {
      ++*computed;
      return function(base);
    };
  }

  ScratchFile file;
  SharedPage<std::atomic<int>> computed;
  std::vector<std::string> warnings;
};

Steps expect_results(asio::awaitable<Ints> call, Ints expected, Where where = Where::current()) {
  const Ints results = co_await std::move(call);
  expect_equal(results, expected, where);
}

}  // namespace

TEST_CASE("a named call finds its results wherever it and its tasks now stand") {
  Reruns reruns;
  Ints tasks(40);
  std::iota(tasks.begin(), tasks.end(), 0);
  bool skips_squares = false;
  const auto program = [&](const rm::TaskManager& farm) -> Steps {
    if (!skips_squares) {
      co_await farm.map(reruns.counted(square), tasks, {.name = "square"});
    }
    const Ints results = co_await farm.map(reruns.counted(cube), tasks, {.name = "cube"});
    expect(std::ranges::equal(results, tasks, {}, {}, cube), "they are the cubes");
    co_await expect_results(farm.map(reruns.counted(square), bases), squares);
  };
  CHECK(reruns.run(program) == 40 + 40 + 3);
  skips_squares = true;
  tasks.erase(tasks.begin());
  std::ranges::reverse(tasks);
  CHECK(reruns.run(program) == 0);
  tasks.insert(tasks.begin() + 9, 50);
  CHECK(reruns.run(program) == 1);
  CHECK(reruns.warnings.empty());
  const std::map<std::size_t, int> stored{{0, 125'000}, {2, 8}};
  CHECK(rm::read_journal<int>(reruns.file.path(), "cube", std::list{50, 99, 2}) == stored);
}

TEST_CASE("each of a named call's equal tasks has a result of its own") {
  Reruns reruns;
  const SharedPage<std::atomic<int>> draws;
  const SharedPage<std::array<int, 3>> first;
  Ints tasks{7, 7, 7};
  const auto program = [&](const rm::TaskManager& farm) -> Steps {
    Ints results = co_await farm.map([&](int /*task*/) { return ++*draws; }, tasks, {.name = "draw"});
    if (farm.is_root() && tasks.size() == 3) {
      std::ranges::copy(results, first->begin());
    }
    expect(!farm.is_root() || std::equal(first->begin(), first->end(), results.begin()), "each keeps its result");
    std::ranges::sort(results);
    expect(std::ranges::adjacent_find(results) == results.end(), "they all differ");
  };
  reruns.run(program);
  tasks.push_back(7);
  reruns.run(program);
  CHECK(*draws == 4);
}

TEST_CASE("every kind of call takes a name, and calls with one name share their results") {
  Reruns reruns;
  const auto program = [&](const rm::TaskManager& farm) -> Steps {
    const auto task = reruns.counted(square);
    const std::string stage = "a stage whose name is too long to lie inside a string";
    co_await farm.map(task, std::views::iota(0, 3), {.name = stage + "!"});
    auto started_later = farm.try_map(task, std::views::iota(1, 4), {.name = stage + "!"});
    const std::vector<rm::TaskResult<int>> tried = co_await std::move(started_later);
    expect_equal(tried.at(1).value(), 4);
    int sum = 0;
    const auto add = [&sum](std::size_t index, int result) { sum += static_cast<int>(index) * result; };
    co_await farm.stream(task, bases, add, {.name = stage + "!"});
    expect_equal(sum, farm.is_root() ? 9 + 2 * 16 : 0);
    for (auto loop = farm.iterate(bases, {.name = "loop"}); const std::optional<int> base = co_await loop.next();) {
      task(*base);
    }
  };
  CHECK(reruns.run(program) == 5 + 3);
  CHECK(reruns.run(program) == 0);
  CHECK(reruns.warnings.empty());
}

TEST_CASE("a name that is misused is reported") {
  Reruns reruns;
  reruns.run([&](const rm::TaskManager& farm) -> Steps {
    co_await farm.map(square, bases, {.name = "power"});
    const auto half = [](auto task) { return 0.5 * static_cast<double>(task); };
    co_await expect_error(farm.map(half, bases, {.name = "power"}), Errc::mismatch,
                          "results of int32, not double, under the name \"power\"");
    const std::vector<unsigned> others(1, 2);
    const std::vector<double> of_other_tasks = co_await farm.map(half, others, {.name = "power"});
    expect_equal(of_other_tasks, {1.0});
    co_await farm.map(cube, bases, {.name = "power"});
    co_await expect_error(farm.map(cube, bases, {.name = farm.group_index() == 1 ? "" : "cube"}), Errc::mismatch,
                          "rank 2 gave the call no name, rank 0 named the call \"cube\"");
  });
  REQUIRE(reruns.warnings.size() == 1);
  CHECK(mentions(reruns.warnings[0], "named_calls.cpp...have different functions, but share the name \"power\""));
}

TEST_CASE("an unnamed call that reuses results from another place warns, each time") {
  Reruns reruns;
  bool skips_squares = false;
  const auto program = [&](const rm::TaskManager& farm) -> Steps {
    if (!skips_squares) {
      co_await farm.map(reruns.counted(square), bases);
    }
    co_await farm.map(reruns.counted(cube), bases);
  };
  CHECK(reruns.run(program) == 6);
  CHECK(reruns.run(program) == 0);
  CHECK(reruns.warnings.empty());
  skips_squares = true;
  for (int run = 0; run < 2; ++run) {
    CHECK(reruns.run(program) == 0);
    REQUIRE(reruns.warnings.size() == 1);
    CHECK(mentions(reruns.warnings[0], "map at named_calls.cpp:...by the call at named_calls.cpp:...{.name = "));
  }
}

TEST_CASE("an unnamed call warns if its place is the same, but its function is of another type") {
  Reruns reruns;
  const auto program_with = [](auto function) {
    return [function](const rm::TaskManager& farm) { return without_result(farm.map(function, bases)); };
  };
  reruns.run(program_with(square));
  reruns.run(program_with([](int base) { return cube(base); }));
  REQUIRE(reruns.warnings.size() == 1);
  CHECK(mentions(reruns.warnings[0], "for another function"));
}

TEST_CASE("a journal of version 1 resumes whole, and then knows its calls' places") {
  Reruns reruns;
  bool names_squares = false;
  bool skips_squares = false;
  Ints tasks = bases;
  const auto program = [&](const rm::TaskManager& farm) -> Steps {
    if (!skips_squares) {
      co_await expect_results(farm.map(reruns.counted(square), bases, {.name = names_squares ? "square" : ""}),
                              squares);
    }
    const Ints results = co_await farm.map(reruns.counted(cube), tasks);
    expect(skips_squares || names_squares || results == cubes, "they are the cubes");
  };
  reruns.file.write(contents_of(FIXTURES "/powers_version1.journal"));
  for (int run = 0; run < 2; ++run) {
    CHECK(reruns.run(program) == 0);
    CHECK(reruns.warnings.empty());
  }
  skips_squares = true;
  reruns.run(program);
  CHECK(reruns.warnings.size() == 1);

  reruns.file.write(contents_of(FIXTURES "/powers_version1.journal"));
  skips_squares = false;
  names_squares = true;
  tasks.push_back(5);
  for (const int missing : {3 + 1, 0}) {
    CHECK(reruns.run(program) == missing);
    CHECK(mentions(reruns.warnings.at(0), "before the farm had named calls"));
  }
}

TEST_CASE("farms in subgroups share a journal in turn, or at once where flock keeps nobody out") {
  for (const int answer : {-1, 0, ENOLCK}) {
    const Reruns reruns;
    const auto worker = [&](Communicator& world) {
      if (answer >= 0) {
        answer_system_call(SYS_flock, answer);
      }
      const int half = world.rank() % 2;
      const Communicator comm = world.wait(world.split(half, -world.rank()));
      std::optional<rm::TaskManager> farm;
      for (int turn = 0; turn < 4; ++turn) {
        if (turn % 2 == half) {
          if (!farm) {
            farm.emplace(comm, rm::FarmOptions{.journal = reruns.file.path()});
          }
          const auto task = reruns.counted(half == 0 ? square : cube);
          expect_equal(comm.wait(farm->map(task, bases, {.name = concat("turn ", turn)})), half == 0 ? squares : cubes);
        }
        if (answer < 0) {
          farm.reset();
        }
        world.wait(rm::barrier(world));
      }
    };
    rm::run_on_local_network(4, worker);
    rm::run_on_local_network(4, worker);
    CHECK(*reruns.computed == 4 * 3);
  }
}
