// Includes MPI, and wraps the calls that start and end a job: none of them spins, or waits without a deadline.
#pragma once

// The C++ bindings were removed from the standard, and would need a library of their own.
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX
#endif
#ifndef MPICH_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#endif
#include <mpi.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/settings.hpp>
#include <rankmesh/util/detail/text.hpp>
#include <rankmesh/util/error.hpp>

namespace rankmesh::detail {

inline bool mpi_is_finalized() noexcept {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

inline bool mpi_is_initialized() noexcept {
  int initialized = 0;
  MPI_Initialized(&initialized);
  return initialized != 0;
}

inline void check_mpi_thread_level() {
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  if (level < MPI_THREAD_SERIALIZED) {
    throw Error(Errc::invalid_argument, concat("progress_in_background: MPI's thread level is ",
                                               level == MPI_THREAD_SINGLE ? "MPI_THREAD_SINGLE" : "MPI_THREAD_FUNNELED",
                                               "; ask MPI_Init_thread for MPI_THREAD_SERIALIZED or more"));
  }
}

/// Says whether MPI_Finalize has ended the handles that were made along with this. One that is made later is a
/// session's.
class MpiLifetime {
 public:
  bool is_over() const noexcept { return !made_after_finalize_ && mpi_is_finalized(); }

 private:
  bool made_after_finalize_ = mpi_is_finalized();
};

/// For a transport that the program makes itself, before it gives any options.
inline Clock::duration mpi_startup_timeout() {
  constexpr const char* variable = "RANKMESH_STARTUP_TIMEOUT";
  return parse_time_limit(variable, environment_variable(variable).value_or("5min"));
}

/// Not through the log, which may be off: this is all that the user will see.
inline void print_last_words(const std::string& text) noexcept {
  std::fflush(nullptr);
  std::fprintf(stderr, "rankmesh: %s\n", text.c_str());
  // MPICH's launcher drops output that it has not read by the time of the abort.
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
}

/// A session has no world. Given any other communicator, MPICH has its members call exit() in the middle of its own
/// calls, where their exit handlers crash.
[[noreturn]] inline void abort_mpi_job(MPI_Comm comm, int status, const std::string& text) noexcept {
  print_last_words(text);
  MPI_Abort(mpi_is_initialized() && !mpi_is_finalized() ? MPI_COMM_WORLD : comm, status);
  std::abort();
}

/// False if `deadline` passes first. Some MPIs spin in blocking calls, which takes long when ranks outnumber cores.
inline bool await_mpi_request(MPI_Request& request, Clock::time_point deadline) {
  const Clock::time_point sleep_from = deadline_after(std::chrono::milliseconds(20));
  int done = 0;
  MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  while (done == 0 && Clock::now() < deadline) {
    if (Clock::now() < sleep_from) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  }
  return done != 0;
}

/// MPI cannot take a collective back, so a rank that gives up on one has to end the job.
inline void await_start_up_step(MPI_Comm comm, MPI_Request& request, Clock::time_point deadline) {
  if (!await_mpi_request(request, deadline)) {
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    abort_mpi_job(comm, EXIT_FAILURE,
                  concat("start-up timed out on rank ", rank, "; not every rank has joined the job"));
  }
}

/// The duplicate's errors end the job.
inline MPI_Comm duplicate_mpi_comm(MPI_Comm comm, Clock::time_point deadline) {
  MPI_Comm duplicate = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  if (MPI_Comm_idup(comm, &duplicate, &request) != MPI_SUCCESS) {
    throw Error(Errc::invalid_argument, "MpiTransport: MPI cannot duplicate the communicator");
  }
  await_start_up_step(comm, request, deadline);
  MPI_Comm_set_errhandler(duplicate, MPI_ERRORS_ARE_FATAL);
  return duplicate;
}

}  // namespace rankmesh::detail
