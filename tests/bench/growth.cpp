// Times jobs that have 1,000, 10,000 and 100,000 of something open at once: growth [WORDS OF A CASE'S NAME].
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <ranges>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/rankmesh.hpp>

namespace {

namespace rm = rankmesh;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::array counts{1'000, 10'000, 100'000};
constexpr std::size_t repeats = 7;
constexpr double most_growth = 15;

struct Case {
  const char* name;
  std::function<void(rm::Communicator&, int)> work;
  rm::MeshOptions options{};
};

void check(int actual, int expected) {
  if (actual != expected) {
    throw std::runtime_error("a wrong value came");
  }
}

auto downwards(int count) {
  return std::views::iota(0, count) | std::views::reverse;
}

/// Rank 0 starts sends of the numbers below `count`, each with itself as the tag. They are all under way on return.
std::vector<rm::Request<>> flood(rm::Communicator& comm, int count) {
  std::vector<rm::Request<>> sends;
  for (int number = 0; comm.rank() == 0 && number < count; ++number) {
    sends.push_back(comm.start(comm.send(1, +number, number)));
  }
  comm.rank() == 0 ? comm.wait(comm.send(1, count, count)) : check(comm.wait(comm.recv<int>(0, count)), count);
  return sends;
}

void post_receives(rm::Communicator& comm, int count) {
  std::vector<rm::Request<int>> receives;
  for (int number = 0; comm.rank() == 1 && number < count; ++number) {
    receives.push_back(comm.start(comm.recv<int>(0, number)));
  }
  comm.wait(rm::barrier(comm));
  for (const int number : downwards(count)) {
    if (comm.rank() == 0) {
      comm.wait(comm.send(1, number, number));
    } else {
      check(comm.wait(receives[static_cast<std::size_t>(number)].wait()), number);
    }
  }
}

void pass_receives_for_another_rank(rm::Communicator& comm, int count) {
  std::vector<rm::Request<int>> idle;
  for (int number = 0; comm.rank() == 1 && number < count; ++number) {
    idle.push_back(comm.start(comm.recv<int>(1)));
  }
  for (const int number : downwards(count)) {
    comm.rank() == 0 ? comm.wait(comm.send(1, number)) : check(comm.wait(comm.recv<int>(0)), number);
  }
}

void receive_unexpected(rm::Communicator& comm, int count) {
  std::vector<rm::Request<>> sends = flood(comm, count);
  for (const int number : downwards(comm.rank() == 1 ? count : 0)) {
    check(comm.wait(comm.recv<int>(0, number)), number);
  }
  comm.wait(rm::wait_all(sends));
}

/// A tenth as many probes and subgroups must pass over messages that are not theirs.
void pass_unexpected(rm::Communicator& comm, int count) {
  const std::vector<rm::Request<>> sends = flood(comm, count);
  for (int round = 0; round < count / 10; ++round) {
    check(comm.wait(comm.try_probe({.source = 1})).has_value() ? 1 : 0, 0);
    check(comm.wait(comm.split(0)).size(), 2);
  }
}

/// One rank starts them all before the other starts any.
void open_collectives(rm::Communicator& comm, int count) {
  if (comm.rank() == 1) {
    comm.wait(comm.recv<int>(0));
  }
  std::vector<rm::Request<int>> sums;
  sums.reserve(static_cast<std::size_t>(count));
  for (int number = 0; number < count; ++number) {
    sums.push_back(comm.start(rm::allreduce(comm, +number, rm::sum)));
  }
  if (comm.rank() == 0) {
    comm.wait(comm.send(1, 0));
  }
  for (const int number : downwards(count)) {
    check(comm.wait(sums[static_cast<std::size_t>(number)].wait()), 2 * number);
  }
}

/// Calls of 100 tasks each write that many records. A second farm then finds them all, and so runs no task.
void write_and_resume_journal(rm::Communicator& comm, int count, bool named) {
  constexpr int tasks_a_call = 100;
  const std::string path = std::filesystem::temp_directory_path() / ("growth-" + std::to_string(::getppid()));
  for (const int increment : {1, 0}) {
    const rm::TaskManager farm{comm, {.journal = path}};
    const auto task = [increment](int number) { return number + increment; };
    for (int first = 0; first < count; first += tasks_a_call) {
      const auto tasks = std::views::iota(first, first + tasks_a_call);
      check(comm.wait(farm.map(task, tasks, {.name = named ? "stage" : ""})).back(), first + tasks_a_call);
    }
  }
  if (comm.rank() == 0) {
    std::filesystem::remove(path);
  }
}

double milliseconds_of(const Case& timed, const char* transport, int count) {
  const auto worker = [&](rm::Communicator& comm) {
    comm.wait(rm::barrier(comm));
    const Clock::time_point start = Clock::now();
    timed.work(comm, count);
    comm.wait(rm::barrier(comm));
    return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  };
  return std::ranges::max(rm::run_on_local_network(2, worker, {.transport = transport, .mesh = timed.options}));
}

/// The counts take turns, each in a new job, since the machine's speed drifts. Gives the largest factor between their
/// median times.
double print_row(const Case& timed, const char* transport) {
  std::array<std::array<double, repeats>, counts.size()> times{};
  for (std::size_t run = 0; run < repeats * counts.size(); ++run) {
    times[run % counts.size()][run / counts.size()] = milliseconds_of(timed, transport, counts[run % counts.size()]);
  }
  std::printf("| %s | %s |", timed.name, transport);
  double before = 0;
  double largest = 0;
  for (std::array<double, repeats>& of_count : times) {
    std::ranges::sort(of_count);
    const double median = of_count[repeats / 2];
    largest = before > 0 ? std::max(largest, median / before) : 0;
    before = median;
    std::printf(" %.1f |", median);
  }
  std::printf(" %.1f |\n", largest);
  std::fflush(stdout);
  return largest;
}

}  // namespace

int main(int argument_count, char** arguments) {
  const std::string_view wanted = argument_count > 1 ? arguments[1] : "";
  const std::vector<Case> cases{
      {"Posted receives", post_receives},
      {"Posted receives, with a timeout", post_receives, {.timeout = 10min}},
      {"Posted receives for another rank", pass_receives_for_another_rank},
      {"Unexpected messages", receive_unexpected},
      {"Unexpected messages, with no budget", receive_unexpected, {.buffer_bytes = 0}},
      {"Unexpected messages, under probes and splits", pass_unexpected},
      {"Open collectives", open_collectives},
      {"Journal records", [](rm::Communicator& comm, int count) { write_and_resume_journal(comm, count, false); }},
      {"Journal records, named",
       [](rm::Communicator& comm, int count) { write_and_resume_journal(comm, count, true); }},
  };
  std::puts("| Case | Transport | 1,000 | 10,000 | 100,000 | Largest step |\n| --- | --- | --- | --- | --- | --- |");
  double largest = 0;
  for (const Case& timed : cases) {
    for (const char* transport : {"shm", "tcp"}) {
      if (std::string_view(timed.name).find(wanted) != std::string_view::npos) {
        largest = std::max(largest, print_row(timed, transport));
      }
    }
  }
  std::printf("\nTimes are in ms. The largest step is %.1f times, and the aim is %.0f at most.\n", largest,
              most_growth);
}
