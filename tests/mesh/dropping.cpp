// What becomes of a message when the receive that has matched it is dropped, or fails for another reason.
#include <doctest/doctest.h>

#include "support/job.hpp"

TEST_CASE("messages that dropped receives had taken stay to be received, in their order") {
  run_on_world_and_group(2, [](Communicator& comm) -> Steps {
    const int other = 1 - comm.rank();
    const std::vector<std::string> texts{"one", "two"};
    {
      const auto first = comm.start(comm.recv<Words>(other));
      const auto second = comm.start(comm.recv_any<Words>());
      const auto decoded = comm.start(comm.recv<std::vector<std::string>>(other, 1));
      for (int index = 0; index < 3; ++index) {
        co_await comm.send(other, sample_words(5, index));
      }
      co_await comm.send(other, texts, 1);
      co_await meet_by_messages(comm);
    }
    expect_equal(co_await comm.recv<std::vector<std::string>>(other, 1), texts);
    for (int index = 0; index < 3; ++index) {
      expect_equal(co_await comm.recv<Words>(other), sample_words(5, index));
    }
  });
}

TEST_CASE("a receive that was seen to be done has had its message") {
  run_job(1, [](Communicator& comm) -> Steps {
    co_await comm.send(0, 1);
    co_await comm.send(0, 2);
    expect(comm.start(comm.recv<int>(0)).done(), "the message was there");
    expect_equal(co_await comm.recv<int>(0), 2);
  });
}

TEST_CASE("a message that is put back wakes a receive or a probe that waits for it") {
  run_job(1, [](Communicator& comm) -> Steps {
    co_await comm.send(0, 8);
    auto first = comm.start(comm.recv<int>(0));
    auto second = comm.start(comm.recv<int>(0));
    auto probing = comm.start(comm.probe());
    co_await pause_for(3ms);
    first = {};
    second = {};
    co_await pause_for(3ms);
    while (!probing.done()) {
      co_await pause_for(1ms);
    }
    expect_equal(co_await comm.recv<int>(0), 8);
  });
}

TEST_CASE("a sendrecv whose send times out leaves the message that it had matched") {
  for (const bool into_buffer : {false, true}) {
    run_job(3,
            [into_buffer](Communicator& comm) -> Steps {
              if (comm.rank() == 1) {
                co_await comm.send(0, Words(1, 100));
                co_await comm.send(0, Words(1, 101));
                co_await comm.recv<bool>(0, 1);
              } else if (comm.rank() == 2) {
                co_await expect_error(comm.recv<bool>(0, 1), Errc::peer_lost, "gave up its link", 0);
              } else {
                Words buffer(1);
                const Words unwanted(100'000);
                // The refusal shows that the message has come.
                co_await expect_error(comm.recv<bool>(1), Errc::mismatch, "uint32");
                co_await pause_for(20ms);
                comm.set_timeout(100ms);
                Steps exchange = into_buffer ? without_result(comm.sendrecv_into(2, unwanted, 1, buffer))
                                             : without_result(comm.sendrecv<Words>(2, unwanted, 1));
                co_await expect_error(std::move(exchange), Errc::timeout, "waiting for rank 2", 2);
                comm.set_timeout(1h);
                buffer.front() = 0;
                expect_equal(co_await comm.recv<Words>(1), Words(1, 100));
                expect_equal(co_await comm.recv<Words>(1), Words(1, 101));
                co_await comm.send(1, true, 1);
              }
            },
            {.buffer_bytes = 0});
  }
}
