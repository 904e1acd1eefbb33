// Passes a question to the query of its kind, and joins the answer with its warnings.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/queries/communication.hpp>
#include <rankmesh/profile/detail/queries/parallel.hpp>
#include <rankmesh/profile/detail/queries/path.hpp>
#include <rankmesh/profile/detail/queries/resource.hpp>
#include <rankmesh/profile/detail/queries/scene.hpp>
#include <rankmesh/profile/detail/queries/step.hpp>
#include <rankmesh/profile/detail/read/load.hpp>

namespace rankmesh::detail::profiling {

inline profile::QueryResult conclude(Json data, std::vector<std::string> warnings, const std::set<std::string>& notes) {
  profile::QueryResult result;
  result.status = warnings.empty() ? profile::QueryStatus::success : profile::QueryStatus::warning;
  result.data = std::move(data);
  warnings.insert(warnings.end(), notes.begin(), notes.end());
  for (const std::string& remark : warnings) {
    result.info += concat(result.info.empty() ? "" : "; ", remark);
  }
  return result;
}

inline profile::QueryResult answer_scene(const fs::path& folder) {
  std::vector<Placing> placings = read_msprof(folder);
  std::vector<std::string> warnings;
  if (placings.empty()) {
    FolderContents contents = read_folder(folder);
    for (const RankTrace& trace : contents.traces.ranks) {
      placings.push_back({trace.path, trace.rank < 0 ? "" : concat(trace.rank), trace.devices});
    }
    order_ranks(contents);
    warnings = std::move(contents.traces.warnings);
  }
  Json data = cluster_scene(placings, warnings);
  return conclude(std::move(data), std::move(warnings), {});
}

inline Json answer(Question& question, profile::QueryDataType kind) {
  using Kind = profile::QueryDataType;
  switch (kind) {
    case Kind::of<"step_trace">:
      return step_trace(question);
    case Kind::of<"fops_analyse">:
      return fops_analyse(question);
    case Kind::of<"data_preparation">:
      return data_preparation(question);
    case Kind::of<"parallel_tuning">:
      return parallel_tuning(question);
    case Kind::of<"parallel_data">:
      return parallel_data(question);
    case Kind::of<"cluster_communication">:
      return cluster_communication(question);
    case Kind::of<"communication_matrix">:
      return communication_matrix(question);
    case Kind::of<"host_sys_usage">:
      return host_sys_usage(question);
    case Kind::of<"cluster_communication_critical_path">:
      return cluster_communication_critical_path(question);
    case Kind::of<"communication_matrix_critical_path">:
      return communication_matrix_critical_path(question);
    default:
      refuse("unknown data type ", kind.value());
  }
}

}  // namespace rankmesh::detail::profiling
