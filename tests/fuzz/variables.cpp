// Sets any values for the launchers' variables and our own. What is accepted must describe a possible job.
#include <algorithm>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/launch/detail/environment/meeting_place.hpp>
#include <rankmesh/mesh/detail/settings.hpp>

#include "input.hpp"

namespace {

std::vector<const char*> variable_names() {
  std::vector<const char*> names{"RANK",
                                 "WORLD_SIZE",
                                 "LOCAL_WORLD_SIZE",
                                 "MASTER_ADDR",
                                 "MASTER_PORT",
                                 "TORCHELASTIC_RUN_ID",
                                 "TORCHELASTIC_USE_AGENT_STORE",
                                 "HYDI_CONTROL_FD",
                                 "SLURM_GTIDS",
                                 "SLURMD_NODENAME",
                                 "SLURM_PTY_PORT",
                                 "SLURM_STEP_NODELIST",
                                 "SLURM_STEP_NUM_NODES",
                                 "RANKMESH_JOB",
                                 "RANKMESH_RENDEZVOUS",
                                 "RANKMESH_TIMEOUT",
                                 "RANKMESH_STARTUP_TIMEOUT",
                                 "RANKMESH_WAIT_WARNING",
                                 "RANKMESH_BUFFER_BYTES"};
  for (const LauncherVariables& launcher : known_launchers) {
    names.insert(names.end(),
                 {launcher.rank, launcher.needs, launcher.size, launcher.local_size, launcher.hosts, launcher.mark});
    names.insert(names.end(), launcher.job.begin(), launcher.job.end());
  }
  const auto as_text = [](const char* name) { return std::string_view(name); };
  std::erase_if(names, [](std::string_view name) { return name.empty(); });
  std::ranges::sort(names, {}, as_text);
  names.erase(std::ranges::unique(names, {}, as_text).begin(), names.end());
  return names;
}

}  // namespace

void fuzz_variables(ConstBytes input) {
  static const std::vector<const char*> names = variable_names();
  // Each line is a byte that picks a variable, and its value. Unlike setenv, putenv keeps no copy for ever.
  std::vector<std::string> entries(names.size());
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
    insist((place.kind == MeetingPlace::Kind::nowhere) == (launch.size == 1));
    insist(place.kind != MeetingPlace::Kind::tcp || (!place.host.empty() && !place.ports.empty()));
    insist(std::ranges::all_of(place.ports, [](int port) { return port > 0 && port <= highest_port; }));
  });
  for (const char* name : names) {
    ::unsetenv(name);
  }
}
