// The subcommands of `rankmesh`. Each gives the status to exit with, and throws `rankmesh::Error` for bad input.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace rankmesh::cli {

inline constexpr int usage_status = 2;

struct RunArguments {
  int ranks_per_node = 1;
  int nodes = 1;
  int node_rank = 0;
  std::string master_address;
  int master_port = 0;  // 0 if not given
  std::string transport;
  std::string grace = "5s";
  std::optional<std::string> input_rank;
  std::vector<std::string> wrappers;  // each as RANK:COMMAND
  bool prefix = false;
  bool tolerate_failures = false;
  std::optional<int> min_ranks;
  std::vector<std::string> command;
};

int run_command(const RunArguments& arguments);
int info_command();
int status_command(int process);

}  // namespace rankmesh::cli
