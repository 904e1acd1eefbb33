// The worker of examples/hello.cpp in a file of its own, for measuring compile time.
#include <string>

#include <rankmesh/communicator.hpp>

asio::awaitable<std::string> greet_neighbour(rankmesh::Communicator& comm) {
  const int right = (comm.rank() + 1) % comm.size();
  const int left = (comm.rank() + comm.size() - 1) % comm.size();
  const int neighbour = co_await comm.sendrecv<int>(right, comm.rank(), left);
  const int total = co_await rankmesh::allreduce(comm, comm.rank(), rankmesh::sum);
  co_return "heard from " + std::to_string(neighbour) + ", sum " + std::to_string(total);
}
