// Sends and receives: what arrives, in which order, and what is refused.
#include <doctest/doctest.h>

#include <limits>
#include <map>
#include <span>

#include "support/job.hpp"

namespace {

struct Order {
  std::string name;
  std::map<int, std::optional<double>> prices;
  bool operator==(const Order&) const = default;
};

struct CheapOrder {
  std::string name;
  std::map<int, std::optional<float>> prices;
};

}  // namespace

TEST_CASE("a communicator knows its ranks") {
  for (const int ranks : {1, 3}) {
    run_job(ranks, [ranks](Communicator& comm) -> Steps {
      expect_equal(comm.size(), ranks);
      expect_equal(comm.local_size(), ranks);
      expect_equal(comm.local_rank(), comm.rank());
      expect_equal(comm.world_rank(ranks - 1), ranks - 1);
      for (int peer = 0; peer < ranks; ++peer) {
        co_await comm.send(peer, comm.rank());
      }
      for (int peer = 0; peer < ranks; ++peer) {
        expect_equal(co_await comm.recv<int>(peer), peer);
      }
    });
  }
}

TEST_CASE("values arrive whole, from a peer or from this rank, and views arrive as containers") {
  run_job(2, [](Communicator& comm) -> Steps {
    for (const int peer : {0, 1}) {
      const Order order{"tea", {{1, 2.5}, {2, std::nullopt}}};
      const std::array<std::uint32_t, 3> three{1, 2, 3};
      const Words same(three.begin(), three.end());
      const int to = peer ^ comm.rank();
      co_await comm.send(to, order);
      co_await comm.send(to, "a literal");
      co_await comm.send(to, three);
      co_await comm.send(to, std::span(same));
      expect_equal(co_await comm.recv<Order>(to), order);
      expect_equal(co_await comm.recv<std::string>(to), "a literal");
      expect_equal(co_await comm.recv<Words>(to), same);
      expect_equal(co_await comm.recv<std::array<std::uint32_t, 3>>(to), three);
    }
  });
}

TEST_CASE("an array of characters loses no byte, and only a string ends at its NUL") {
  run_job(2, [](Communicator& comm) -> Steps {
    using Letters = std::vector<char>;
    const char mask[6] = {1, 1, 0, 1, 0, 0};
    char word[6] = {'h', 'i', 0, 'o', 'l', 'd'};
    const int peer = 1 - comm.rank();
    expect_equal(co_await comm.sendrecv<Letters>(peer, mask, peer), Letters(mask, mask + 6));
    expect_equal(co_await comm.sendrecv<Letters>(peer, word, peer), Letters(word, word + 6));
    expect_equal(co_await comm.sendrecv<std::string>(peer, word, peer), "hi");
    expect_equal(co_await comm.sendrecv<Letters>(peer, "hi", peer), Letters(word, word + 2));
    expect_equal((co_await comm.sendrecv<std::u8string>(peer, u8"hi", peer)).size(), 2);
    expect_equal(co_await comm.sendrecv<std::string>(peer, std::string(word, 6), peer), std::string(word, 6));
    char target[6] = {};
    expect_equal(co_await comm.sendrecv_into(peer, word, peer, target), 6);
    expect_equal(target[5], 'd');

    co_await comm.send(comm.rank(), word);
    std::ignore = comm.start(comm.recv<std::string>(comm.rank()));  // dropped, so the message is put back
    expect_equal(co_await comm.recv<std::string>(comm.rank()), "hi");

    expect_equal((co_await rm::allgather(comm, word)).front(), "hi");
    expect_equal((co_await rm::allgather(comm, mask)).front(), std::string(mask, 6));
  });
}

TEST_CASE("thousands of receives and messages are matched in their order") {
  run_job(2,
          [](Communicator& comm) -> Steps {
            constexpr int count = 3000;
            constexpr int tags = 700;
            const int peer = 1 - comm.rank();
            std::vector<rm::Request<int>> receives;
            std::vector<rm::Request<>> sends;
            const auto start_receives = [&](int first, int end) {
              for (int number = first; number < end; ++number) {
                receives.push_back(comm.start(comm.recv<int>(peer, number % tags)));
              }
            };
            start_receives(0, count / 2);
            sends.reserve(count);
            for (int number = 0; number < count; ++number) {
              sends.push_back(comm.start(comm.send(peer, +number, number % tags)));
            }
            co_await comm.sendrecv<bool>(peer, true, peer, tags);
            start_receives(count / 2, count);
            const std::vector<int> received = co_await rm::wait_all(receives);
            expect(std::ranges::equal(received, std::views::iota(0, count)), "each receive has its own message");
            co_await rm::wait_all(sends);
          },
          {.buffer_bytes = 100 * kibibyte});
}

