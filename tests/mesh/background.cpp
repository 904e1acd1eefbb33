// Requests that advance in the background: what the thread does, what it leaves alone, and what is refused meanwhile.
#include <doctest/doctest.h>

#include <pthread.h>

#include <cfenv>
#include <csignal>
#include <ctime>
#include <set>
#include <stdexcept>
#include <thread>

#include "support/cancellable.hpp"
#include "support/job.hpp"
#include "support/long_waits.hpp"
#include "support/shared_page.hpp"

namespace {

constexpr const char* guard_refusal = "cannot be used while a guard from progress_in_background lives";

/// Nothing but the thread can advance the request in here.
template <class T>
void finish_in_background(const Communicator& comm, const rm::Request<T>& request) {
  const rm::BackgroundProgress guard = comm.progress_in_background();
  block_until([&] { return request.done(); });
}

/// Rank 1 takes part in `operation` only after rank 0 has started it, so rank 0 cannot finish it in `start`.
template <class T>
rm::Request<T> start_before_rank_1(const Communicator& comm, asio::awaitable<T> operation) {
  constexpr rm::Tag go_ahead = 99;
  if (comm.rank() == 1) {
    comm.wait(comm.recv<int>(0, go_ahead));
  }
  rm::Request<T> request = comm.start(std::move(operation));
  if (comm.rank() == 0) {
    const rm::Request<> goes_on_from_a_copy = comm.start(comm.send(1, 0, go_ahead));
  }
  return request;
}

Steps receive_and_note(const Communicator& comm, int& received) {
  received = co_await comm.recv<int>(comm.rank(), 1);
}

Steps hold_guard_across_pause(const Communicator& comm, const rm::Request<int>& request) {
  co_await comm.recv<int>(comm.rank(), 2);
  const rm::BackgroundProgress guard = comm.progress_in_background();
  while (!request.done()) {
    co_await pause_for(1ms);
  }
}

}  // namespace

TEST_CASE("long messages and collectives end while the program only computes") {
  run_on_world_and_group(3, [](Communicator& comm) -> Steps {
    constexpr std::size_t length = 200'000;
    std::vector<std::vector<int>> buckets(3, std::vector<int>(length, comm.rank() + 1));
    const std::vector<int> message(length, comm.rank());
    const int previous = (comm.rank() + 2) % 3;
    rm::Request<std::vector<int>> received = comm.start(comm.recv<std::vector<int>>(previous));
    std::vector<rm::Request<>> requests;
    requests.push_back(comm.start(comm.send((comm.rank() + 1) % 3, message)));
    for (std::vector<int>& bucket : buckets) {
      requests.push_back(comm.start(rm::allreduce_into(comm, bucket, bucket, rm::sum)));
      const rm::BackgroundProgress guard = comm.progress_in_background();
      std::this_thread::yield();  // so that the guard ends at any stage of the collective
    }
    requests.push_back(comm.start(comm.split(0)));
    finish_in_background(comm, received);
    for (const rm::Request<>& request : requests) {
      finish_in_background(comm, request);
    }
    co_await rm::wait_all(requests);
    expect_equal(co_await received.wait(), std::vector<int>(length, previous));
    expect_equal(buckets, std::vector(3, std::vector<int>(length, 6)));
  });
}

TEST_CASE("one thread serves every guard, takes no signals, and rounds as the program does") {
  run_plain_job(2, [](Communicator& comm) {
    std::set<long> threads;
    const long own_thread = rm::detail::this_thread_id();
    for (const int rounding : {FE_UPWARD, FE_TONEAREST}) {
      const auto add = [&](int left, int right) {
        sigset_t blocked;
        ::pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
        threads.insert(rm::detail::this_thread_id());
        expect(rm::detail::this_thread_id() == own_thread || ::sigismember(&blocked, SIGINT) == 1, "it is blocked");
        expect_equal(std::fegetround(), rounding);
        return left + right;
      };
      std::fesetround(rounding);
      rm::Request<std::optional<int>> total = start_before_rank_1(comm, rm::reduce(comm, 1, add, 0));
      finish_in_background(comm, total);
      expect_equal(comm.wait(total.wait()).value_or(2), 2);
    }
    expect(comm.rank() != 0 || (threads.size() == 1 && !threads.contains(own_thread)), "one other thread has added");
  });
}

TEST_CASE("every use of the mesh is refused while a guard lives, and nothing is lost") {
  run_job(2, [](Communicator& world) -> Steps {
    Communicator group = co_await world.split(0);
    const int other = 1 - world.rank();
    std::vector<rm::Request<int>> requests;
    requests.push_back(world.start(world.recv<int>(other)));
    co_await world.send(other, 7);
    Steps send = world.send(other, 8);
    Steps barrier = rm::barrier(group);
    Steps progress = world.progress();
    Steps close = world.close();
    {
      const rm::BackgroundProgress guard = group.progress_in_background();
      const std::vector<std::function<void()>> uses{
          [&] { static_cast<void>(world.send(other, 9)); },
          [&] { static_cast<void>(rm::barrier(group)); },
          [&] { static_cast<void>(world.start(pause_for(1ms))); },
          [&] { static_cast<void>(world.progress_in_background()); },
          [&] { world.wait(requests[0].wait()); },
          [&] { group.set_timeout(1s); },
          [&] { world.transport(); },
      };
      for (const std::function<void()>& use : uses) {
        expect_error(use, Errc::invalid_argument, guard_refusal);
      }
      co_await expect_error(std::move(send), Errc::invalid_argument,
                            concat("send: ...", guard_refusal, " (at background.cpp:"));
      co_await expect_error(std::move(barrier), Errc::invalid_argument, guard_refusal);
      co_await expect_error(std::move(progress), Errc::invalid_argument, guard_refusal);
      co_await expect_error(std::move(close), Errc::invalid_argument, guard_refusal);
      block_until([&] { return requests[0].done(); });
      co_await expect_error(requests[0].wait(), Errc::invalid_argument, guard_refusal);
      co_await expect_error(rm::wait_all(requests), Errc::invalid_argument, guard_refusal);
      co_await expect_error(rm::wait_any(requests), Errc::invalid_argument, guard_refusal);
      expect(group.size() == 2 && group.world_rank(group.rank()) == world.rank(), "questions are answered");
    }
    expect_equal(co_await requests[0].wait(), 7);
    expect_equal(co_await world.sendrecv<int>(other, 10, other), 10);
    co_await rm::barrier(group);
  });
}

