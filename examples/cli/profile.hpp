// The subcommands that read traces: `query`, `report` and `merge`. Each gives the status to exit with.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rankmesh::cli {

struct ProfileArguments {
  std::string folder;
  std::string output;
  std::string data_type;
  std::optional<int> rank;
  std::optional<int> model;
  std::optional<std::int64_t> iteration;
  std::optional<std::int64_t> step_number;
  std::optional<std::size_t> limit;
};

/// Like "0 cluster_scene", in order.
std::vector<std::string> data_types();

int query_command(const ProfileArguments& arguments);
/// Prints the envelope for a command line that is wrong.
int refuse_query(const std::string& reason);

/// These throw `rankmesh::Error` for bad input.
int report_command(const ProfileArguments& arguments);
int merge_command(const ProfileArguments& arguments);

}  // namespace rankmesh::cli
