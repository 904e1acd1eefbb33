// Reads this process's place in its job from the variables that its launcher has set.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/launch/detail/environment/job_identity.hpp>
#include <rankmesh/launch/detail/environment/launchers.hpp>
#include <rankmesh/launch/detail/environment/nesting.hpp>
#include <rankmesh/launch/detail/environment/node_list.hpp>
#include <rankmesh/launch/detail/environment/variables.hpp>
#include <rankmesh/util/detail/settings.hpp>

namespace rankmesh::detail {

enum class Spread { unknown, one_host, several_hosts };

/// What a launcher says about the job.
struct Launch {
  Launcher launcher = Launcher::none;
  int rank = 0;
  int size = 1;
  Spread spread = Spread::unknown;
  /// The same for the job's ranks on one host, and different for every other job there. Empty if nothing tells.
  std::string identity{};
  /// Where rank 0 runs, if the launcher tells.
  std::string first_host{};
  /// What to set, if the launcher has given a rank and no size. The size is then 1 if the job may be that small.
  std::string missing_size{};
  /// A warning, if the variables suggest that the user meant another job than this.
  std::string doubt{};
};

inline Spread spread_of(int local_size, int size) noexcept {
  if (size == unknown_size || local_size == unknown_size) {
    return Spread::unknown;
  }
  return local_size >= size ? Spread::one_host : Spread::several_hosts;
}

inline void read_hosts(const LauncherVariables& launcher, Launch& launch) {
  if (launcher.launcher == Launcher::slurm) {
    const NodeList nodes = parse_node_list(required_variable("SLURM_STEP_NODELIST", "srun sets it for every task"));
    launch.spread = nodes.has_more ? Spread::several_hosts : Spread::one_host;
    launch.first_host = nodes.first;
  } else if (is_set(launcher.hosts)) {
    launch.spread = read_size(launcher.hosts) == 1 ? Spread::one_host : Spread::several_hosts;
  } else {
    launch.spread = spread_of(read_size(launcher.local_size), launch.size);
  }
}

/// WORLD_SIZE stands in where the launcher gives no size.
inline Launch read_launcher(const LauncherVariables& launcher) {
  const char* size_variable = is_set(launcher.size) ? launcher.size : "WORLD_SIZE";
  Launch launch{.launcher = launcher.launcher, .size = read_size(size_variable), .identity = identity_of_job(launcher)};
  launch.rank = read_rank(launcher.rank, launcher.first_rank, launch.size, size_variable);
  read_hosts(launcher, launch);
  const int least_size = least_size_shown_by(launcher);
  if (launch.size == unknown_size) {
    launch.missing_size = concat(launcher.name, " has set ", launcher.rank, " but ",
                                 *launcher.size == '\0' ? "gives no size" : concat("not ", launcher.size),
                                 "; set WORLD_SIZE to the number of ranks, or use the MPI transport");
    if (least_size == 1) {
      launch.size = 1;
      launch.doubt = "this process runs as a job of one rank: " + launch.missing_size;
    }
  } else if (launch.size < least_size && !is_set(launcher.size)) {
    throw_bad_setting(size_variable, concat(launch.size), concat("at least ", launcher.local_size, ", ", least_size));
  }
  return launch;
}

/// RANK and WORLD_SIZE, unless the program gives them. Only rank 0 has to know the size.
inline Launch read_plain_variables(std::optional<int> rank, std::optional<int> size) {
  Launch launch{.launcher = Launcher::by_hand, .size = size ? *size : read_size("WORLD_SIZE")};
  const std::string_view size_name = size ? "RunOptions::size" : "WORLD_SIZE";
  launch.rank = rank ? *rank : read_rank("RANK", 0, launch.size, size_name);
  if (launch.size == unknown_size && launch.rank == 0) {
    throw Error(Errc::invalid_argument, "WORLD_SIZE is not set; rank 0 must know how many ranks to wait for");
  }
  if (launch.size != unknown_size && launch.rank >= launch.size) {
    throw_bad_setting("RunOptions::rank", concat(launch.rank),
                      concat("less than ", size_name, ", which is ", launch.size));
  }
  if (rank || size) {
    return launch;
  }
  if (launch.size != unknown_size) {
    launch.spread = spread_of(read_size("LOCAL_WORLD_SIZE"), launch.size);
  }
  if (is_set("TORCHELASTIC_RUN_ID") || is_set("TORCHELASTIC_USE_AGENT_STORE")) {
    launch.launcher = Launcher::torchrun;
    launch.identity = values_of(std::array{"MASTER_PORT", "TORCHELASTIC_RUN_ID"});
  } else if (const auto job = environment_variable("RANKMESH_JOB")) {
    launch.launcher = Launcher::rankmesh;
    launch.identity = *job;
  }
  return launch;
}

inline std::string describe_claim(const LauncherVariables& launcher) {
  return concat(launcher.name, " has made this process rank ", rank_shown_by(launcher), " of ",
                is_set(launcher.size) ? "" : "at least ", least_size_shown_by(launcher));
}

/// A launcher may start each host's torchrun, so one that merely has fewer ranks is no cause for doubt.
inline std::string doubt_about_rank(const Launch& plain, const LauncherVariables& launcher) {
  const int size = least_size_shown_by(launcher);
  const bool has_more_ranks = plain.size != unknown_size && size > plain.size;
  const bool is_same_job = plain.launcher == Launcher::by_hand && size == plain.size;
  const bool has_another_rank =
      size > 1 && rank_shown_by(launcher) != plain.rank && (is_same_job || was_set_after(launcher.mark, "RANK"));
  if (!has_more_ranks && !has_another_rank) {
    return {};
  }
  return concat(describe_claim(launcher), ", but RANK wins and makes it rank ", plain.rank,
                plain.size == unknown_size ? "" : concat(" of ", plain.size),
                "; unset RANK and WORLD_SIZE if they were left by another job");
}

inline std::string doubt_about_running_alone(const LauncherVariables& chosen,
                                             const std::vector<LauncherVariables>& launchers) {
  for (const LauncherVariables& other : launchers) {
    if (least_size_shown_by(other) > 1 && !runs_inside(chosen, other)) {
      return concat(describe_claim(other), ", but ", chosen.name, " wins and makes it a job of one rank; unset ",
                    chosen.rank, " if it was left by another job");
    }
  }
  return {};
}

/// RANK wins, and otherwise the innermost launcher counts.
inline Launch detect_launch() {
  const std::vector<LauncherVariables> launchers = launchers_in_effect();
  if (is_set("RANK")) {
    Launch launch = read_plain_variables(std::nullopt, std::nullopt);
    if (!launchers.empty()) {
      launch.doubt = doubt_about_rank(launch, innermost_of(launchers));
    }
    return launch;
  }
  if (launchers.empty()) {
    if (read_size("WORLD_SIZE") > 1) {
      throw Error(Errc::invalid_argument, "RANK is not set; it must come with WORLD_SIZE");
    }
    return {};
  }
  const LauncherVariables innermost = innermost_of(launchers);
  Launch launch = read_launcher(innermost);
  if (launch.size == 1 && launch.doubt.empty()) {
    launch.doubt = doubt_about_running_alone(innermost, launchers);
  }
  return launch;
}

}  // namespace rankmesh::detail
