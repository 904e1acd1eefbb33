// A user's file that communicates, and starts no job.
#include <rankmesh/rankmesh.hpp>

asio::awaitable<int> sum_of_ranks(rankmesh::Communicator& comm) {
  co_return co_await rankmesh::allreduce(comm, comm.rank() + 1, rankmesh::sum);
}
