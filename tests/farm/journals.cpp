// Whole jobs that are killed, changed and rerun over one journal.
#include <doctest/doctest.h>

#include <sys/file.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <numeric>
#include <random>
#include <thread>

#include <rankmesh/farm/detail/journal/session.hpp>
#include <rankmesh/launch/detail/local/child.hpp>

#include "support/job.hpp"
#include "support/scratch_file.hpp"
#include "support/shared_page.hpp"
#include "support/system_call.hpp"

namespace {

std::vector<int> numbers(int count) {
  std::vector<int> list(static_cast<std::size_t>(count));
  std::iota(list.begin(), list.end(), 0);
  return list;
}

struct Sweep {
  static std::string answer(int task) { return std::string(static_cast<std::size_t>(task % 50), 'x') + concat(task); }

  /// Checks the results on every rank, and gives how many tasks were computed.
  int run(int ranks, const std::vector<int>& tasks) const {
    *computed = 0;
    rm::run_on_local_network(ranks, [&](Communicator& comm) {
      prepare();
      const rm::TaskManager farm{comm, {.allow_serial = true, .journal = file.path(), .label = label}};
      const auto task = [&](int number) {
        ++*computed;
        during(number);
        return answer(number);
      };
      std::vector<std::string> expected;
      std::ranges::transform(tasks, std::back_inserter(expected), answer);
      expect_equal(comm.wait(farm.map(task, tasks)), expected);
    });
    return *computed;
  }

  int stored() const { return static_cast<int>(rm::read_journal<std::string>(file.path()).size()); }

  ScratchFile file;
  SharedPage<std::atomic<int>> computed;
  std::string label;
  std::function<void()> prepare = [] {};
  std::function<void(int)> during = [](int /*task*/) {};
};

}  // namespace

TEST_CASE("a rerun computes only new, changed and failed tasks, with any number of ranks") {
  Sweep sweep;
  sweep.during = [](int task) { expect(task != 4, "it converges"); };
  expect_error([&] { sweep.run(3, numbers(10)); }, Errc::worker_failed, "task 4 failed");
  CHECK(rm::read_journal<std::string>(sweep.file.path()).at(9) == Sweep::answer(9));
  sweep.during = [](int /*task*/) {};
  CHECK(sweep.run(2, numbers(10)) == 1);
  CHECK(sweep.run(5, numbers(10)) == 0);
  CHECK(sweep.run(1, numbers(15)) == 5);
  std::vector<int> changed = numbers(15);
  changed[2] = 77;
  CHECK(sweep.run(3, changed) == 1);
  CHECK(rm::read_journal<std::string>(sweep.file.path()).at(2) == Sweep::answer(77));
  CHECK(sweep.run(3, numbers(3)) == 0);
}

TEST_CASE("a job that is killed at any moment loses no result that it had stored") {
  constexpr int count = 3000;
  Sweep sweep;
  sweep.during = [](int /*task*/) { std::this_thread::sleep_for(200us); };
  sweep.file.write("");
  std::mt19937 random(1);
  for (int round = 0; round < 12; ++round) {
    const int before = sweep.stored();
    rm::detail::ChildProcess job([&] {
      ::setpgid(0, 0);
      return sweep.run(2 + round % 3, numbers(count));
    });
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 40'000));
    job.signal_group(SIGKILL);
    job.signal(SIGKILL);
    const rm::detail::Descriptor journal(::open(sweep.file.path().c_str(), O_RDONLY | O_CLOEXEC));
    block_until([&] { return job.status() != nullptr && ::flock(journal.get(), LOCK_EX | LOCK_NB) == 0; });
    CHECK(sweep.stored() >= before);
  }
  const int missing = count - sweep.stored();
  CHECK(sweep.run(3, numbers(count)) == missing);
}

