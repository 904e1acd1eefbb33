// Recording a trace, with every mark, and the summary of timers.
#include <chrono>
#include <thread>

#include <rankmesh/rankmesh.hpp>

#include "checks.hpp"

namespace rm = rankmesh;
using namespace std::chrono_literals;

namespace {

asio::awaitable<void> train(rm::Communicator& comm) {
  rm::trace::set_parallel_mode(rm::trace::ParallelMode::model);
  const int peer = 1 - comm.rank();
  for (int index = 0; index < 3; ++index) {
    const rm::trace::Mark step = rm::trace::step();
    auto loading = rm::trace::data_loading(4);
    loading.end();
    {
      const auto forward = rm::trace::forward();
      const auto region = rm::trace::region("solve", 2e9);
      std::this_thread::sleep_for(comm.rank() == 1 ? 60ms : 10ms);
    }
    const auto backward = rm::trace::backward();
    co_await rm::allreduce(comm, 1.0, rm::sum);
    auto halo = comm.start(comm.recv<double>(peer, 7));
    co_await comm.send(peer, 0.5, 7);
    co_await halo.wait();
  }
  const auto other_loop = rm::trace::step(1);
  const auto loading = rm::trace::data_loading();
  rm::TaskManager farm{comm};
  const std::vector<int> tasks{1};
  co_await farm.map([](int task) { return task; }, tasks);
}

ROLE(write_the_traces) {
  const Variable folder("RANKMESH_TRACE", "traces");
  rm::run_on_local_network(2, train);
}

CASE(a_variable_turns_recording_on) {
  write_the_traces();
  for (const char* file : {"traces/rank-0.json", "traces/rank-1.json"}) {
    const std::string trace = read_text(file);
    for (const char* name : {"traceEvents", "start", "end", "step", "forward", "backward", "data_loading", "solve",
                             "parallel_mode", "allreduce", "send", "recv", "shm"}) {
      require(mentions(trace, std::string("\"") + name + "\""));
    }
  }
}

CASE(timers_are_summarized_over_all_ranks) {
  rm::run_on_local_network(2, [](rm::Communicator& comm) {
    rm::trace::set_parallel_mode(comm.rank() == 0 ? rm::trace::ParallelMode::data : rm::trace::ParallelMode::pipeline);
    const rm::TimerTotals totals;
    rm::PerfTimer{"solve", 1h, false}.stop();
    rm::trace::region("solve").end();
    const rm::TimerSummary summary = comm.wait(totals.summarize(comm));
    require(summary.regions.size() == 1 && mentions(summary.table(), "solve"));
    const auto& row = summary.regions[0];
    require(row.ranks == 2 && row.calls == 4 && row.min <= row.mean && row.mean <= row.max);
  });
}

}  // namespace
