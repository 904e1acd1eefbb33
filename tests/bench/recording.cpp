// What a recorded event costs: recording regions|messages COUNT, with and without RANKMESH_TRACE. tracing.py runs it.
//
// Prints nanoseconds an event, on the wall, then of all threads in the program and in the kernel. All run to the end
// of the job, so they include formatting and writing the last event. Then it prints the peak of its memory, in KiB.
#include <sys/resource.h>

#include <chrono>
#include <cstdio>
#include <span>
#include <string>

#include <rankmesh/rankmesh.hpp>

#include "peak_memory.hpp"

namespace {

asio::awaitable<void> make_events(rankmesh::Communicator& comm, bool messages, int events) {
  for (int event = 0; event < events; event += messages ? 2 : 1) {
    if (messages) {
      co_await comm.send(0, 1.0);
      co_await comm.recv<double>(0);
    } else {
      const auto region = rankmesh::trace::region("solve");
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  const bool messages = std::string(arguments[1]) == "messages";
  const int events = std::stoi(arguments[2]);
  const auto start = std::chrono::steady_clock::now();
  rankmesh::run([&](rankmesh::Communicator& comm) { return make_events(comm, messages, events); });
  const std::chrono::duration<double, std::nano> wall = std::chrono::steady_clock::now() - start;
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  const auto each = [&](timeval time) {
    return 1e3 * static_cast<double>(time.tv_sec * 1'000'000 + time.tv_usec) / events;
  };
  std::printf("%.1f %.1f %.1f %ld\n", wall.count() / events, each(usage.ru_utime), each(usage.ru_stime),
              bench::peak_kibibytes());
}
