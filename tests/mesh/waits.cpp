// Empty and mixed requests, waits for several of them, and requests that move or vanish while they are awaited.
#include <doctest/doctest.h>

#include <asio/strand.hpp>

#include "support/cancellable.hpp"
#include "support/job.hpp"

namespace {

asio::awaitable<int> twice_what_comes(Communicator& comm, int tag) {
  co_return 2 * co_await comm.recv<int>(1 - comm.rank(), tag);
}

Steps expect_on_strand(Communicator& comm, asio::strand<asio::any_io_executor> strand) {
  co_await comm.recv<int>(0, 1);
  expect(strand.running_in_this_thread(), "it is on its strand after a receive");
  auto receiving = comm.start(comm.recv<int>(0, 2));
  co_await receiving.wait();
  expect(strand.running_in_this_thread(), "it is on its strand after a wait");
}

}  // namespace

TEST_CASE("a request is empty at first, once it is moved from, and once its result is taken") {
  run_job(1, [](Communicator& comm) -> Steps {
    rm::Request<int> request;
    expect(!request.valid() && request.done(), "a new request is empty");
    co_await expect_error(request.wait(), Errc::invalid_argument, "never started");
    request = comm.start(comm.recv<int>(0));
    rm::Request<int> moved = std::exchange(request, {});
    expect(!request.valid() && moved.valid() && !moved.done(), "the operation has moved");
    co_await comm.send(0, 5);
    expect(moved.done() && moved.valid(), "it is done, and has its result");
    expect_equal(co_await moved.wait(), 5);
    expect(!moved.valid(), "its result is taken");
  });
}

