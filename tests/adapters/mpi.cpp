// Runs the suites' jobs over MPI, and tests what only the MPI adapter does. Every rank of mpirun runs every case.
#include <doctest/doctest.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <thread>
#include <vector>

#include <rankmesh/mpi.hpp>
#include <rankmesh/testing/conformance.hpp>

#include "support/job.hpp"

namespace {

/// Unlike MPI_Barrier, leaves the cores to the ranks that have work.
void wait_for_all_ranks() {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done == 0;) {
    std::this_thread::sleep_for(1ms);
  }
}

template <class Worker>
void run_on_first(int ranks, const Worker& worker, const rm::MeshOptions& options) {
  static std::map<int, MPI_Comm> first_ranks;
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(rm::detail::mpi_world(), &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  expect(ranks <= size, "mpirun started enough ranks");
  if (!first_ranks.contains(ranks)) {
    MPI_Comm_split(MPI_COMM_WORLD, rank < ranks ? 0 : MPI_UNDEFINED, rank, &first_ranks[ranks]);
  }
  if (rank < ranks && rm::detail::environment_variable("RANKMESH_TEST_VARIANT") == "mixed") {
    const rm::TransportOptions sharing{{"shared_memory", rank % 3 == 1 ? "off" : "on"}};
    const auto deadline = rm::detail::deadline_after(1min);
    rm::run(rm::detail::MpiAccess::add_shared_memory(rm::MpiTransport(first_ranks[ranks]), sharing, deadline), worker,
            options);
  } else if (rank < ranks) {
    rm::run(rm::MpiTransport(first_ranks[ranks]), worker, options);
  }
  wait_for_all_ranks();
}

}  // namespace

void run_job(int ranks, const CoroutineWorker& worker, const rm::MeshOptions& options) {
  run_on_first(ranks, worker, options);
}

void run_plain_job(int ranks, const PlainWorker& worker, const rm::MeshOptions& options) {
  run_on_first(ranks, worker, options);
}

TEST_CASE("mpi_comm gives a group a real communicator, without the other ranks" * doctest::test_suite("adapter")) {
  run_job(4, [](Communicator& comm) -> Steps {
    const Communicator group = co_await comm.split(comm.rank() == 0 ? 0 : 1, -comm.rank());
    if (comm.rank() != 0) {
      MPI_Comm native = rm::mpi_comm(group);
      int rank = -1;
      MPI_Comm_rank(native, &rank);
      expect_equal(rank, 3 - comm.rank());
      expect(native == rm::mpi_comm(group), "a second call gives the same communicator");

      const std::vector<int> out{10 * rank, 10 * rank + 1, 10 * rank + 2};
      std::vector<int> in(3);
      MPI_Alltoall(out.data(), 1, MPI_INT, in.data(), 1, MPI_INT, native);
      const std::vector<int> expected{rank, 10 + rank, 20 + rank};
      expect_equal(in, expected);
    }
    co_await rm::barrier(comm);
  });
}

TEST_CASE("mpi_comm handles errors as the program's communicator does" * doctest::test_suite("adapter")) {
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Comm_dup(rm::detail::mpi_world(), &own);
  MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN);
  const PlainWorker worker = [](Communicator& comm) {
    const int value = 0;
    expect(MPI_Send(&value, 1, MPI_INT, comm.size(), 0, rm::mpi_comm(comm)) != MPI_SUCCESS, "the error is returned");
  };
  CHECK_NOTHROW(rm::run(rm::MpiTransport(own), worker));
  MPI_Comm_free(&own);
}

TEST_CASE("a farm's task can call MPI on its group" * doctest::test_suite("adapter")) {
  run_job(4, [](Communicator& comm) -> Steps {
    const rm::TaskManager farm{comm, {.cpus_per_task = 3}};
    const auto transpose = [](int task, Communicator& group) {
      const int first = task + 10 * group.rank();
      const std::vector<int> out{first, first + 1, first + 2};
      std::vector<int> in(3);
      MPI_Alltoall(out.data(), 1, MPI_INT, in.data(), 1, MPI_INT, rm::mpi_comm(group));
      return in;
    };
    const std::vector<int> tasks{100, 200, 300};
    const std::vector<std::vector<int>> expected{{100, 110, 120}, {200, 210, 220}, {300, 310, 320}};
    const auto results = co_await farm.map(transpose, tasks);
    expect_equal(results, expected);
  });
}

TEST_CASE("MpiTransport keeps the rules of its concepts" * doctest::test_suite("adapter")) {
  CHECK_NOTHROW(rm::check_transport(rm::MpiTransport()));
}

TEST_CASE("run takes MPI by name, and by itself only across hosts" * doctest::test_suite("adapter")) {
  const auto is_on_mpi = [](Communicator& comm) {
    expect_equal(comm.wait(rm::allreduce(comm, 1, rm::sum)), 4);
    return comm.transport().target<rm::MpiTransport>() != nullptr;
  };
  CHECK(rm::run(is_on_mpi, {.transport = "mpi"}));
  CHECK_FALSE(rm::run(is_on_mpi));
  // This is how each launcher says that not all ranks are here.
  ::setenv("OMPI_COMM_WORLD_LOCAL_SIZE", "2", 1);
  ::setenv("MPI_LOCALNRANKS", "2", 1);
  CHECK(rm::run(is_on_mpi));
  const PlainWorker uses_both = [](Communicator& comm) {
    expect(!comm.transport().window((comm.rank() + 1) % 4).empty(), "the ranks of a host share memory");
    int count = 1;
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, rm::mpi_comm(comm));
    expect_equal(count, 4);
  };
  CHECK_NOTHROW(rm::run(uses_both));
}