TEST_CASE("each call of a farm has records of its own, and stream and iterate resume too") {
  const ScratchFile file;
  const auto worker = [&](Communicator& comm) {
    const rm::TaskManager farm{comm, {.journal = file.path()}};
    int computed = 0;
    int streamed = 0;
    const auto plus = [&](int added) { return [&computed, added](int task) { return ++computed, task + added; }; };
    expect_equal(comm.wait(farm.map(plus(10), numbers(2))), {10, 11});
    expect_equal(comm.wait(farm.map(plus(20), numbers(2))), {20, 21});
    comm.wait(farm.stream(plus(30), numbers(2), [&](std::size_t /*index*/, int result) { streamed += result; }));
    expect_equal(streamed, comm.rank() == 0 ? 61 : 0);
    for (const int task : farm.iterate(numbers(3))) {
      if (++computed, task == 2) {
        break;
      }
    }
    return computed;
  };
  CHECK(rm::run_on_local_network(2, worker)[1] == 9);
  CHECK(rm::run_on_local_network(2, worker)[1] == 1);
  CHECK(rm::read_journal<int>(file.path(), 1).at(1) == 21);
}

TEST_CASE("a journal of another job is refused on every rank, and left as it is") {
  Sweep sweep;
  sweep.label = "model 1";
  sweep.run(2, numbers(4));
  sweep.file.write(sweep.file.read() + "torn");
  const std::string before = sweep.file.read();
  rm::run_on_local_network(3, [&](Communicator& comm) {
    const auto refused = [&](const std::string& label, Errc code, std::string_view pattern) {
      const rm::TaskManager farm{comm, {.journal = sweep.file.path(), .label = label}};
      expect_error([&] { comm.wait(farm.map([](int task) { return task; }, numbers(4))); }, code, pattern);
    };
    refused("model 2", Errc::mismatch, "has the label \"model 1\", not \"model 2\"");
    refused("model 1", Errc::mismatch, "holds results of...not int");
    std::optional<rm::detail::JournalSession> other_job;
    if (comm.rank() == 0) {
      other_job.emplace(sweep.file.path(), "model 1");
    }
    refused("model 1", Errc::system, "is in use by another job");
  });
  CHECK(sweep.file.read() == before);
}

TEST_CASE("a full disk is an error, and what fitted is kept") {
  Sweep sweep;
  sweep.prepare = [] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit{2000, 2000};
    expect(::setrlimit(RLIMIT_FSIZE, &limit) == 0, "the limit is set");
  };
  expect_error([&] { sweep.run(3, numbers(100)); }, Errc::worker_failed, "cannot write the journal...File too large");
  sweep.prepare = [] {};
  const int kept = sweep.stored();
  CHECK(kept > 10);
  CHECK(sweep.run(3, numbers(100)) == 100 - kept);
}

TEST_CASE("a journal's folder is synced") {
  Sweep sweep;
  sweep.prepare = [] { answer_system_call(SYS_fsync, EIO); };
  expect_error([&] { sweep.run(2, numbers(3)); }, Errc::worker_failed, "cannot sync the folder of the journal");
  sweep.prepare = [] { answer_system_call(SYS_fsync, EINVAL); };
  CHECK(sweep.run(2, numbers(3)) == 3);
}

TEST_CASE("many calls read the journal about once") {
  const ScratchFile file;
  const auto worker = [&](Communicator& comm) {
    const auto bytes_read = [] {
      const std::string counts = rm::detail::read_kernel_file("/proc/self/io");
      return std::stoull(counts.substr(counts.find(' ')));
    };
    const rm::TaskManager farm{comm, {.allow_serial = true, .journal = file.path()}};
    const std::uint64_t before = bytes_read();
    for (int call = 0; call < 100; ++call) {
      comm.wait(farm.map(Sweep::answer, numbers(50), {.name = call % 2 == 0 ? "" : concat("stage ", call)}));
    }
    return bytes_read() - before;
  };
  for (const char* run : {"first", "second"}) {
    INFO(run);
    const std::uint64_t read = rm::run_on_local_network(1, worker).at(0);
    CHECK(read < 3 * file.read().size());
  }
}
