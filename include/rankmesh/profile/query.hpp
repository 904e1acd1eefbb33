// Answers one question about a folder of traces. docs/queries.md describes each kind and its answer.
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
#include <rankmesh/util/tagged_enum.hpp>

namespace rankmesh::profile {

/// The kinds of query, numbered from 0.
using QueryDataType = TaggedEnum<"cluster_scene", "step_trace", "fops_analyse", "data_preparation", "parallel_tuning",
                                 "parallel_data", "cluster_communication", "communication_matrix", "host_sys_usage",
                                 "cluster_communication_critical_path", "communication_matrix_critical_path">;

enum class QueryStatus { success = 0, error = 1, warning = 2 };

struct QueryResult {
  QueryStatus status = QueryStatus::success;
  /// The cause of an error, or the warnings.
  std::string info{};
  /// Null after an error, and where the traces hold nothing for this kind.
  nlohmann::ordered_json data{};

  /// The text of `{"status": ..., "info": ..., "data": ...}`.
  std::string envelope() const {
    return detail::profiling::to_text({{"status", static_cast<int>(status)}, {"info", info}, {"data", data}}, 2);
  }
};

}  // namespace rankmesh::profile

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

namespace rankmesh::profile {

/// `folder` holds one trace a rank, rankmesh's or PyTorch's. Bad input gives the status `error`, and is not thrown.
inline QueryResult query(const std::filesystem::path& folder, QueryDataType kind, const QueryOptions& options = {}) {
  namespace profiling = detail::profiling;
  try {
    if (kind == QueryDataType::of<"cluster_scene">) {
      return profiling::answer_scene(folder);
    }
    profiling::Traces traces = profiling::load_traces(folder);
    profiling::Question question(traces, options, folder.string());
    profiling::Json data = profiling::answer(question, kind);
    return profiling::conclude(std::move(data), std::move(traces.warnings), question.notes);
  } catch (const Error& error) {
    return {QueryStatus::error, error.what()};
  }
}

}  // namespace rankmesh::profile
