// Recognizes the launcher that started this process, from the variables that it set.
#pragma once

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include <rankmesh/launch/detail/environment/node_list.hpp>
#include <rankmesh/util/detail/settings.hpp>

namespace rankmesh::detail {

inline constexpr int unknown_size = 0;
inline constexpr int largest_job = 1 << 24;

enum class Launcher { none, by_hand, rankmesh, torchrun, open_mpi, mpich, slurm };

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
    case Launcher::open_mpi:
      return "mpirun (Open MPI)";
    case Launcher::mpich:
      return "mpirun (MPICH)";
    case Launcher::slurm:
      return "srun";
  }
  return "unknown";
}

enum class Spread { unknown, one_host, several_hosts };

/// What a launcher says about the job.
struct Launch {
  Launcher launcher = Launcher::none;
  int rank = 0;
  int size = 1;
  Spread spread = Spread::unknown;
  /// The same for the job's ranks on one host, and different for every other job there.
  std::string identity{};
  /// Where rank 0 runs, if the launcher tells.
  std::string first_host{};

  bool is_mpi() const noexcept { return launcher == Launcher::open_mpi || launcher == Launcher::mpich; }
};

inline int parse_integer(std::string_view name, std::string_view text, int least, int most) {
  const std::string_view digits = trim_blanks(text);
  int number = 0;
  const auto [rest, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || rest != digits.data() + digits.size() || number < least || number > most) {
    throw_bad_setting(name, text, concat("a whole number from ", least, " to ", most));
  }
  return number;
}

inline bool is_set(const char* variable) {
  return environment_variable(variable).has_value();
}

inline std::string required_variable(const char* variable, std::string_view reason) {
  const auto text = environment_variable(variable);
  if (!text) {
    throw Error(Errc::invalid_argument, concat(variable, " is not set; ", reason));
  }
  return *text;
}

inline std::string values_of(std::initializer_list<const char*> variables) {
  std::string values;
  for (const char* variable : variables) {
    values += environment_variable(variable).value_or("") + "\n";
  }
  return values;
}

inline int read_rank(const char* variable, int size, std::string_view size_name) {
  const std::string text = required_variable(variable, concat("it must come with ", size_name));
  const int rank = parse_integer(variable, text, 0, largest_job - 1);
  if (size != unknown_size && rank >= size) {
    throw_bad_setting(variable, text, concat("less than ", size_name, ", which is ", size));
  }
  return rank;
}

inline int read_size(const char* variable, std::string_view reason) {
  return parse_integer(variable, required_variable(variable, reason), 1, largest_job);
}

inline Spread read_spread(const char* local_size_variable, int size) {
  if (size == unknown_size || !is_set(local_size_variable)) {
    return Spread::unknown;
  }
  return read_size(local_size_variable, "") >= size ? Spread::one_host : Spread::several_hosts;
}

inline Launch read_rank_and_size(Launcher launcher, const char* rank_variable, const char* size_variable) {
  const int size = read_size(size_variable, concat("it must come with ", rank_variable));
  return {.launcher = launcher, .rank = read_rank(rank_variable, size, size_variable), .size = size};
}

/// Names the process that started this host's ranks. MPICH gives each rank one end of a socket pair, which remembers
/// who made it, even if a script stands between the two.
inline std::string launching_process() {
  pid_t process = ::getppid();
  if (const auto text = environment_variable("PMI_FD")) {
    ucred maker{};
    socklen_t size = sizeof(maker);
    const int socket = parse_integer("PMI_FD", *text, 0, std::numeric_limits<int>::max());
    if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &maker, &size) == 0 && maker.pid > 0) {
      process = maker.pid;
    }
  }
  struct stat numbering{};
  ::stat("/proc/self/ns/pid", &numbering);
  return concat(process, " in ", numbering.st_ino);
}

inline Launch read_open_mpi() {
  Launch launch = read_rank_and_size(Launcher::open_mpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE");
  launch.spread = read_spread("OMPI_COMM_WORLD_LOCAL_SIZE", launch.size);
  // Before version 5 the job's number has only 16 bits of its own, so the server's address is added.
  launch.identity = is_set("PMIX_NAMESPACE") || is_set("OMPI_MCA_orte_hnp_uri")
                        ? values_of({"PMIX_NAMESPACE", "PMIX_SERVER_URI2", "OMPI_MCA_orte_hnp_uri"})
                        : launching_process();
  return launch;
}

inline Launch read_mpich() {
  Launch launch = read_rank_and_size(Launcher::mpich, "PMI_RANK", "PMI_SIZE");
  launch.spread = read_spread("MPI_LOCALNRANKS", launch.size);
  launch.identity = launching_process();
  return launch;
}

inline Launch read_slurm() {
  Launch launch = read_rank_and_size(Launcher::slurm, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS");
  const NodeList nodes = parse_node_list(required_variable("SLURM_STEP_NODELIST", "srun sets it for every task"));
  launch.spread = nodes.has_more ? Spread::several_hosts : Spread::one_host;
  launch.first_host = nodes.first;
  launch.identity = values_of({"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID"});
  return launch;
}

/// RANK and WORLD_SIZE, unless the program gives them. Only rank 0 has to know the size.
inline Launch read_plain_variables(std::optional<int> rank, std::optional<int> size) {
  Launch launch{.launcher = Launcher::by_hand, .size = size.value_or(unknown_size)};
  if (!size && is_set("WORLD_SIZE")) {
    launch.size = read_size("WORLD_SIZE", "");
  }
  const std::string_view size_name = size ? "RunOptions::size" : "WORLD_SIZE";
  launch.rank = rank ? *rank : read_rank("RANK", launch.size, size_name);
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
  launch.spread = read_spread("LOCAL_WORLD_SIZE", launch.size);
  if (is_set("TORCHELASTIC_RUN_ID") || is_set("TORCHELASTIC_USE_AGENT_STORE")) {
    launch.launcher = Launcher::torchrun;
    launch.identity = values_of({"MASTER_PORT", "TORCHELASTIC_RUN_ID"});
  } else if (const auto job = environment_variable("RANKMESH_JOB")) {
    launch.launcher = Launcher::rankmesh;
    launch.identity = *job;
  }
  return launch;
}

/// A batch script and the shell of salloc have SLURM_PROCID too, but are no step that srun has numbered.
inline bool is_slurm_step() {
  const std::string step = environment_variable("SLURM_STEP_ID").value_or("0");
  const bool is_reserved = step.starts_with('-') || (step.size() == 10 && step >= "4294967280");
  return is_set("SLURM_PROCID") && (is_set("SLURM_STEP_NUM_TASKS") || is_set("SLURM_STEP_NODELIST")) && !is_reserved;
}

/// Launchers nest, and the innermost counts: torchrun or mpirun may run under srun.
inline Launch detect_launch() {
  if (is_set("RANK")) {
    return read_plain_variables(std::nullopt, std::nullopt);
  }
  if (is_set("OMPI_COMM_WORLD_RANK")) {
    return read_open_mpi();
  }
  // srun --mpi=pmi2 sets PMI_RANK too, but not MPI_LOCALNRANKS.
  if (is_set("PMI_RANK") && (is_set("MPI_LOCALNRANKS") || !is_slurm_step())) {
    return read_mpich();
  }
  if (is_slurm_step()) {
    return read_slurm();
  }
  if (is_set("WORLD_SIZE") && read_size("WORLD_SIZE", "") > 1) {
    throw Error(Errc::invalid_argument, "RANK is not set; it must come with WORLD_SIZE");
  }
  return {};
}

}  // namespace rankmesh::detail
