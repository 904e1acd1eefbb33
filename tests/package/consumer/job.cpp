// A user's file that starts a job. A transport that registers itself here must be known to the compiled engine.
#include <rankmesh/rankmesh.hpp>

#if defined(RANKMESH_WITH_UCX)
#include <rankmesh/transport/ucx.hpp>
#endif

#include <vector>

asio::awaitable<int> sum_of_ranks(rankmesh::Communicator& comm);

std::vector<int> run_three_ranks() {
#if defined(RANKMESH_WITH_UCX)
  return rankmesh::run_on_local_network(3, sum_of_ranks, {.transport = "ucx"});
#else
  return rankmesh::run_on_local_network(3, sum_of_ranks);
#endif
}