TEST_CASE("one vector holds sends, receives, collectives and coroutines, and wait_all passes over empty ones") {
  run_on_world_and_group(2, [](Communicator& comm) -> Steps {
    const int other = 1 - comm.rank();
    Words in(300'000);
    std::vector<rm::Request<>> requests(1);
    requests.emplace_back(comm.start(comm.recv_into(other, in)));
    requests.emplace_back(comm.start(twice_what_comes(comm, 1)));
    requests.emplace_back(comm.start(rm::allreduce(comm, 1, rm::sum)));
    requests.emplace_back(comm.start(comm.send(other, sample_words(in.size(), comm.rank()))));
    requests.emplace_back(comm.start(comm.send(other, 3, 1)));
    co_await rm::wait_all(requests);
    expect_equal(in, sample_words(in.size(), other));
    expect(std::ranges::none_of(requests, &rm::Request<>::valid), "all are empty");
    co_await rm::wait_all(requests);
  });
}

TEST_CASE("wait_all gives a range's results in its order, whichever came first") {
  run_plain_job(2, [](Communicator& comm) {
    const int other = 1 - comm.rank();
    std::vector<rm::Request<int>> requests(5);
    for (const int tag : {0, 1, 3, 4}) {
      requests[at(tag)] = comm.start(comm.recv<int>(other, tag));
    }
    auto all = comm.start(rm::wait_all(std::move(requests)));
    for (const int tag : {4, 3, 1, 0}) {
      comm.wait(comm.send(other, 10 * tag, tag));
    }
    expect_equal(comm.wait(all.wait()), {0, 10, 30, 40});
  });
}

TEST_CASE("wait_all throws the first failure once none is running, and the others keep their outcomes") {
  run_job(1, [](Communicator& comm) -> Steps {
    std::vector<rm::Request<int>> requests;
    for (const int source : {0, 7, 8}) {
      requests.push_back(comm.start(comm.recv<int>(source)));
    }
    auto waiting = comm.start(rm::wait_all(requests));
    co_await pause_for(2ms);
    expect(!waiting.done(), "one is still running");
    co_await comm.send(0, 4);
    co_await expect_error(waiting.wait(), Errc::invalid_argument, "rank 7 is out of range");
    co_await expect_error(rm::wait_all(requests), Errc::invalid_argument, "rank 8 is out of range");
    expect_equal(co_await rm::wait_all(requests), std::vector<int>(1, 4));
  });
}

TEST_CASE("wait_all takes requests, operations and coroutines of any types") {
  const auto mixed = [](Communicator& comm, rm::Request<int>& borrowed) {
    const int other = 1 - comm.rank();
    return rm::wait_all(borrowed, comm.start(comm.send(other, 1)), twice_what_comes(comm, 1), comm.send(other, 4, 1),
                        rm::allreduce(comm, std::string("ab"), rm::sum), rm::Request<>());
  };
  const std::tuple<int, std::monostate, int, std::monostate, std::string, std::monostate> expected{1,  {},     8,
                                                                                                   {}, "abab", {}};
  run_job(2, [&](Communicator& comm) -> Steps {
    auto receiving = comm.start(comm.recv<int>(1 - comm.rank()));
    const auto results = co_await mixed(comm, receiving);
    expect(results == expected && !receiving.valid(), "each result is in its place");
    const auto [doubled, sent] = co_await rm::wait_all(twice_what_comes(comm, 2), comm.send(1 - comm.rank(), 3, 2));
    expect_equal(doubled, 6);
    co_await expect_error(rm::wait_all(receiving), Errc::invalid_argument, "wait_all: the request is already awaited");
  });
  run_plain_job(2, [&](Communicator& comm) {
    auto receiving = comm.start(comm.recv<int>(1 - comm.rank()));
    expect(comm.wait(mixed(comm, receiving)) == expected, "each result is in its place");
  });
}

TEST_CASE("a receive that wait_all has started leaves its message if another argument fails") {
  run_job(1, [](Communicator& comm) -> Steps {
    co_await comm.send(0, 6);
    co_await expect_error(rm::wait_all(comm.recv<int>(0), comm.send(3, 0)), Errc::invalid_argument, "rank 3");
    expect_equal(co_await comm.recv_for<int>(0, 0ms), 6);
  });
}

TEST_CASE("wait_any gives each request as it ends, and then nothing") {
  run_on_world_and_group(2, [](Communicator& comm) -> Steps {
    const int other = 1 - comm.rank();
    std::array<rm::Request<int>, 3> requests;
    requests[0] = comm.start(comm.recv<int>(other, 0));
    requests[1] = comm.start(twice_what_comes(comm, 1));
    requests[2] = comm.start(comm.recv<int>(other, 2));
    for (const int tag : {2, 0, 1}) {
      co_await pause_for(comm.rank() * 2ms);
      co_await comm.send(other, 5, tag);
      expect_equal(co_await rm::wait_any(requests), at(tag));
      expect_equal(co_await requests[at(tag)].wait(), tag == 1 ? 10 : 5);
      co_await rm::barrier(comm);
    }
    expect_equal(co_await rm::wait_any(requests), std::nullopt);
  });
}

TEST_CASE("wait_any gives a request that has timed out") {
  run_plain_job(1, [](Communicator& comm) {
    std::vector<rm::Request<>> requests;
    requests.emplace_back(comm.start(comm.recv<int>(0, 1)));
    comm.set_timeout(10ms);
    requests.emplace_back(comm.start(comm.recv<int>(0, 2)));
    expect_equal(comm.wait(rm::wait_any(requests)), 1U);
    expect_error([&] { comm.wait(requests[1].wait()); }, Errc::timeout, "tag 2");
  });
}

TEST_CASE("cancelling a wait for several requests leaves them running") {
  run_job(1, [](Communicator& comm) -> Steps {
    std::vector<rm::Request<int>> requests;
    requests.push_back(comm.start(comm.recv<int>(0)));
    Cancellable for_all(comm, without_result(rm::wait_all(requests)));
    co_await for_all.cancel();
    co_await expect_error(for_all.outcome(), aborted(), "wait_all");
    Cancellable for_any(comm, without_result(rm::wait_any(requests)));
    co_await for_any.cancel();
    co_await expect_error(for_any.outcome(), aborted(), "wait_any");
    co_await comm.send(0, 3);
    expect_equal(co_await rm::wait_all(requests), std::vector<int>(1, 3));
  });
}

TEST_CASE("a vector of requests can grow while one of them, or all, are awaited") {
  run_job(1, [](Communicator& comm) -> Steps {
    std::vector<rm::Request<int>> requests;
    requests.push_back(comm.start(comm.recv<int>(0, 0)));
    requests.push_back(comm.start(comm.recv<int>(0, 1)));
    Cancellable for_one(comm, without_result(requests.front().wait()));
    Cancellable for_rest(comm, without_result(rm::wait_all(std::span(requests).subspan(1))));
    co_await pause_for(1ms);
    co_await expect_error(requests.front().wait(), Errc::invalid_argument, "already awaited");
    requests.resize(1000);
    co_await comm.send(0, 1, 0);
    co_await comm.send(0, 1, 1);
    co_await for_one.outcome();
    co_await for_rest.outcome();
    expect(!requests[0].valid() && !requests[1].valid(), "their results were taken");
  });
}

TEST_CASE("whoever awaits a request that is destroyed gets an error") {
  run_job(2, [](Communicator& comm) -> Steps {
    const Communicator spare = co_await comm.split(0);
    const int other = 1 - comm.rank();
    rm::Request<> receiving = comm.start(comm.recv<int>(other));
    rm::Request<> coroutine = comm.start(twice_what_comes(comm, 0));
    auto several = std::make_unique<std::array<rm::Request<>, 2>>();
    (*several)[0] = comm.start(comm.recv<int>(other));
    (*several)[1] = comm.rank() == 0 ? comm.start(rm::barrier(spare)) : rm::Request<>();
    Cancellable first(comm, receiving.wait());
    Cancellable second(comm, coroutine.wait());
    Cancellable third(comm, rm::wait_all(*several));
    co_await pause_for(1ms);
    receiving = {};
    coroutine = {};
    several.reset();
    for (const Cancellable* waiter : {&first, &second, &third}) {
      co_await expect_error(waiter->outcome(), Errc::cancelled, "destroyed while it was awaited");
    }
    co_await rm::barrier(comm);
  });
}

TEST_CASE("a coroutine resumes on its own strand") {
  run_job(1, [](Communicator& comm) -> Steps {
    const auto strand = asio::make_strand(comm.get_executor());
    auto on_strand = comm.start(asio::co_spawn(strand, expect_on_strand(comm, strand), asio::use_awaitable));
    for (const int tag : {1, 2}) {
      co_await pause_for(3ms);
      co_await comm.send(0, 0, tag);
    }
    co_await on_strand.wait();
  });
}

TEST_CASE("a plain worker that only starts and waits still lets its timers fire") {
  run_plain_job(1, [](Communicator& comm) {
    bool fired = false;
    asio::steady_timer timer(comm.get_executor(), 5ms);
    timer.async_wait([&](std::error_code error) { fired = !error; });
    while (!fired) {
      auto sending = comm.start(comm.send(rm::no_peer, 1));
      comm.wait(sending.wait());
    }
  });
}
