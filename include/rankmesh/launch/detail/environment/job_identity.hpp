// Tells a job from the others on its host, in a way that all its ranks there agree on.
#pragma once

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <span>
#include <string>

#include <rankmesh/launch/detail/environment/launchers.hpp>
#include <rankmesh/launch/detail/environment/variables.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>

namespace rankmesh::detail {

inline std::string values_of(std::span<const char* const> variables) {
  std::string values;
  for (const char* variable : variables) {
    values += environment_variable(variable).value_or("") + "\n";
  }
  return values;
}

/// MPICH's ranks inherit the socket by which their proxy talks to mpirun, if mpirun has forked that proxy itself.
inline std::optional<std::string> name_of_control_socket() {
  struct stat status{};
  if (::fstat(number_in("HYDI_CONTROL_FD").value_or(-1), &status) != 0 || !S_ISSOCK(status.st_mode)) {
    return std::nullopt;
  }
  return concat("socket ", status.st_ino);
}

/// Since Linux 6.9, a process has an inode whose number is the same from every PID namespace.
inline std::optional<std::string> name_of_maker(int socket) {
  constexpr int peer_pidfd = 77;  // SO_PEERPIDFD, which older headers lack
  constexpr long pidfs_magic = 0x50494446;
  int number = -1;
  socklen_t size = sizeof(number);
  if (::getsockopt(socket, SOL_SOCKET, peer_pidfd, &number, &size) != 0) {
    return std::nullopt;
  }
  const Descriptor process(number);
  struct statfs system{};
  struct stat status{};
  if (::fstatfs(process.get(), &system) != 0 || system.f_type != pidfs_magic || ::fstat(process.get(), &status) != 0) {
    return std::nullopt;
  }
  return concat("process ", status.st_ino);
}

/// Names the process that started this host's ranks; empty if that is hidden by a PID namespace. A PMI launcher gives
/// each rank one end of a socket pair, which remembers who made it, even if a script stands between the two.
inline std::string name_of_launching_process() {
  const int socket = number_in("PMI_FD").value_or(-1);
  if (const std::optional<std::string> name = name_of_maker(socket)) {
    return *name;
  }
  ucred maker{};
  socklen_t size = sizeof(maker);
  const bool has_maker = ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &maker, &size) == 0 && maker.uid != uid_t(-1);
  const pid_t process = has_maker ? maker.pid : ::getppid();
  struct stat numbering{};
  ::stat("/proc/self/ns/pid", &numbering);
  return process > 0 ? concat(process, " in ", numbering.st_ino) : "";
}

/// Empty if nothing tells.
inline std::string identity_of_job(const LauncherVariables& launcher) {
  if (launcher.launcher == Launcher::slurm ||
      std::ranges::any_of(launcher.job, [](const char* name) { return is_set(name); })) {
    return values_of(launcher.job);
  }
  const std::optional<std::string> socket =
      launcher.launcher == Launcher::mpich ? name_of_control_socket() : std::nullopt;
  return socket ? *socket : name_of_launching_process();
}

}  // namespace rankmesh::detail
