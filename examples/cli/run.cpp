// `rankmesh run`: sets the ranks' environment, starts them, and hands them to the supervisor.
#include <fcntl.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <string>
#include <vector>

#include "commands.hpp"
#include "library.hpp"
#include "placement.hpp"
#include "signals.hpp"
#include "supervisor.hpp"

namespace rankmesh::cli {
namespace {

void set_variable(const char* name, const std::string& value) {
  if (::setenv(name, value.c_str(), 1) != 0) {
    throw_system_error(concat("set ", name));
  }
}

void set_master(const RunArguments& arguments) {
  constexpr int default_port = 29500;
  const auto [host, port] = parse_master_address("--master-addr", arguments.master_address);
  if (port && arguments.master_port != 0 && *port != arguments.master_port) {
    throw_bad_setting("--master-port", concat(arguments.master_port), concat(*port, ", the port in --master-addr"));
  }
  set_variable("MASTER_ADDR", host);
  set_variable("MASTER_PORT", concat(arguments.master_port != 0 ? arguments.master_port : port.value_or(default_port)));
}

void set_common_variables(const RunArguments& arguments, const std::string& job) {
  // What an outer job has left in the environment would send the ranks to its rendezvous.
  for (const char* name :
       {"MASTER_ADDR", "MASTER_PORT", "RANKMESH_RENDEZVOUS", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_USE_AGENT_STORE"}) {
    ::unsetenv(name);
  }
  set_variable("RANKMESH_JOB", job);
  set_variable("WORLD_SIZE", concat(arguments.nodes * arguments.ranks_per_node));
  set_variable("LOCAL_WORLD_SIZE", concat(arguments.ranks_per_node));
  if (!arguments.master_address.empty()) {
    set_master(arguments);
  }
  if (!arguments.transport.empty()) {
    set_variable("RANKMESH_TRANSPORT", arguments.transport);
  }
  if (!arguments.wrappers.empty() && !environment_variable("RANKMESH_STARTUP_TIMEOUT")) {
    set_variable("RANKMESH_STARTUP_TIMEOUT", "0");  // a debugger starts the program only when it is told to
  }
  if (environment_variable("RANKMESH_TOKEN")) {
    return;
  }
  if (arguments.nodes == 1) {
    set_variable("RANKMESH_TOKEN", make_secret());
  } else {
    std::cerr << "rankmesh: RANKMESH_TOKEN is not set, so anyone who reaches the port can join this job. "
                 "Set it to the same secret on every host.\n";
  }
}

/// If one were closed, a pipe would get its number. It is opened the wrong way round, so that using it still fails.
void fill_standard_descriptors() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(number, F_GETFD) < 0) {
      ::open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
  }
}

/// On several hosts, the ranks of the others count as sound, since this command does not hear of their ends.
Tolerance tolerance_of(const RunArguments& arguments) {
  const int size = arguments.nodes * arguments.ranks_per_node;
  if (arguments.min_ranks && (*arguments.min_ranks < 1 || *arguments.min_ranks > size)) {
    throw_bad_setting("--min-ranks", concat(*arguments.min_ranks),
                      concat("a number from 1 to ", size, ", the number of ranks in the job"));
  }
  return {size, arguments.tolerate_failures, arguments.min_ranks};
}

ExitStatus run_job(const RunArguments& arguments, const std::vector<RankPlace>& places, const std::string& job,
                   Clock::duration grace, const Tolerance& tolerance) {
  Supervisor supervisor(job, grace, tolerance);
  for (const RankPlace& place : places) {
    if (const int error = supervisor.start(arguments.command, place); error != 0) {
      constexpr int not_found = 127;
      constexpr int not_executable = 126;
      const std::string name = place.wrapper.empty()
                                   ? arguments.command.front()
                                   : concat(place.wrapper.front(), ", the wrapper of rank ", place.rank);
      std::cerr << concat("rankmesh: cannot run ", name, ": ", std::strerror(error), "\n");
      return {.code = error == ENOENT ? not_found : not_executable};
    }
  }
  return supervisor.watch();
}

}  // namespace

int run_command(const RunArguments& arguments) {
  if (arguments.node_rank >= arguments.nodes) {
    throw_bad_setting("--node-rank", concat(arguments.node_rank),
                      concat("less than --nnodes, which is ", arguments.nodes));
  }
  const Clock::duration grace = parse_time_limit("--grace", arguments.grace);
  const Tolerance tolerance = tolerance_of(arguments);
  const std::vector<RankPlace> places = place_ranks(arguments);
  const std::string job = make_secret();
  set_common_variables(arguments, job);
  fill_standard_descriptors();
  constexpr rlim_t per_rank = 5;
  constexpr rlim_t spare = 64;
  make_room_for_descriptors(per_rank * static_cast<rlim_t>(arguments.ranks_per_node) + spare);

  const ExitStatus ending = run_job(arguments, places, job, grace, tolerance);
  if (ending.signal != 0) {
    restore_default_action(ending.signal);
    std::raise(ending.signal);
  }
  return shell_status(ending);
}

}  // namespace rankmesh::cli