TEST_CASE("requests, communicators and coroutines can be dropped or cancelled while a guard lives") {
  run_job(2, [](Communicator& comm) -> Steps {
    Communicator group = co_await comm.split(0);
    int never = 0;
    std::vector<rm::Request<>> dropped;
    dropped.push_back(comm.start(group.recv<int>(comm.rank())));
    dropped.push_back(comm.start(receive_and_note(comm, never)));
    Cancellable cancelled(comm, receive_and_note(comm, never));
    const std::vector<int> mine(200'000, 1);
    rm::Request<std::vector<int>> total = comm.start(rm::allreduce(comm, mine, rm::sum));
    co_await pause_for(1ms);
    rm::BackgroundProgress guard = comm.progress_in_background();
    dropped.clear();
    group = Communicator();
    co_await cancelled.cancel();
    block_until([&] { return total.done(); });
    guard = rm::BackgroundProgress();
    co_await expect_error(cancelled.outcome(), aborted(), "cancelled");
    expect_equal(co_await total.wait(), std::vector<int>(mine.size(), 2));
    expect_equal(co_await comm.sendrecv<int>(comm.rank(), 5, comm.rank(), 1), 5);
    expect_equal(never, 0);
  });
}

TEST_CASE("a coroutine that awaits the mesh goes on only after the guard, which may outlast a timer") {
  run_plain_job(2, [](Communicator& comm) {
    int received = 0;
    rm::Request<int> total = start_before_rank_1(comm, rm::allreduce(comm, 1, rm::sum));
    rm::Request<> timer = comm.start(pause_for(2ms));
    rm::Request<> holder = comm.start(hold_guard_across_pause(comm, total));
    rm::Request<> follower = comm.start(receive_and_note(comm, received));
    rm::Request<> first = comm.start(comm.send(comm.rank(), 0, 2));
    rm::Request<> second = comm.start(comm.send(comm.rank(), 5, 1));
    comm.wait(rm::wait_all(timer, holder, follower, first, second));
    expect_equal(received, 5);
    expect_equal(comm.wait(total.wait()), 2);

    follower = comm.start(receive_and_note(comm, received));
    second = comm.start(comm.send(comm.rank(), 6, 1));
    finish_in_background(comm, comm.start(comm.recv_for<int>(comm.rank(), 5ms)));
    expect(!follower.done() && received == 5, "the thread has run no coroutine");
    comm.wait(follower.wait());
    expect_equal(received, 6);
  });
}

TEST_CASE("timeouts, disagreements and exceptions in the background wait in their requests") {
  run_plain_job(2, [](Communicator& comm) {
    Communicator hasty = comm.wait(comm.split(0));
    const Communicator quarrelling = comm.wait(comm.split(0));
    hasty.set_timeout(20ms);
    rm::Request<int> late = comm.start(hasty.recv<int>(1 - comm.rank()));
    finish_in_background(comm, late);
    expect_error([&] { comm.wait(late.wait()); }, Errc::timeout, "timed out");

    rm::Request<int> differing = comm.rank() == 0 ? comm.start(rm::allreduce(quarrelling, 1, rm::sum))
                                                  : comm.start(rm::allreduce(quarrelling, 1, rm::max));
    finish_in_background(comm, differing);
    expect_error([&] { comm.wait(differing.wait()); }, Errc::mismatch, "allreduce");

    const auto misuse = [&](int left, int right) { return left + right + comm.wait(comm.recv<int>(0)); };
    rm::Request<std::optional<int>> total = start_before_rank_1(comm, rm::reduce(comm, 1, misuse, 0));
    finish_in_background(comm, total);
    if (comm.rank() == 0) {
      expect_error([&] { comm.wait(total.wait()); }, Errc::invalid_argument, guard_refusal);
    }
    comm.wait(meet_by_messages(comm));
  });
}

TEST_CASE("a rank under a guard is not deadlocked, its thread sleeps, and that thread hides no later deadlock") {
  run_plain_job(2, [](Communicator& comm) {
    constexpr auto computing = 300ms;
    shorten_long_waits(comm, 30ms);
    const int other = 1 - comm.rank();
    rm::Request<int> answer = comm.start(comm.recv<int>(other));
    if (comm.rank() == 0) {
      const rm::BackgroundProgress guard = comm.progress_in_background();
      const std::clock_t before = std::clock();
      std::this_thread::sleep_for(computing);
      const std::chrono::duration<double> used(static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC);
      expect(used < computing / 2, "the thread sleeps");
    } else {
      expect_equal(comm.wait(answer.wait()), 1);
    }
    comm.wait(comm.send(other, 1));
    if (comm.rank() == 0) {
      expect_equal(comm.wait(answer.wait()), 1);
    }
    expect_error([&] { comm.wait(comm.recv<int>(other)); }, Errc::deadlock, "rank 0 waits for rank 1", other);
  });
}
