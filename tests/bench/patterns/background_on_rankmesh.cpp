// How much of a long allreduce progress_in_background hides, and what a guard costs.
#include <algorithm>
#include <vector>

#include <rankmesh/rankmesh.hpp>

#include "background_overlap.hpp"

namespace rm = rankmesh;

namespace {

void time_overlap(const rm::Communicator& comm, const bench::Stopwatch& stopwatch) {
  const std::vector<float> gradient(bench::gradient_length, 1);
  std::vector<float> total(gradient.size());
  const double alone = stopwatch.measure([&] { comm.wait(rm::allreduce_into(comm, gradient, total, rm::sum)); });
  for (const bench::OtherWork& kind : bench::kinds_of_work(stopwatch, comm.rank(), alone)) {
    stopwatch.print(kind.name, "the allreduce alone", alone);
    for (const bool with_thread : {true, false}) {
      std::ranges::fill(total, 0.0F);
      const double time = bench::left_over(stopwatch, kind, [&](const bench::OtherWork& work) {
        rm::Request<> request = comm.start(rm::allreduce_into(comm, gradient, total, rm::sum));
        {
          const rm::BackgroundProgress guard = with_thread ? comm.progress_in_background() : rm::BackgroundProgress();
          work.run();
        }
        comm.wait(request.wait());
      });
      bench::require(std::ranges::count(total, static_cast<float>(comm.size())) == std::ssize(total), "the sum");
      stopwatch.print(kind.name, with_thread ? "" : "a request without a guard", time);
    }
  }
}

/// Without a running request, the thread would not even be woken.
void time_guard(const rm::Communicator& comm, const bench::Stopwatch& stopwatch) {
  const rm::Request<int> running = comm.start(comm.recv<int>(comm.rank()));
  const auto work = [] { bench::compute(20'000); };
  const double guarded = stopwatch.measure([&] {
    const rm::BackgroundProgress guard = comm.progress_in_background();
    work();
  });
  const char* name = "a short computation under a guard";
  stopwatch.print(name, "", guarded);
  stopwatch.time(name, "the computation alone", work);
}

}  // namespace

int main() {
  rm::run([](rm::Communicator& comm) {
    const bench::Stopwatch stopwatch(comm.rank(),
                                     [&](double time) { return comm.wait(rm::allreduce(comm, time, rm::max)); });
    time_overlap(comm, stopwatch);
    time_guard(comm, stopwatch);
  });
}
