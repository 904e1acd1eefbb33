// Collectives on which the ranks disagree, or which one rank gives up.
#include <doctest/doctest.h>

#include <span>
#include <stdexcept>

#include "support/job.hpp"

namespace {

using Floats = std::vector<float>;

/// A rank that only sends may hear of a failure in its next collective.
Steps then_barrier(Communicator& comm, Steps operation) {
  co_await std::move(operation);
  co_await rm::barrier(comm);
}

/// `mistake` must fail on every rank, as must every later collective, while messages still flow.
void check_failure(int ranks, Errc code, const std::string& pattern, const CoroutineWorker& mistake) {
  run_on_world_and_group(ranks, [&](Communicator& comm) -> Steps {
    co_await expect_error(mistake(comm), code, pattern);
    co_await expect_error(rm::barrier(comm), code, pattern);
    co_await meet_by_messages(comm);
  });
}

bool is_last(const Communicator& comm) {
  return comm.rank() == comm.size() - 1;
}

}  // namespace

TEST_CASE("a mismatch names the call and both sides") {
  run_job(2, [](Communicator& comm) -> Steps {
    co_await rm::barrier(comm);
    const int other = 1 - comm.rank();
    const Floats values(at(99 + comm.rank()));
    std::string text;
    try {
      co_await rm::allreduce(comm, values, rm::sum);
    } catch (const rm::Error& error) {
      check_error(error, Errc::mismatch, concat("rank ", comm.rank(), ": allreduce #2: "), other);
      text = error.what();
    }
    expect(mentions(text, "99 x float") && mentions(text, "100 x float"), text);
    co_await meet_by_messages(comm);
  });
}

TEST_CASE("ranks that differ in count") {
  for (const int ranks : {2, 5}) {
    for (const std::size_t odd_count : {0U, 11U, 100'000U}) {
      check_failure(ranks, Errc::mismatch, concat(odd_count, " x float"), [&](Communicator& comm) {
        return without_result(rm::allreduce(comm, Floats(is_last(comm) ? odd_count : 10), rm::sum));
      });
    }
  }
}

TEST_CASE("ranks that differ in type, operator or collective") {
  for (const int ranks : {2, 5}) {
    check_failure(ranks, Errc::mismatch, "int32", [](Communicator& comm) {
      return is_last(comm) ? without_result(rm::allgather(comm, 1)) : without_result(rm::allgather(comm, 1.0F));
    });
    check_failure(ranks, Errc::mismatch, "tuple {int32, ...tuple {int32, ...differ in member 2",
                  [](Communicator& comm) {
                    return is_last(comm) ? without_result(rm::allgather(comm, std::pair(1, 1.0)))
                                         : without_result(rm::allgather(comm, std::pair(1, 1.0F)));
                  });
    check_failure(ranks, Errc::mismatch, "max", [](Communicator& comm) {
      return without_result(is_last(comm) ? rm::allreduce(comm, Floats(1), rm::max)
                                          : rm::allreduce(comm, Floats(1), rm::sum));
    });
    check_failure(ranks, Errc::mismatch, "alltoall", [](Communicator& comm) {
      return is_last(comm) ? without_result(rm::alltoall(comm, Floats(at(comm.size())))) : rm::barrier(comm);
    });
  }
}

TEST_CASE("ranks that each think they are the root find out in the next collective") {
  check_failure(3, Errc::mismatch, "root", [](Communicator& comm) -> Steps {
    int value = comm.rank();
    co_await then_barrier(comm, rm::broadcast(comm, value, comm.rank()));
  });
}

TEST_CASE("ranks that all wait for each other find out") {
  run_job(3, [](Communicator& world) -> Steps {
    const Communicator group = co_await world.split(0);
    const int next = (world.rank() + 1) % world.size();
    int value = 0;
    auto in_group = world.start(rm::broadcast(group, value, next));
    co_await expect_error(rm::broadcast(world, value, next), Errc::mismatch, "root...root");
    co_await expect_error(in_group.wait(), Errc::mismatch, "root...root");
    co_await meet_by_messages(world);
  });
}

TEST_CASE("a span of another length than the root's is not filled") {
  check_failure(3, Errc::mismatch, "4 x float...3 x float", [](Communicator& comm) -> Steps {
    Floats values(is_last(comm) ? 3 : 4);
    co_await then_barrier(comm, rm::broadcast(comm, std::span(values), 0));
  });
}

TEST_CASE("parts of reduce_scatter that differ in length") {
  check_failure(3, Errc::mismatch, "2 x float", [](Communicator& comm) -> Steps {
    std::vector<Floats> parts(3, Floats(1));
    parts[0].resize(is_last(comm) ? 2 : 1);
    co_await then_barrier(comm, without_result(rm::reduce_scatter(comm, parts, rm::sum)));
  });
}

TEST_CASE("an operator's exception reaches its own rank, and the others hear who threw") {
  run_on_world_and_group(4, [](Communicator& comm) -> Steps {
    const auto add = [&](int left, int right) {
      if (comm.rank() == 0) {  // the one rank that every algorithm asks to combine values
        throw std::domain_error("no sum today");
      }
      return left + right;
    };
    Steps attempt = then_barrier(comm, without_result(rm::allreduce(comm, 1, add)));
    if (comm.rank() == 0) {
      std::string text;
      try {
        co_await std::move(attempt);
      } catch (const std::domain_error& error) {
        text = error.what();
      }
      expect_equal(text, "no sum today");
    } else {
      co_await expect_error(std::move(attempt), Errc::cancelled, "threw in allreduce...no sum", comm.world_rank(0));
    }
    co_await meet_by_messages(comm);
  });
}

TEST_CASE("a collective that one rank drops fails on the others") {
  run_on_world_and_group(3, [](Communicator& comm) -> Steps {
    if (comm.rank() == 0) {
      const auto dropped = comm.start(rm::barrier(comm));
    } else if (comm.rank() == 1) {
      co_await expect_error(rm::barrier(comm), Errc::cancelled, "cancelled its barrier", comm.world_rank(0));
    }
    co_await meet_by_messages(comm);
  });
}

TEST_CASE("a collective times out naming the absent rank, and later ones fail with that cause") {
  run_on_world_and_group(2, [](Communicator& comm) -> Steps {
    const int absent = comm.world_rank(1);
    if (comm.rank() == 0) {
      comm.set_timeout(30ms);
      co_await expect_error(rm::barrier(comm), Errc::timeout, concat("barrier #...waiting for rank ", absent), absent);
      comm.set_timeout(std::chrono::seconds::max());
    }
    co_await meet_by_messages(comm);
    co_await expect_error(rm::allgather(comm, 1), Errc::timeout, concat("waiting for rank ", absent));
  });
}

TEST_CASE("a failure stays within its communicator") {
  run_job(3, [](Communicator& world) -> Steps {
    Communicator group = co_await world.split(0);
    co_await expect_error(rm::allreduce(group, Floats(at(world.rank())), rm::sum), Errc::mismatch, "x float");
    expect_equal(co_await rm::allreduce(world, Floats(1, 2), rm::sum), Floats(1, 6));
  });
}

TEST_CASE("a collective that a finished rank never joined fails") {
  run_job(4, [](Communicator& comm) -> Steps {
    if (comm.rank() != 2) {
      co_await expect_error(rm::barrier(comm), Errc::peer_lost, "has finished");
    }
  });
}
