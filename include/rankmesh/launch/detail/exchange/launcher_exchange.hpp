// A launcher's own way for rank 0 to tell the other ranks something, before they know where it is.
#pragma once

#include <string>
#include <string_view>

#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail {

/// Null unless the program links an MPI library.
[[gnu::weakref("PMPI_Initialized")]] static int linked_mpi_initialized(int* answer);

inline bool links_mpi() noexcept {
  return &linked_mpi_initialized != nullptr;
}

inline bool linked_mpi_has_begun() noexcept {
  int answer = 0;
  return links_mpi() && linked_mpi_initialized(&answer) == 0 && answer != 0;
}

class LauncherExchange {
 public:
  virtual std::string_view name() const noexcept = 0;

  /// For a launcher whose variables do not give the size of the job.
  virtual int job_size() = 0;

  /// Every rank calls it once. It gives rank 0's `bytes`.
  virtual std::string broadcast(int rank, const std::string& bytes, Clock::time_point deadline) = 0;

 protected:
  ~LauncherExchange() = default;

  [[noreturn]] void throw_timeout() const {
    throw Error(Errc::timeout, concat("start-up timed out; not every rank has come to the launcher's ", name(),
                                      " server, which does not say who is missing"));
  }
};

/// Set before main() starts, if the program includes <rankmesh/launch/pmix.hpp>.
inline constinit LauncherExchange* pmix_exchange = nullptr;

}  // namespace rankmesh::detail
