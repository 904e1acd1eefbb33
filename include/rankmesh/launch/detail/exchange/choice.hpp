// Finds out whether the launcher that has started this rank offers an exchange, without speaking to it.
#pragma once

#include <unistd.h>

#include <rankmesh/launch/detail/environment/environment.hpp>
#include <rankmesh/launch/detail/exchange/pmi.hpp>

namespace rankmesh::detail {

inline bool may_use_pmi(const Launch& launch) {
  return launch.launcher != Launcher::open_mpi && number_in("PMI_RANK") == launch.rank &&
         number_in("PMI_SIZE") == launch.size && PmiClient::is_offered();
}

/// srun passes on the variables of a launcher around it.
inline bool may_use_pmix(const Launch& launch) {
  const std::string job = environment_variable("PMIX_NAMESPACE").value_or("");
  const bool is_own = launch.launcher == Launcher::slurm
                          ? job == concat("slurm.pmix.", environment_variable("SLURM_JOB_ID").value_or(""), ".",
                                          environment_variable("SLURM_STEP_ID").value_or(""))
                          : !job.empty() && launch.launcher != Launcher::mpich && launch.launcher != Launcher::mvapich;
  return pmix_exchange != nullptr && is_own && number_in("PMIX_RANK") == launch.rank;
}

/// Slurm tells where rank 0 is anyway, so its exchange is only wanted for a token. Its servers take only one client
/// from each task, so they are left to any MPI that the task may come to start.
inline bool is_wanted_under_slurm() {
  return !is_set("RANKMESH_TOKEN") && !is_set("MASTER_PORT") && !links_mpi() &&
         number_in("SLURM_TASK_PID") == ::getpid();
}

/// Null if there is none, or if the user has said where the ranks meet.
inline LauncherExchange* find_exchange(const Launch& launch) {
  if (launch.launcher <= Launcher::torchrun || is_set("MASTER_ADDR") ||
      (launch.launcher == Launcher::slurm && !is_wanted_under_slurm())) {
    return nullptr;
  }
  if (may_use_pmi(launch)) {
    return &PmiClient::instance();
  }
  return may_use_pmix(launch) ? pmix_exchange : nullptr;
}

}  // namespace rankmesh::detail
