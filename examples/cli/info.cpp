// `rankmesh info`: what a rank would find if it were started in this command's place.
#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <rankmesh/launch/job_config.hpp>
#include <rankmesh/util/lazy_loader.hpp>

#include "commands.hpp"
#include "library.hpp"

namespace rankmesh::cli {
namespace {

/// In one write, since several ranks may print at once.
void print_row(std::string_view label, std::string_view value) {
  constexpr std::size_t width = 14;
  std::string row = concat(label, ":");
  row.resize(width, ' ');
  std::cout << concat(row, value, "\n") << std::flush;
}

std::vector<std::string> rdma_devices() {
  std::vector<std::string> names;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator("/sys/class/infiniband", absent)) {
    names.push_back(entry.path().filename().string());
  }
  std::ranges::sort(names);
  return names;
}

/// The command links neither library, so that it starts on any host.
std::vector<std::string> adapters_with_a_library() {
  ::setenv("UCX_MEM_EVENTS", "no", 1);  // or merely loading UCX would patch this process's memory functions
  // Never unloaded: what they set up as they load, they do not all take down.
  static const auto* const mpi = new LazyLoader{"libmpi.so.40", "libmpi.so.12", "libmpich.so.12"};
  static const auto* const ucx = new LazyLoader("libucp.so.0");
  std::vector<std::string> names;
  if (mpi->available()) {
    names.emplace_back("mpi");
  }
  if (ucx->available()) {
    names.emplace_back("ucx");
  }
  return names;
}

}  // namespace

int info_command() {
  print_row("version", RANKMESH_CLI_VERSION);
  print_row("transports", concat(transport_names()));
  const std::vector<std::string> adapters = adapters_with_a_library();
  print_row("adapters", adapters.empty() ? "none" : concat(adapters));
  for (const auto& [name, address] : interface_addresses()) {
    print_row("interface", concat(name, " ", address));
  }
  const std::vector<std::string> devices = rdma_devices();
  print_row("rdma devices", devices.empty() ? "none" : concat(devices));

  // The launcher comes first, so that it is shown even if the rest of the configuration is wrong.
  print_row("launcher", launcher_name());
  const JobConfig config;
  const JobSummary summary = summarize(config);
  print_row("rank", concat(config.rank(), " of ", config.size() ? concat(*config.size()) : "as many as rank 0 says"));
  print_row("transport", summary.transport);
  print_row("rendezvous", summary.rendezvous);
  print_row("token", summary.has_token ? "set" : "none");
  return 0;
}

}  // namespace rankmesh::cli
