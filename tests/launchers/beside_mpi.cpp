// Linked beside probe.cpp, this makes it a program that also uses MPI. PROBE_MPI says when that is initialized.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

#include <rankmesh/launch/pmix.hpp>

namespace {

class MpiUser {
 public:
  MpiUser() {
    if (when_ == "before") {
      MPI_Init(nullptr, nullptr);
    }
  }

  MpiUser(const MpiUser&) = delete;

  ~MpiUser() {
    if (when_ == "after") {
      // The ranks of a host come at different times, which has made PMIx lose count of them.
      std::this_thread::sleep_for(std::chrono::milliseconds(50 * (::getpid() % 4)));
      MPI_Init(nullptr, nullptr);
    }
    int count = 1;
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    std::printf("MPI counts %d\n", count);
    std::fflush(stdout);
    MPI_Finalize();
  }

 private:
  const char* variable_ = std::getenv("PROBE_MPI");
  std::string_view when_ = variable_ != nullptr ? variable_ : "";
};

const MpiUser mpi_user;

}  // namespace