TEST_CASE("a program that calls progress_in_background gets the thread level for it" * doctest::test_suite("adapter")) {
  rm::detail::mpi_world();
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  CHECK(level == MPI_THREAD_SERIALIZED);
}

TEST_CASE("mpi_comm refuses a job that is not on MPI" * doctest::test_suite("adapter")) {
  const rm::Bootstrap alone{.exchange = [](const std::string& mine) { return std::vector{mine}; }};
  const PlainWorker worker = [](Communicator& comm) { rm::mpi_comm(comm); };
  CHECK_THROWS_WITH_AS(rm::run(rm::ShmTransport(alone), worker), doctest::Contains("does not run on MPI"), rm::Error);
}

TEST_CASE("MpiTransport refuses a null communicator" * doctest::test_suite("adapter")) {
  rm::detail::mpi_world();
  CHECK_THROWS_WITH_AS(rm::MpiTransport(MPI_Comm{MPI_COMM_NULL}), doctest::Contains("is null"), rm::Error);
}

TEST_CASE("the adapter adopts the program's MPI, and leaves it as it was" * doctest::test_suite("alone")) {
  CHECK_THROWS_WITH_AS(rm::MpiTransport(MPI_Comm{MPI_COMM_WORLD}), doctest::Contains("not initialized"), rm::Error);
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  // This would take the mesh's messages if they travelled on the program's communicator.
  int own_message = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&own_message, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);

  const auto worker = [](Communicator& comm) { return rm::allreduce(comm, comm.rank() + 1, rm::sum); };
  CHECK(rm::run(rm::MpiTransport(MPI_COMM_WORLD), worker) == 6);
  const PlainWorker needs_thread = [](Communicator& comm) {
    expect_error([&] { static_cast<void>(comm.progress_in_background()); }, Errc::invalid_argument,
                 "thread level is MPI_THREAD_SINGLE; ask MPI_Init_thread for MPI_THREAD_SERIALIZED");
    comm.wait(rm::barrier(comm));
  };
  CHECK_NOTHROW(rm::run(rm::MpiTransport(MPI_COMM_WORLD), needs_thread));

  const int value = 42;
  MPI_Send(&value, 1, MPI_INT, (rank + 1) % 3, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(own_message == value);
  CHECK(MPI_Finalize() == MPI_SUCCESS);
}

#if MPI_VERSION >= 4
TEST_CASE("a job runs on a communicator from a session" * doctest::test_suite("alone")) {
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group everyone = MPI_GROUP_NULL;
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &everyone);
  MPI_Comm_create_from_group(everyone, "rankmesh-test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &own);
  const auto worker = [](Communicator& comm) {
    rm::Request<int> counting = comm.start(rm::allreduce(comm, 1, rm::sum));
    for (const rm::BackgroundProgress guard = comm.progress_in_background(); !counting.done();) {
      std::this_thread::sleep_for(1ms);
    }
    int count = comm.wait(counting.wait());
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, rm::mpi_comm(comm));
    return count;
  };
  CHECK(rm::run(rm::MpiTransport(own), worker) == 9);
  MPI_Comm_free(&own);
  MPI_Group_free(&everyone);
  CHECK(MPI_Session_finalize(&session) == MPI_SUCCESS);
}
#endif

// The script `endings` runs this, and checks how the job ends.
TEST_CASE("rank 1 leaves early" * doctest::test_suite("alone")) {
  const std::string when = rm::detail::environment_variable("WHEN").value_or("");
  const int status = std::stoi(rm::detail::environment_variable("STATUS").value_or("0"));
  const auto reach = [&, rank = rm::JobConfig().rank()](std::string_view point) {
    if (rank == 1 && when == point) {
      std::this_thread::sleep_for(status < 0 ? 1h : 0h);
      std::exit(status);
    }
  };
  const PlainWorker worker = [](Communicator& comm) { comm.wait(rm::barrier(comm)); };
  reach("before");
  rm::run(rm::MpiTransport(), worker);
  reach("between");
  if (when == "between" && status < 0) {
    rm::run(worker, {.transport = "mpi", .mesh = {.startup_timeout = 300ms}});
  }
  rm::run(rm::MpiTransport(), worker);
  reach("after");
  if (when == "after") {
    std::this_thread::sleep_for(300ms);
    std::puts("the others finished their work");
  }
  rm::detail::MpiRollCall::patience = when == "awaited" ? 300ms : rm::detail::forever;
  reach("awaited");
  if (when == "awaited") {
    wait_for_all_ranks();
  }
}

// CTest checks what this prints.
TEST_CASE("an exception aborts the job with its cause" * doctest::test_suite("alone")) {
  const PlainWorker worker = [](Communicator& comm) {
    if (comm.rank() == 1) {
      throw std::runtime_error("the disk is full");
    }
    comm.wait(comm.recv<int>(comm.rank()));
  };
  CHECK_THROWS(rm::run(rm::MpiTransport(), worker));
  FAIL("the job went on");
}
