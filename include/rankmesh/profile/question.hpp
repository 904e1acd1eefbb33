// What can be asked about a job's traces, and the form of the answer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <rankmesh/profile/detail/json.hpp>
#include <rankmesh/util/tagged_enum.hpp>

namespace rankmesh::profile {

/// The kinds of query, numbered from 0.
using QueryDataType = TaggedEnum<"cluster_scene", "step_trace", "fops_analyse", "data_preparation", "parallel_tuning",
                                 "parallel_data", "cluster_communication", "communication_matrix", "host_sys_usage",
                                 "cluster_communication_critical_path", "communication_matrix_critical_path">;

struct QueryOptions {
  /// Only this rank's rows. Comparisons are still with all ranks.
  std::optional<int> rank{};
  /// Only this model's steps. Without it, steps are those of model 0, and other answers cover the whole run.
  std::optional<int> model{};
  /// Only this step, counted from 1.
  std::optional<std::int64_t> iteration{};
  /// The most operations or legs of the path, and steps or samples of a rank, to list; 0 for all. Totals cover all.
  std::size_t limit = 1000;
  /// Only the step that PyTorch calls `ProfilerStep#N`. In rankmesh's own traces, that is the iteration.
  std::optional<std::int64_t> step_number{};
};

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
