// Dispatcher: every value is handled once, in its own round and by its own dispatcher.
#include <doctest/doctest.h>

#include <thread>

#include "support/job.hpp"

namespace {

/// Visits one rank after another, and splits in two at each, until its depth is used up.
struct Token {
  int round;
  int depth;
  int path;
};

struct Record {
  std::string name;
  Words words;
};

Steps check_cascades(Communicator& comm) {
  constexpr int depth = 7;
  int round = 0;
  int handled = 0;
  rm::Dispatcher<Token> tokens{comm, [&](int /*source*/, Token token) {
                                 expect_equal(token.round, round);
                                 ++handled;
                                 for (int branch = 0; branch < 2 && token.depth > 0; ++branch) {
                                   const int path = 2 * token.path + branch;
                                   tokens.post(path % comm.size(), {round, token.depth - 1, path});
                                 }
                               }};
  // Nothing else keeps the ranks in step between these rounds. In the first nobody posts, and then one rank after
  // another.
  std::vector<int> counts;
  for (; round < 5; ++round) {
    if (round > 0 && comm.rank() == round % comm.size()) {
      tokens.post(0, {round, depth, round});
      co_await tokens.flush();
    }
    co_await tokens.finish();
    counts.push_back(std::exchange(handled, 0));
  }
  constexpr int tree = (2 << depth) - 1;
  const std::vector<int> totals = co_await rm::allreduce(comm, counts, rm::sum);
  expect_equal(totals, {0, tree, tree, tree, tree});
}

}  // namespace

TEST_CASE("finish ends only when the values that handlers have posted are handled too") {
  for (const int ranks : {1, 2, 3, 4, 7, most_ranks}) {
    run_on_world_and_group(ranks, check_cascades);
  }
}

TEST_CASE("finish outlasts one value that keeps moving, and a rank's posts to itself do not recurse") {
  run_plain_job(4, [](Communicator& comm) {
    constexpr int hops = 100;
    constexpr int own_steps = 2000;
    int handled = 0;
    bool is_handling = false;
    rm::Dispatcher<int> relay{comm, [&](int /*source*/, int left) {
                                expect(!std::exchange(is_handling, true), "the handler is not running yet");
                                ++handled;
                                if (left > 0) {
                                  relay.post(left > hops ? comm.rank() : (comm.rank() + 1) % comm.size(), left - 1);
                                }
                                is_handling = false;
                              }};
    relay.post(comm.rank() == 0 ? 0 : rm::no_peer, hops + own_steps - 1);
    comm.wait(relay.finish());
    expect_equal(handled, hops / comm.size() + (comm.rank() == 0 ? own_steps : 0));
  });
}

TEST_CASE("values of any type and size come in order, and two dispatchers do not mix") {
  run_job(3, [](Communicator& comm) -> Steps {
    constexpr std::array<std::size_t, 5> lengths{0, 3, 100'000, 9000, 1};
    constexpr int numbers_each = 20'000;
    std::vector<std::size_t> records_from(at(comm.size()));
    std::vector<int> numbers_from(at(comm.size()));
    rm::Dispatcher<Record> records{comm, [&](int source, Record&& record) {
                                     expect_equal(record.name, std::to_string(source));
                                     expect_equal(record.words,
                                                  sample_words(lengths.at(records_from[at(source)]++), 1));
                                   }};
    rm::Dispatcher<int> numbers{comm,
                                [&](int source, int number) { expect_equal(number, numbers_from[at(source)]++); }};
    auto own_message = comm.start(comm.recv_any<int>());
    for (int peer = 0; peer < comm.size(); ++peer) {
      for (const std::size_t length : lengths) {
        records.post(peer, {std::to_string(comm.rank()), sample_words(length, 1)});
      }
      for (int number = 0; number < numbers_each; ++number) {
        numbers.post(peer, number);
      }
    }
    co_await records.finish();
    expect_equal(records_from, std::vector(at(comm.size()), lengths.size()));
    expect_equal(numbers_from, std::vector(at(comm.size()), 0));
    co_await numbers.finish();
    expect_equal(numbers_from, std::vector(at(comm.size()), numbers_each));
    co_await comm.send((comm.rank() + 1) % comm.size(), 7);
    const rm::Received<int> own = co_await own_message.wait();
    expect_equal(own.value, 7);
  });
}

TEST_CASE("flush alone carries a question and its answer") {
  run_plain_job(2, [](Communicator& comm) {
    int latest = 0;
    rm::Dispatcher<int> talk{comm, [&](int source, int word) {
                               latest = word;
                               talk.post(word == 1 ? source : rm::no_peer, 2);
                             }};
    if (comm.rank() == 0) {
      talk.post(1, 1);
    }
    while (latest == 0) {
      comm.wait(talk.flush());
      std::this_thread::yield();
    }
    expect_equal(latest, 2 - comm.rank());
    comm.wait(talk.finish());
  });
}

TEST_CASE("finish can be a request, and what the program posts meanwhile belongs to the next round") {
  run_plain_job(3, [](Communicator& comm) {
    std::array<int, 2> sums{};
    rm::Dispatcher<int> first{comm, [&](int /*source*/, int value) { sums[0] += value; }};
    rm::Dispatcher<int> second{comm, [&](int /*source*/, int value) { sums[1] += value; }};
    const int next = (comm.rank() + 1) % comm.size();
    first.post(next, 1);
    second.post(next, 10);
    auto first_round = comm.start(first.finish());
    auto second_round = comm.start(second.finish());
    first.post(next, 100);
    expect_equal(comm.wait(rm::allreduce(comm, 1, rm::sum)), comm.size());
    comm.wait(rm::wait_all(std::move(second_round), std::move(first_round)));
    expect_equal(sums, {1, 10});
    comm.wait(first.finish());
    expect_equal(sums, {101, 10});
  });
}
