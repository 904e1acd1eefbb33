// The launchers that rankmesh knows, and the variables in which each describes its job.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace rankmesh::detail {

/// Those from `by_hand` to `torchrun` set RANK and WORLD_SIZE, and the later ones are in `known_launchers`.
enum class Launcher {
  none,
  by_hand,
  rankmesh,
  torchrun,
  open_mpi,
  mpich,
  mvapich,
  flux,
  slurm,
  jsrun,
  pals,
  alps,
  pmi,
  pmix,
  blaunch,
};

/// The names of one launcher's variables. An empty name stands for one that it does not have.
struct LauncherVariables {
  Launcher launcher = Launcher::none;
  std::string_view name{};
  const char* rank = "";
  int first_rank = 0;
  /// Tells this launcher from others that set the same `rank`.
  const char* needs = "";
  const char* size = "";
  /// The number of ranks on this host.
  const char* local_size = "";
  /// The number of hosts.
  const char* hosts = "";
  /// Set anew by each launch, and not copied by wrapper scripts, so it shows where among the ancestors a launch began.
  const char* mark = "";
  /// Together they tell the job from every other on the host.
  std::array<const char*, 3> job{"", "", ""};
};

/// Where nothing shows which of two launchers is inside the other, the earlier row counts. An mpirun starts its helpers
/// through the scheduler, and most launchers also set the variables of PMI or PMIx.
inline constexpr std::array<LauncherVariables, 13> known_launchers{{
    {.launcher = Launcher::open_mpi,
     .name = "mpirun (Open MPI)",
     .rank = "OMPI_COMM_WORLD_RANK",
     .size = "OMPI_COMM_WORLD_SIZE",
     .local_size = "OMPI_COMM_WORLD_LOCAL_SIZE",
     .mark = "PMIX_NAMESPACE",
     // Before version 5 the job's number has only 16 bits of its own, so the server's address is added.
     .job = {"PMIX_NAMESPACE", "PMIX_SERVER_URI2", "OMPI_MCA_orte_hnp_uri"}},
    {.launcher = Launcher::mpich,
     .name = "mpirun (MPICH)",
     .rank = "PMI_RANK",
     .needs = "MPI_LOCALNRANKS",
     .size = "PMI_SIZE",
     .local_size = "MPI_LOCALNRANKS",
     .mark = "PMI_FD"},
    {.launcher = Launcher::mvapich,
     .name = "mpirun_rsh (MVAPICH)",
     .rank = "MV2_COMM_WORLD_RANK",
     .size = "MV2_COMM_WORLD_SIZE",
     .local_size = "MV2_COMM_WORLD_LOCAL_SIZE",
     .mark = "PMI_PORT",
     .job = {"PMI_PORT", "", ""}},
    {.launcher = Launcher::mvapich,
     .name = "mpirun_rsh (MVAPICH)",
     .rank = "MVP_COMM_WORLD_RANK",
     .size = "MVP_COMM_WORLD_SIZE",
     .local_size = "MVP_COMM_WORLD_LOCAL_SIZE",
     .mark = "PMI_PORT",
     .job = {"PMI_PORT", "", ""}},
    // With -pmi-port.
    {.launcher = Launcher::mpich,
     .name = "mpirun (MPICH)",
     .rank = "PMI_ID",
     .needs = "PMI_PORT",
     .local_size = "MPI_LOCALNRANKS",
     .mark = "PMI_PORT",
     .job = {"PMI_PORT", "", ""}},
    {.launcher = Launcher::flux,
     .name = "flux run",
     .rank = "FLUX_TASK_RANK",
     .size = "FLUX_JOB_SIZE",
     .hosts = "FLUX_JOB_NNODES",
     .mark = "FLUX_JOB_ID",
     .job = {"FLUX_JOB_ID", "FLUX_URI", ""}},
    {.launcher = Launcher::slurm,
     .name = "srun",
     .rank = "SLURM_PROCID",
     .size = "SLURM_STEP_NUM_TASKS",
     .mark = "SLURM_TASK_PID",
     .job = {"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID"}},
    {.launcher = Launcher::jsrun,
     .name = "jsrun",
     .rank = "JSM_NAMESPACE_RANK",
     .size = "JSM_NAMESPACE_SIZE",
     .local_size = "JSM_NAMESPACE_LOCAL_SIZE",
     .mark = "PMIX_NAMESPACE",
     .job = {"PMIX_NAMESPACE", "PMIX_SERVER_URI2", ""}},
    {.launcher = Launcher::pals,
     .name = "mpiexec (Cray PALS)",
     .rank = "PALS_RANKID",
     .size = "PMI_SIZE",
     .local_size = "PALS_LOCAL_SIZE",
     .mark = "PALS_APID",
     .job = {"PALS_APID", "", ""}},
    {.launcher = Launcher::pmi, .name = "a PMI launcher", .rank = "PMI_RANK", .size = "PMI_SIZE", .mark = "PMI_FD"},
    {.launcher = Launcher::alps, .name = "aprun", .rank = "ALPS_APP_PE", .mark = "ALPS_APP_ID"},
    {.launcher = Launcher::pmix, .name = "a PMIx launcher", .rank = "PMIX_RANK", .mark = "PMIX_NAMESPACE"},
    {.launcher = Launcher::blaunch,
     .name = "blaunch",
     .rank = "LSF_PM_TASKID",
     .first_rank = 1,
     .mark = "LSF_PM_TASKID"},
}};

inline std::string_view name_of(Launcher launcher) noexcept {
  switch (launcher) {
    case Launcher::none:
      return "none";
    case Launcher::by_hand:
      return "by hand";
    case Launcher::rankmesh:
      return "rankmesh run";
    case Launcher::torchrun:
      return "torchrun";
    default:
      return std::ranges::find(known_launchers, launcher, &LauncherVariables::launcher)->name;
  }
}

/// Whether it comes with an MPI library.
inline bool is_mpirun(Launcher launcher) noexcept {
  return launcher == Launcher::open_mpi || launcher == Launcher::mpich || launcher == Launcher::mvapich;
}

}  // namespace rankmesh::detail
