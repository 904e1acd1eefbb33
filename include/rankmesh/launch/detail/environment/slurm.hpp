// Finds where Slurm's variables mislead: batch scripts and interactive shells have those of a task too.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/launch/detail/environment/processes.hpp>
#include <rankmesh/launch/detail/environment/variables.hpp>

namespace rankmesh::detail {

/// The process that Slurm started, of which this one is a descendant or the same. Nothing if it cannot be seen.
inline std::optional<ProcessView> slurm_task_process() {
  const std::optional<int> number = number_in("SLURM_TASK_PID");
  if (!number) {
    return std::nullopt;
  }
  const ProcessView task(concat(*number));
  // An mpirun copies the variable to other hosts, where one of its own ranks may have that number.
  const std::vector<std::string> starter = task.parent().arguments();
  const bool is_slurms = starter.empty() || starter.front().starts_with("slurmstepd");
  return is_slurms && task.shares("SLURM_TASK_PID") ? std::optional(task) : std::nullopt;
}

/// The shell of salloc, for one, runs in a step whose number is reserved.
inline bool has_numbered_step() {
  constexpr std::string_view lowest_reserved = "4294967280";
  const std::string step = environment_variable("SLURM_STEP_ID").value_or("0");
  const bool is_reserved = step.starts_with('-') || (step.size() == lowest_reserved.size() && step >= lowest_reserved);
  return (is_set("SLURM_STEP_NUM_TASKS") || is_set("SLURM_STEP_NODELIST")) && !is_reserved;
}

/// A script that was submitted from inside a step inherits that step's variables.
inline bool is_in_batch_script() {
  // SLURM_GTIDS lists this node's tasks, and is set anew for the script.
  if (environment_variable("SLURM_GTIDS") != "0") {
    return false;
  }
  // A real step on one node would list all its tasks, unless it is heterogeneous.
  if (number_in("SLURM_STEP_NUM_NODES") == 1 && number_in("SLURM_STEP_NUM_TASKS") > 1 && !is_set("SLURM_HET_SIZE")) {
    return true;
  }
  const std::optional<ProcessView> task = slurm_task_process();
  const auto has_argument = [](const ProcessView& process, std::string_view ending) {
    return std::ranges::any_of(process.arguments(), [&](const std::string& word) { return word.ends_with(ending); });
  };
  // The script may have replaced itself with exec, and its parent, "slurmstepd: [7.batch]", may be hidden.
  return task && (has_argument(*task, "/slurm_script") || has_argument(task->parent(), ".batch]"));
}

/// A shell that has neither a script nor a command takes its commands from its input.
inline bool is_interactive_shell(const ProcessView& process) {
  constexpr std::array<std::string_view, 8> shells{"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish"};
  const std::vector<std::string> words = process.arguments();
  if (words.empty()) {
    return false;
  }
  const std::string_view program = std::string_view(words.front()).substr(words.front().find_last_of("/-") + 1);
  const auto is_option = [](const std::string& word) { return word.starts_with('-'); };
  return std::ranges::find(shells, program) != shells.end() && std::all_of(words.begin() + 1, words.end(), is_option) &&
         process.reads_a_pseudo_terminal();
}

/// `srun --pty bash` gives only task 0 a terminal, so the other tasks' shells have ended. SLURM_PTY_PORT alone proves
/// nothing: `srun --pty ./app` runs every rank, and so does an srun that is typed into such a shell.
inline bool is_typed_into_a_shell() {
  return is_set("SLURM_PTY_PORT") && std::ranges::any_of(ancestors_with("SLURM_TASK_PID"), is_interactive_shell);
}

/// Whether this node shows that task 0 is not on `first_node`. The list of nodes is sorted by name, which the tasks of
/// a heterogeneous job or of an arbitrary distribution need not be.
inline bool is_task_0_elsewhere(std::string_view first_node) {
  const auto node = environment_variable("SLURMD_NODENAME");
  const auto tasks = environment_variable("SLURM_GTIDS");
  return node && tasks && (*node == first_node) != (*tasks == "0" || tasks->starts_with("0,"));
}

/// Whether the other tasks of a step run this program too.
inline bool is_slurm_task() {
  return has_numbered_step() && !is_in_batch_script() && !is_typed_into_a_shell();
}

}  // namespace rankmesh::detail
