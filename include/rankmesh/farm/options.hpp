// A task farm's settings.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace rankmesh {

/// Every rank passes the same options.
struct FarmOptions {
  /// The number of ranks that run each task together.
  int cpus_per_task = 1;
  /// Spreads ranks that would be left over among the groups.
  bool use_all_cpus = false;
  /// Logs each task as it is handed out and as it ends, whatever the log's level.
  bool debug = false;
  /// If no group can be formed, the root runs the tasks itself.
  bool allow_serial = false;
  /// How many more times a task that throws is tried.
  int retries = 0;
  /// A task is given up when this many workers have died while running it.
  int max_worker_deaths = 2;
  /// An attempt that takes longer fails its task.
  std::optional<std::chrono::milliseconds> task_timeout{};
  /// A rank that is still in an attempt this long after `task_timeout` kills its own process.
  std::optional<std::chrono::milliseconds> kill_after{};
  /// The path of a file that keeps each result, so that a rerun computes only what is missing.
  std::string journal{};
  /// Says what the journal's results are of, such as the version of a model. A journal with another label is refused.
  std::string label{};
  /// Only the root gets the results. The other ranks get an empty vector.
  bool results_on_root = false;
  /// Shows progress on the root's standard error.
  bool progress = true;
};

/// The settings of one call. Every rank passes the same.
struct FarmCallOptions {
  /// Stands for the call's function in the journal, which then finds each result by this and the task's content. It is
  /// copied at once.
  std::string_view name{};
};

}  // namespace rankmesh
