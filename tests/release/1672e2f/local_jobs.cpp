// run_on_local_network: its options by name and by position, its variables, and ranks that fail.
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include <rankmesh/rankmesh.hpp>

#include "checks.hpp"

namespace rm = rankmesh;
using namespace std::chrono_literals;

namespace {

int count_ranks(rm::Communicator& comm) {
  return comm.wait(rm::allreduce(comm, 1, rm::sum));
}

void time_out(rm::Communicator& comm) {
  require_error(rm::Errc::timeout, [&] { comm.wait(comm.recv<int>(comm.rank())); });
}

CASE(local_options_go_by_name_and_by_position) {
  const rm::LocalOptions named{.transport = "tcp",
                               .threads = true,
                               .address = "127.0.0.1",
                               .rank_options = {{{"keepalive", "10s"}}, {{"address", "127.0.0.1"}}},
                               .grace = 1s,
                               .tolerate_failures = false,
                               .mesh = {.timeout = 1min, .startup_timeout = 2min, .buffer_bytes = 65536}};
  const rm::LocalOptions placed{"tcp", true, "127.0.0.1", {{}, {}}, 1s, false, {1min, 2min, 65536}};
  for (const rm::LocalOptions& options : {named, placed}) {
    require(options.threads && options.grace == 1s && !options.tolerate_failures);
    require(options.mesh.timeout == 1min && options.mesh.startup_timeout == 2min);
    require(options.mesh.buffer_bytes == 65536U);
    require(rm::run_on_local_network(2, count_ranks, options) == std::vector{2, 2});
  }
  const rm::LocalOptions defaults;
  require(!defaults.threads && defaults.address == "127.0.0.1" && defaults.grace == 2s && !defaults.tolerate_failures);
}

CASE(ranks_are_processes_or_threads) {
  const auto process = [](rm::Communicator& /*comm*/) { return ::getpid(); };
  require(rm::run_on_local_network(2, process).at(1) != ::getpid());
  require(rm::run_on_local_network(2, process, {.threads = true}).at(1) == ::getpid());
  require_error(rm::Errc::invalid_argument, [&] { rm::run_on_local_network(0, process); });
}

CASE(the_built_in_transports_take_their_options) {
  const rm::LocalOptions mixed{.transport = "auto",
                               .rank_options = {{{"ring_bytes", "64KiB"}}, {}, {{"shared_memory", "off"}}}};
  require(rm::run_on_local_network(3, count_ranks, mixed) == std::vector{3, 3, 3});
}

CASE(the_timeout_comes_from_its_option_or_its_variable) {
  rm::run_on_local_network(1, time_out, {.mesh = {.timeout = 10ms}});
  const Variable variable("RANKMESH_TIMEOUT", "10ms");
  rm::run_on_local_network(1, time_out);
}

CASE(variables_take_times_and_sizes) {
  for (const char* time : {"30", "60.5s", "90000ms", "10min", "2h", "0"}) {
    const Variable timeout("RANKMESH_TIMEOUT", time);
    const Variable startup("RANKMESH_STARTUP_TIMEOUT", time);
    const Variable keepalive("RANKMESH_KEEPALIVE", time);
    require(rm::run_on_local_network(2, count_ranks, {.transport = "tcp"}).at(0) == 2);
  }
  for (const char* size : {"65536", "256KiB", "8MiB"}) {
    const Variable buffer("RANKMESH_BUFFER_BYTES", size);
    require(rm::run_on_local_network(2, count_ranks).at(0) == 2);
  }
}

CASE(a_bad_variable_is_named_unless_an_option_outranks_it) {
  const rm::LocalOptions complete{.transport = "shm", .mesh = {1min, 1min, 65536}};
  for (const char* name :
       {"RANKMESH_TRANSPORT", "RANKMESH_TIMEOUT", "RANKMESH_STARTUP_TIMEOUT", "RANKMESH_BUFFER_BYTES"}) {
    const Variable variable(name, "nonsense");
    const auto error = require_throws<rm::Error>([] { rm::run_on_local_network(2, count_ranks); });
    require(error.code() == rm::Errc::invalid_argument && mentions(error.what(), name));
    require(rm::run_on_local_network(2, count_ranks, complete).at(0) == 2);
  }
  const Variable keepalive("RANKMESH_KEEPALIVE", "nonsense");
  require_throws<rm::Error>([] { rm::run_on_local_network(2, count_ranks, {.transport = "tcp"}); });
}

CASE(a_long_wait_is_logged) {
  const Variable warning("RANKMESH_WAIT_WARNING", "10ms");
  rm::run_on_local_network(2, [](rm::Communicator& comm) {
    if (comm.rank() == 0) {
      rm::set_log_sink([](rm::LogLevel /*level*/, std::string_view line) {
        if (mentions(line, "rank 1")) {
          write_text("warned", line);
        }
      });
      comm.wait(comm.recv<int>(1));
      return;
    }
    while (!std::filesystem::exists("warned")) {
      std::this_thread::sleep_for(5ms);
    }
    comm.wait(comm.send(0, 1));
  });
}

CASE(a_failed_job_gives_its_first_cause) {
  const auto worker = [](rm::Communicator& comm) {
    if (comm.rank() == 2) {
      throw std::runtime_error("no such file");
    }
    if (comm.rank() == 1) {
      std::this_thread::sleep_for(1h);
    }
    comm.wait(comm.recv<int>(2));
  };
  const auto error = require_throws<rm::Error>([&] { rm::run_on_local_network(3, worker, {.grace = 100ms}); });
  require(error.code() == rm::Errc::worker_failed && error.peer() == 2);
  require(mentions(error.what(), "no such file"));
}

CASE(a_tolerant_job_outlives_a_rank) {
  const auto worker = [](rm::Communicator& comm) {
    rm::Communicator survivors = comm.wait(comm.split(comm.rank() / 2));
    if (comm.rank() == 2) {
      comm.wait(comm.recv<int>(0));
      std::raise(SIGKILL);
    }
    comm.wait(rm::barrier(survivors));
    if (comm.rank() == 0) {
      comm.wait(comm.send(2, 0));
    }
    require_error(rm::Errc::peer_lost, [&] { comm.wait(comm.recv<int>(2)); });
    return count_ranks(survivors);
  };
  require(rm::run_on_local_network(3, worker, {.tolerate_failures = true}) == std::vector{2, 2, 0});
}

}  // namespace
