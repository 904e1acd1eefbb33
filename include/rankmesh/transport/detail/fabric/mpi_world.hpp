// Initializes and finalizes MPI, so that no rank waits for one that has left.
#pragma once

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <thread>

#include <rankmesh/transport/detail/fabric/mpi_library.hpp>
#include <rankmesh/transport/detail/thread_need.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/posix/threads.hpp>
#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail {

inline std::atomic<int> open_mpi_fabrics = 0;

/// MPI_Finalize waits for every rank, and so does the start of a job on MPI_COMM_WORLD, but neither notices ranks that
/// are in the other. So from the first such job on, both begin with the same collective, in which each rank says which
/// it is in.
class MpiRollCall {
 public:
  static void before_job(Clock::time_point deadline) {
    if (comm == MPI_COMM_NULL) {
      open(deadline);
      return;
    }
    const Answers mine{.first_staying = own_rank()};
    Answers all;
    MPI_Request request = start(mine, all);
    await_start_up_step(comm, request, deadline);
    if (all.first_leaving != nobody) {
      await_abort();
    }
  }

  /// The status that this process is about to exit with.
  static inline int exit_status = 0;
  /// How long a rank that exits with a failure waits for the others, which may be waiting for it in the program's
  /// calls.
  static inline Clock::duration patience = forever;

 private:
  static constexpr int nobody = 1 << 30;

  /// The lowest rank of each kind.
  struct Answers {
    int first_staying = nobody;
    int first_leaving = nobody;
    int first_failing = nobody;
  };

  /// MPI_Finalize first deletes the attributes of MPI_COMM_SELF, whoever calls it.
  static void open(Clock::time_point deadline) {
    comm = duplicate_mpi_comm(MPI_COMM_WORLD, deadline);
    int key = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, &before_finalize, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
    MPI_Comm_free_keyval(&key);
  }

  static int before_finalize(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
    const int rank = own_rank();
    const bool failing = exit_status != 0;
    const Answers mine{.first_leaving = rank, .first_failing = failing ? rank : nobody};
    Answers all;
    MPI_Request request = start(mine, all);
    if (!await_mpi_request(request, deadline_after(failing ? patience : forever))) {
      abort_mpi_job(MPI_COMM_WORLD, exit_status,
                    concat("rank ", rank, " exited with status ", exit_status, ", and the others still run"));
    }
    if (all.first_staying == nobody) {
      return MPI_Comm_free(&comm);
    }
    if (rank != (all.first_failing != nobody ? all.first_failing : all.first_leaving)) {
      await_abort();
    }
    abort_mpi_job(MPI_COMM_WORLD, failing ? exit_status : EXIT_FAILURE,
                  concat("rank ", rank, failing ? concat(" exited with status ", exit_status) : " has finished",
                         " without joining the job that rank ", all.first_staying, " starts"));
  }

  static MPI_Request start(const Answers& mine, Answers& all) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(&mine, &all, sizeof(Answers) / sizeof(int), MPI_INT, MPI_MIN, comm, &request);
    return request;
  }

  /// One rank aborts, so that the job ends with its status. It may need this rank's progress to finish the collective.
  [[noreturn]] static void await_abort() {
    std::fflush(nullptr);
    MPI_Request never = MPI_REQUEST_NULL;
    MPI_Irecv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, comm, &never);
    await_mpi_request(never, deadline_after(std::chrono::minutes(1)));
    abort_mpi_job(MPI_COMM_WORLD, EXIT_FAILURE, "a rank has finished without joining the job that others start");
  }

  static int own_rank() {
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    return rank;
  }

  static inline MPI_Comm comm = MPI_COMM_NULL;
};

/// MPI_Init waits for every rank and cannot be interrupted, so another thread keeps the time.
inline void initialize_mpi(Clock::time_point deadline) {
  std::promise<void> initialized;
  const std::jthread timer([deadline, done = initialized.get_future()] {
    if (done.wait_until(deadline) == std::future_status::timeout) {
      print_last_words("start-up timed out; not every rank has called MPI_Init");
      ::_exit(EXIT_FAILURE);
    }
  });
  LibraryThreads::adopt_from([] {
    int level = MPI_THREAD_SINGLE;
    return program_needs_second_thread ? MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level)
                                       : MPI_Init(nullptr, nullptr);
  });
  initialized.set_value();
}

inline void finalize_mpi(int status, void* /*argument*/) {
  constexpr int status_mask = 0xff;
  // A rank that exits in mid-job must not wait here for ranks that wait for it. The launcher will end them.
  if (open_mpi_fabrics == 0 && !mpi_is_finalized()) {
    std::fflush(nullptr);
    MpiRollCall::exit_status = status & status_mask;
    MPI_Finalize();
  }
}

/// Initializes MPI unless the program has. It is then finalized at exit, so that a program can run several jobs.
inline MPI_Comm mpi_world(Clock::duration startup_timeout = mpi_startup_timeout()) {
  if (!mpi_is_initialized()) {
    initialize_mpi(deadline_after(startup_timeout));
    MpiRollCall::patience = startup_timeout;
#if defined(__GLIBC__)
    ::on_exit(&finalize_mpi, nullptr);
#else
    std::atexit([] { finalize_mpi(EXIT_SUCCESS, nullptr); });
#endif
  }
  return MPI_COMM_WORLD;
}

}  // namespace rankmesh::detail
