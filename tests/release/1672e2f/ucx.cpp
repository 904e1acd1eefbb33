// A job over UCX, within this host.
#include <rankmesh/rankmesh.hpp>
#include <rankmesh/transport/ucx.hpp>

#include "checks.hpp"

namespace rm = rankmesh;

namespace {

asio::awaitable<int> swap_long_messages(rm::Communicator& comm) {
  const int peer = 1 - comm.rank();
  std::vector<int> numbers(100'000, comm.rank());
  co_await comm.sendrecv_into(peer, numbers, peer, numbers);
  require(numbers == std::vector(numbers.size(), peer));
  co_return co_await rm::allreduce(comm, 1, rm::sum);
}

CASE(ucx_takes_its_variables_as_options) {
  const rm::LocalOptions options{
      .transport = "ucx",
      .rank_options = {{{"NET_DEVICES", "lo"}, {"TLS", "tcp"}}, {{"UCX_NET_DEVICES", "lo"}, {"UCX_TLS", "tcp"}}}};
  require(rm::run_on_local_network(2, swap_long_messages, options) == std::vector{2, 2});
}

CASE(ucx_is_chosen_by_its_name_or_its_type) {
  const Variable devices("UCX_NET_DEVICES", "lo");
  const Variable paths("UCX_TLS", "sm");
  const auto factory = [](rm::Bootstrap& bootstrap) { return rm::UcxTransport(bootstrap); };
  require(rm::run_on_local_network(2, swap_long_messages, {.transport = factory}) == std::vector{2, 2});
  const Variable transport("RANKMESH_TRANSPORT", "ucx");
  require(rm::run_on_local_network(2, swap_long_messages) == std::vector{2, 2});
}

}  // namespace
