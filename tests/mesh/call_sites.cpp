// Errors give the line of the program's call, and the calls can still be named as they could before they did.
#include <doctest/doctest.h>

#include <functional>

#include "support/job.hpp"

namespace {

/// `operation` must have been made on the caller's line.
template <class T>
Steps expect_site(asio::awaitable<T> operation, std::error_code code, Where where = Where::current()) {
  return expect_error(std::move(operation), code, concat(" (at call_sites.cpp:", where.line(), ")"));
}

}  // namespace

TEST_CASE("a refused argument gives the line of the call") {
  run_plain_job(1, [](Communicator& comm) {
    constexpr Errc refused = Errc::invalid_argument;
    std::vector<int> values(1);
    comm.wait(expect_site(comm.send(7, 1), refused));
    comm.wait(expect_site(comm.recv<int>(7, {}), refused));
    comm.wait(expect_site(comm.recv_for<int>(7, 1s, 3), refused));
    comm.wait(expect_site(comm.recv_into(7, values, {3}), refused));
    comm.wait(expect_site(comm.sendrecv<int>(7, 1, 0, rm::Tag(3)), refused));
    comm.wait(expect_site(comm.sendrecv_into(7, values, 0, values), refused));
    comm.wait(expect_site(comm.probe({.source = 7}), refused));
    comm.wait(expect_site(rm::broadcast(comm, values, 7), refused));
    comm.wait(expect_site(rm::reduce(comm, 1, rm::sum, 7), refused));
    comm.wait(expect_site(rm::gather_into(comm, values, values, 7), refused));
    comm.wait(expect_site(rm::alltoall(comm, std::vector<int>(2)), refused));
  });
}

TEST_CASE("a failure gives the line of its own call, however and whenever that was started") {
  run_job(2, [](Communicator& comm) -> Steps {
    if (comm.rank() == 1) {
      co_return;
    }
    Steps made_first = expect_site(comm.recv<int>(1), Errc::peer_lost);
    rm::Request<int> request = comm.start(comm.recv<int>(1));
    const std::string request_site = concat("call_sites.cpp:", __LINE__ - 1);
    co_await expect_site(comm.recv_any<int>(), Errc::peer_lost);
    co_await std::move(made_first);
    co_await expect_error(request.wait(), Errc::peer_lost, request_site);
    co_await expect_site(rm::barrier(comm), Errc::peer_lost);
    co_await expect_site(rm::allreduce(comm, 1, rm::sum), Errc::peer_lost);
    co_await expect_site(comm.split(0), Errc::peer_lost);
  });
}

TEST_CASE("calls can be made through pointers to them") {
  const std::function<Steps(const Communicator&)> barrier = rm::barrier<rm::AnyTransport>;
  run_plain_job(2, [&](Communicator& world) {
    const Communicator comm = world.wait(std::invoke(&Communicator::split, world, 0, 0));
    comm.wait(barrier(comm));
    comm.wait(std::mem_fn(&Communicator::send<int>)(comm, 1 - comm.rank(), comm.rank(), 5));
    expect_equal(comm.wait(std::bind_front(&Communicator::recv<int>, comm)(1 - comm.rank(), 5)), 1 - comm.rank());
  });
}

TEST_CASE("a lambda can pass a constant as a tag or a colour without capturing it") {
  constexpr int constant = 5;
  run_plain_job(1, [](Communicator& world) {
    const Communicator comm = world.wait(world.split(constant));
    expect_equal(comm.wait(comm.sendrecv<int>(0, 7, 0, constant)), 7);
  });
}
