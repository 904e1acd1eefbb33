// Sets any values for the launchers' variables and our own. What is accepted must describe a possible job.
#include <array>
#include <cstdlib>
#include <string>

#include <rankmesh/launch/detail/environment/meeting_place.hpp>
#include <rankmesh/mesh/detail/settings.hpp>

#include "input.hpp"

void fuzz_variables(ConstBytes input) {
  constexpr std::array names{"RANK",
                             "WORLD_SIZE",
                             "LOCAL_WORLD_SIZE",
                             "MASTER_ADDR",
                             "MASTER_PORT",
                             "TORCHELASTIC_RUN_ID",
                             "TORCHELASTIC_USE_AGENT_STORE",
                             "OMPI_COMM_WORLD_RANK",
                             "OMPI_COMM_WORLD_SIZE",
                             "OMPI_COMM_WORLD_LOCAL_SIZE",
                             "PMIX_NAMESPACE",
                             "PMI_RANK",
                             "PMI_SIZE",
                             "PMI_FD",
                             "MPI_LOCALNRANKS",
                             "SLURM_PROCID",
                             "SLURM_STEP_ID",
                             "SLURM_STEP_NUM_TASKS",
                             "SLURM_STEP_NODELIST",
                             "RANKMESH_JOB",
                             "RANKMESH_RENDEZVOUS",
                             "RANKMESH_TIMEOUT",
                             "RANKMESH_STARTUP_TIMEOUT",
                             "RANKMESH_WAIT_WARNING",
                             "RANKMESH_BUFFER_BYTES"};
  // Each line is a byte that picks a variable, and its value. Unlike setenv, putenv keeps no copy for ever.
  std::array<std::string, names.size()> entries;
  while (!input.empty()) {
    const std::size_t choice = take_choice(input) % names.size();
    entries.at(choice) = concat(names.at(choice), "=", text_of(take_front(input, text_of(input).find('\n'))));
    take_front(input, 1);
  }
  for (std::size_t index = 0; index < names.size(); ++index) {
    entries.at(index).empty() ? ::unsetenv(names.at(index)) : ::putenv(entries.at(index).data());
  }
  accepts([] {
    const MeshSettings settings = resolve_settings({});
    insist(settings.timeout.count() > 0 && settings.buffer_bytes <= max_message_bytes);
  });
  accepts([] {
    const Launch launch = detect_launch();
    insist(launch.rank >= 0 && (launch.rank < launch.size || launch.size == unknown_size));
    const MeetingPlace place =
        choose_meeting_place("the URL", environment_variable("RANKMESH_RENDEZVOUS").value_or("env://"), launch);
    insist(place.kind != MeetingPlace::Kind::tcp || (!place.host.empty() && !place.ports.empty()));
    insist(std::ranges::all_of(place.ports, [](int port) { return port > 0 && port <= highest_port; }));
  });
  for (const char* name : names) {
    ::unsetenv(name);
  }
}
