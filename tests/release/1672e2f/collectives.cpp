// Every collective and operator, with short and long values, and split.
#include <array>
#include <cmath>
#include <limits>
#include <span>

#include <rankmesh/rankmesh.hpp>

#include "checks.hpp"

namespace rm = rankmesh;

namespace {

using Ints = std::vector<int>;

template <class Worker>
void on_three_ranks(const Worker& worker) {
  rm::run_on_local_network(3, worker, {.transport = "shm"});
  rm::run_on_local_network(3, worker, {.transport = "tcp"});
}

CASE(collectives_move_values) {
  on_three_ranks([](rm::Communicator& comm) {
    const int rank = comm.rank();
    comm.wait(rm::barrier(comm));
    Ints resized(static_cast<std::size_t>(rank), rank);
    comm.wait(rm::broadcast(comm, resized, 2));
    require(resized == Ints{2, 2});
    std::array fixed{rank, rank};
    comm.wait(rm::broadcast(comm, std::span(fixed), 1));
    require(fixed == std::array{1, 1});

    const std::optional<Ints> gathered = comm.wait(rm::gather(comm, rank, 1));
    require(rank == 1 ? gathered == Ints{0, 1, 2} : !gathered);
    require(comm.wait(rm::allgather(comm, rank)) == Ints{0, 1, 2});
    require(comm.wait(rm::scatter(comm, rank == 2 ? Ints{5, 6, 7} : Ints{}, 2)) == 5 + rank);
    require(comm.wait(rm::alltoall(comm, Ints{rank, 10 + rank, 20 + rank})) ==
            Ints{10 * rank, 10 * rank + 1, 10 * rank + 2});

    const std::string_view prefix = std::string_view("ab").substr(0, static_cast<std::size_t>(rank));
    require(comm.wait(rm::allgather(comm, prefix)) == std::vector<std::string>{"", "a", "ab"});
  });
}

CASE(collectives_combine_values) {
  on_three_ranks([](rm::Communicator& comm) {
    const int rank = comm.rank();
    require(comm.wait(rm::allreduce(comm, rank + 2, rm::sum)) == 9);
    require(comm.wait(rm::allreduce(comm, rank + 2, rm::prod)) == 24);
    require(comm.wait(rm::allreduce(comm, Ints{rank, -rank}, rm::min)) == Ints{0, -2});
    require(comm.wait(rm::allreduce(comm, Ints{}, rm::min)).empty());
    const std::vector<Ints> nested{{rank}, {1, -rank}};
    require(comm.wait(rm::allreduce(comm, nested, rm::max)) == std::vector<Ints>{{2}, {1, 0}});

    const std::optional<int> total = comm.wait(rm::reduce(comm, rank, rm::sum, 2));
    require(rank == 2 ? total == 3 : !total);
    require(comm.wait(rm::scan(comm, 1, rm::sum)) == rank + 1);
    require(comm.wait(rm::reduce_scatter(comm, Ints{0, 1, 2}, rm::sum)) == 3 * rank);
  });
}

CASE(operators_keep_their_rules) {
  on_three_ranks([](rm::Communicator& comm) {
    const int rank = comm.rank();
    const auto join = [](const std::string& left, const std::string& right) { return left + right; };
    require(comm.wait(rm::allreduce(comm, std::to_string(5 * rank), join)) == "0510");
    const auto last = rm::elementwise([](int /*left*/, int right) { return right; });
    require(comm.wait(rm::allreduce(comm, Ints{rank, -rank}, last)) == Ints{2, -2});

    constexpr int largest = std::numeric_limits<int>::max();
    require(comm.wait(rm::allreduce(comm, largest, rm::sum)) == largest - 2);
    require(std::isnan(comm.wait(rm::allreduce(comm, rank == 1 ? std::nan("") : 1.0, rm::max))));
    require(comm.wait(rm::allreduce(comm, rank == 1, rm::sum)));
    require(!comm.wait(rm::allreduce(comm, rank == 1, rm::prod)));
  });
}

CASE(collectives_fill_buffers_of_any_length) {
  on_three_ranks([](rm::Communicator& comm) {
    for (const std::size_t count : {1U, 100'000U}) {
      Ints part(count, comm.rank());
      Ints all(3 * count);
      comm.wait(rm::allgather_into(comm, part, all));
      require(all.front() == 0 && all[count] == 1 && all.back() == 2);
      Ints received(3 * count);
      comm.wait(rm::alltoall_into(comm, all, received));
      require(received == Ints(3 * count, comm.rank()));
      comm.wait(rm::allreduce_into(comm, received, all, rm::max));
      require(all == Ints(3 * count, 2));
      comm.wait(rm::allreduce_into(comm, part, part, rm::sum));
      require(part == Ints(count, 3));
    }
  });
}

CASE(split_orders_by_key_and_has_its_own_tags) {
  on_three_ranks([](rm::Communicator& comm) {
    rm::Communicator same_parity = comm.wait(comm.split(comm.rank() % 2));
    require(same_parity.rank() == comm.rank() / 2 && same_parity.size() == 2 - comm.rank() % 2);
    rm::Communicator reversed = comm.wait(comm.split(0, -comm.rank()));
    require(reversed.rank() == 2 - comm.rank() && reversed.world_rank(0) == 2);
    comm.wait(comm.send(comm.rank(), 1));
    comm.wait(reversed.send(reversed.rank(), 2));
    require(reversed.wait(reversed.recv<int>(reversed.rank())) == 2);
  });
}

CASE(a_disagreement_fails_only_that_communicator) {
  rm::run_on_local_network(2, [](rm::Communicator& comm) {
    rm::Communicator group = comm.wait(comm.split(0));
    const Ints uneven(comm.rank() == 0 ? 2 : 3);
    require_error(rm::Errc::mismatch, [&] { comm.wait(rm::allreduce(group, uneven, rm::sum)); });
    require_error(rm::Errc::mismatch, [&] { comm.wait(rm::barrier(group)); });
    require(comm.wait(group.sendrecv<int>(1 - comm.rank(), 7, 1 - comm.rank())) == 7);
    require(comm.wait(rm::allreduce(comm, 1, rm::sum)) == 2);
  });
}

}  // namespace
