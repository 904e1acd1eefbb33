// Finds the launcher that started this process, among all those whose variables it has inherited.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include <rankmesh/launch/detail/environment/launchers.hpp>
#include <rankmesh/launch/detail/environment/processes.hpp>
#include <rankmesh/launch/detail/environment/slurm.hpp>
#include <rankmesh/launch/detail/environment/variables.hpp>

namespace rankmesh::detail {

/// Whether Slurm's `task` began with this launcher's variables. They were then copied from where srun or sbatch was
/// called, or Slurm has set them itself for an MPI library.
inline bool came_with(const ProcessView& task, const LauncherVariables& launcher) {
  const auto is_unchanged = [&](const char* variable) { return !is_set(variable) || task.shares(variable); };
  return is_unchanged(launcher.rank) && is_unchanged(launcher.size) && is_unchanged(launcher.mark);
}

/// The launchers that have given this process a rank, in the order of `known_launchers`.
inline std::vector<LauncherVariables> launchers_in_effect() {
  const std::optional<ProcessView> task = slurm_task_process();
  std::vector<LauncherVariables> found;
  for (const LauncherVariables& launcher : known_launchers) {
    if (!is_set(launcher.rank) || (*launcher.needs != '\0' && !is_set(launcher.needs))) {
      continue;
    }
    if (launcher.launcher == Launcher::slurm ? is_slurm_task() : !(task && came_with(*task, launcher))) {
      found.push_back(launcher);
    }
  }
  return found;
}

/// False where the ancestors do not show it.
inline bool runs_inside(const LauncherVariables& inner, const LauncherVariables& outer) {
  return was_set_after(inner.mark, outer.mark);
}

/// `launchers` is not empty.
inline LauncherVariables innermost_of(const std::vector<LauncherVariables>& launchers) {
  LauncherVariables innermost = launchers.front();
  for (const LauncherVariables& launcher : std::span(launchers).subspan(1)) {
    if (runs_inside(launcher, innermost)) {
      innermost = launcher;
    }
  }
  return innermost;
}

/// This process's rank as the launcher has it, or 0 if that is no number.
inline int rank_shown_by(const LauncherVariables& launcher) {
  return number_in(launcher.rank).value_or(launcher.first_rank) - launcher.first_rank;
}

/// The fewest ranks that the launcher's job can have, by its variables.
inline int least_size_shown_by(const LauncherVariables& launcher) {
  return std::max(
      {rank_shown_by(launcher) + 1, number_in(launcher.size).value_or(1), number_in(launcher.local_size).value_or(1)});
}

}  // namespace rankmesh::detail