TEST_CASE("messages of one sender and tag keep their order, whatever their sizes") {
  run_job(2, [](Communicator& comm) -> Steps {
    constexpr std::array<std::size_t, 10> sizes{3 * mebibyte, 0, 8, 12, 600 * kibibyte, 4, mebibyte, 8192, 0, 70'000};
    std::vector<rm::Request<void>> sends;
    sends.reserve(sizes.size());
    for (const std::size_t bytes : sizes) {
      sends.push_back(comm.start(comm.send(1 - comm.rank(), sample_words(words_in(bytes), comm.rank()))));
    }
    for (const std::size_t bytes : sizes) {
      const Words received = co_await comm.recv<Words>(1 - comm.rank());
      expect_equal(received, sample_words(words_in(bytes), 1 - comm.rank()));
    }
    for (rm::Request<void>& send : sends) {
      co_await send.wait();
    }
  });
}

TEST_CASE("tags have 64 bits, and come from integers and both kinds of enumeration") {
  run_job(2, [](Communicator& comm) -> Steps {
    enum class Plain : std::uint8_t { seven = 7 };
    using Step = rm::TaggedEnum<"READY", rm::Enumerator{"EXIT", 10}>;
    const std::array<std::uint64_t, 6> numbers{0, 7, 10, 1ULL << 32, 1ULL << 63, ~0ULL};
    const std::array<rm::Tag, 6> tags{rm::Tag(), Plain::seven, Step::of<"EXIT">, numbers[3], numbers[4], -1};
    for (std::size_t index = 0; index < tags.size(); ++index) {
      co_await comm.send(1 - comm.rank(), numbers[index], tags[index]);
    }
    for (std::size_t index = numbers.size(); index-- > 0;) {
      expect_equal(co_await comm.recv<std::uint64_t>(1 - comm.rank(), numbers[index]), numbers[index]);
    }
  });
}

TEST_CASE("no_peer does nothing, so the ends of a line need no special case") {
  run_job(3, [](Communicator& comm) -> Steps {
    const int left = comm.rank() == 0 ? rm::no_peer : comm.rank() - 1;
    const int right = comm.rank() == 2 ? rm::no_peer : comm.rank() + 1;
    expect_equal(co_await comm.sendrecv<int>(right, comm.rank() + 1, left), comm.rank());

    Words halo(1, 99);
    co_await comm.send(rm::no_peer, halo);
    expect_equal(co_await comm.recv<int>(rm::no_peer), 0);
    expect_equal(co_await comm.recv_into(rm::no_peer, halo), 0);
    expect_equal(co_await comm.recv_for<int>(rm::no_peer, 1h), std::nullopt);
    expect_equal(halo, {99});
  });
}

TEST_CASE("recv_any names the source, and keeps each sender's order") {
  run_job(4, [](Communicator& comm) -> Steps {
    constexpr int each = 20;
    for (int index = 0; index < each; ++index) {
      co_await comm.send(0, 100 * comm.rank() + index, 5);
    }
    std::vector<int> seen(at(comm.size()));
    for (int count = 0; comm.rank() == 0 && count < each * comm.size(); ++count) {
      const rm::Received<int> received = co_await comm.recv_any<int>(5);
      expect_equal(received.value, 100 * received.source + seen.at(at(received.source))++);
    }
  });
}

TEST_CASE("recv_into fills the front of a span") {
  run_job(2, [](Communicator& comm) -> Steps {
    const int other = 1 - comm.rank();
    const std::vector<std::string> names{"one", "two"};
    co_await comm.send(other, Words(2, 5));
    co_await comm.send(other, Words());
    co_await comm.send(other, names);
    Words words(3, 9);
    expect_equal(co_await comm.recv_into(other, words), 2);
    expect_equal(co_await comm.recv_into(other, words), 0);
    expect_equal(words, {5, 5, 9});
    std::vector<std::string> received(3, "old");
    expect_equal(co_await comm.recv_into(other, received), 2);
    expect_equal(received, {"one", "two", "old"});
  });
}

TEST_CASE("sendrecv_into shifts one buffer round a ring, with no buffering") {
  for (const int ranks : {1, 2, 3}) {
    run_job(ranks,
            [](Communicator& comm) -> Steps {
              const int next = (comm.rank() + 1) % comm.size();
              const int previous = (comm.rank() + comm.size() - 1) % comm.size();
              Words words = sample_words(400'000, comm.rank());
              expect_equal(co_await comm.sendrecv_into(next, words, previous, words), words.size());
              expect_equal(words, sample_words(words.size(), previous));
            },
            {.buffer_bytes = 0});
  }
}

TEST_CASE("a wrong type or a short span is refused, and the message stays") {
  run_job(2, [](Communicator& comm) -> Steps {
    const int other = 1 - comm.rank();
    for (const std::size_t count : {3U, 300'000U}) {
      Words small(2, 9);
      auto posted_first = comm.start(comm.recv<float>(other));
      co_await rm::barrier(comm);
      auto sending = comm.start(comm.send(other, sample_words(count, comm.rank())));
      co_await expect_error(posted_first.wait(), Errc::mismatch,
                            concat("rank ", other, " sent ", count, " x uint32, this rank expects float"), other);
      co_await expect_error(comm.recv_any<int>(), Errc::mismatch, "expects int32", other);
      co_await expect_error(comm.recv_into(other, small), Errc::truncated, "has room for 2", other);
      co_await expect_error(comm.recv<std::array<std::uint32_t, 2>>(other), Errc::truncated, "room for 2", other);
      expect_equal(small, {9, 9});
      const Words received = co_await comm.recv<Words>(other);
      expect_equal(received, sample_words(count, other));
      co_await sending.wait();
    }
  });
}

TEST_CASE("a rank out of range is refused before anything is sent") {
  run_job(2, [](Communicator& comm) -> Steps {
    const int own = comm.rank();
    co_await expect_error(comm.send(2, 1), Errc::invalid_argument, "send: rank 2 is out of range...0 to 1", -1);
    co_await expect_error(comm.recv<int>(-1), Errc::invalid_argument, "recv: rank -1 is out of range");
    co_await expect_error(comm.sendrecv<int>(own, 1, 2), Errc::invalid_argument, "sendrecv: rank 2");
    expect_error([&] { comm.world_rank(2); }, Errc::invalid_argument, "world_rank: rank 2");
    expect_equal(co_await comm.recv_for<int>(own, 0ms), std::nullopt);
  });
}

TEST_CASE("an operation starts when it is awaited, owning an rvalue and borrowing an lvalue") {
  run_job(1, [](Communicator& comm) -> Steps {
    std::string text = "before";
    Steps borrowing = comm.send(0, text);
    Steps owning = comm.send(0, std::string(100, 'x'));
    text = "after";
    co_await std::move(owning);
    co_await std::move(borrowing);
    expect_equal(co_await comm.recv<std::string>(0), std::string(100, 'x'));
    expect_equal(co_await comm.recv<std::string>(0), "after");
  });
}

TEST_CASE("what a finished rank sent still arrives, and nothing more is waited for") {
  run_job(3, [](Communicator& comm) -> Steps {
    const Words words = sample_words(100'000, 0);
    if (comm.rank() == 1) {
      co_await comm.send(0, words);
    } else if (comm.rank() == 0) {
      co_await pause_for(50ms);
      co_await expect_error(comm.recv<int>(1, 8), Errc::peer_lost, "rank 1 has finished", 1);
      expect_equal(co_await comm.recv<Words>(1), words);
      co_await expect_error(comm.send(1, 1), Errc::peer_lost, "rank 1 has finished", 1);
      co_await expect_error(comm.recv_any<int>(), Errc::peer_lost, "no other rank is left");
    }
  });
}

TEST_CASE("a receive never takes a message ahead of one that was started before it") {
  run_job(2, [](Communicator& comm) -> Steps {
    for (int round = 0; round < 300; round += 3) {
      if (comm.rank() == 0) {
        co_await comm.recv<bool>(1);
        for (int value = round; value < round + 3; ++value) {
          co_await comm.send(1, value);
        }
        continue;
      }
      rm::Request<rm::Received<int>> first = comm.start(comm.recv_any<int>());
      co_await comm.send(0, true);
      const int second = co_await comm.recv<int>(0);
      const rm::Received<int> third = co_await comm.recv_any<int>();
      const rm::Received<int> earliest = co_await first.wait();
      expect(earliest.value == round && second == round + 1 && third.value == round + 2, "they came in order");
    }
  });
}

TEST_CASE("another struct is refused with both structures") {
  run_job(2, [](Communicator& comm) -> Steps {
    if (comm.rank() == 1) {
      const std::vector<Order> orders(3);
      co_await comm.send(0, orders);
    } else {
      co_await expect_error(comm.recv<std::vector<CheapOrder>>(1), Errc::mismatch,
                            "rank 1 sent 3 x struct {string, sequence of tuple {int32, optional double}}, this rank "
                            "expects sequence of struct {string, sequence of tuple {int32, optional float}}; they "
                            "first differ in member 2 of member 2: optional double and optional float",
                            1);
    }
  });
}
