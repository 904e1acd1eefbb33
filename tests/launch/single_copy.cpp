// Long messages that a receiver reads from its sender's memory: with a drop, with a death, and where that is forbidden.
#include <doctest/doctest.h>

#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <thread>

#include "support/job.hpp"
#include "support/shared_page.hpp"

namespace {

bool copies_once(const Communicator& comm) {
  return rm::detail::Access::group(comm)->placement->single_copy;
}

bool machine_allows_single_copy() {
  const bool allowed = rm::run_on_local_network(2, copies_once, {.transport = "shm"}).front();
  WARN_MESSAGE(allowed, "this machine forbids process_vm_readv, so a test of single copies is skipped");
  return allowed;
}

void run_pair(const PlainWorker& worker) {
  CHECK_NOTHROW(rm::run_on_local_network(2, worker, {.transport = "shm"}));
}

void forbid_reading_this_process() {
  constexpr uid_t nobody = 65534;
  expect((::geteuid() != 0 || ::setuid(nobody) == 0) && ::prctl(PR_SET_DUMPABLE, 0) == 0, "reading is forbidden");
}

void exchange_long_values(Communicator& comm) {
  const int other = 1 - comm.rank();
  for (const std::size_t bytes : {200 * kibibyte, 8 * mebibyte}) {
    const Words mine = sample_words(words_in(bytes), comm.rank());
    const Words theirs = sample_words(mine.size(), other);
    expect_equal(comm.wait(comm.sendrecv<Words>(other, mine, other)), theirs);
    expect_equal(comm.wait(rm::allgather(comm, mine)).at(at(other)), theirs);
    expect_equal(comm.wait(rm::alltoall(comm, std::vector(2, mine))).at(at(other)), theirs);
  }
}

class CountingTransport : public rm::ShmTransport {
 public:
  CountingTransport(const rm::Bootstrap& bootstrap, std::atomic<std::size_t>& written)
      : ShmTransport(bootstrap), written_(&written) {}

  rm::IoResult write(int peer, rm::ConstBytes head, rm::ConstBytes body) {
    const rm::IoResult result = ShmTransport::write(peer, head, body);
    *written_ += result.bytes;
    return result;
  }

 private:
  std::atomic<std::size_t>* written_;
};

std::size_t resident_shared_bytes() {
  std::ifstream status("/proc/self/status");
  std::size_t kibibytes = 0;
  for (std::string word; status >> word && word != "RssShmem:";) {
  }
  expect(static_cast<bool>(status >> kibibytes), "the kernel tells how much shared memory is resident");
  return kibibytes * kibibyte;
}

}  // namespace

TEST_CASE("a long message arrives while its sender computes") {
  if (!machine_allows_single_copy()) {
    return;
  }
  const SharedPage<std::atomic<bool>> arrived;
  run_pair([&](Communicator& comm) {
    const Words words = sample_words(words_in(9 * mebibyte), 0);
    if (comm.rank() == 0) {
      auto sending = comm.start(comm.send(1, words));
      block_until([&] { return arrived->load(); });
      comm.wait(sending.wait());
    } else {
      expect_equal(comm.wait(comm.recv<Words>(0)), words);
      *arrived = true;
    }
  });
}

TEST_CASE("a send that fits in the ring ends while its receiver computes, whether it is waited or polled for") {
  for (const bool polls : {false, true}) {
    const SharedPage<std::atomic<bool>> sent;
    run_pair([&](Communicator& comm) {
      Words words = sample_words(words_in(200 * kibibyte), 0);
      if (comm.rank() == 0) {
        auto sending = comm.start(comm.send(1, words));
        while (polls && !sending.done()) {
          comm.wait(comm.progress());
        }
        comm.wait(sending.wait());
        std::ranges::fill(words, 0);
        *sent = true;
      } else {
        block_until([&] { return sent->load(); });
        expect_equal(comm.wait(comm.recv<Words>(0)), words);
      }
    });
  }
}

TEST_CASE("a send that is dropped and overwritten at any moment still delivers its own bytes") {
  run_pair([](Communicator& comm) {
    for (int round = 0; round < 60; ++round) {
      Words words = sample_words(words_in(round % 2 == 0 ? 200 * kibibyte : 5 * mebibyte), round);
      comm.wait(rm::barrier(comm));
      if (comm.rank() == 0) {
        auto sending = comm.start(comm.send(1, words));
        std::this_thread::sleep_for(round * round * 1us / 2);
        sending = {};
        std::fill(words.rbegin(), words.rend(), 0);
      } else {
        expect_equal(comm.wait(comm.recv<Words>(0)), words);
      }
    }
  });
}

TEST_CASE("a receive that is dropped in the middle of a long message leaves all of it to the next") {
  run_pair([](Communicator& comm) {
    const Words words = sample_words(words_in(20 * mebibyte), 0);
    if (comm.rank() == 0) {
      auto sending = comm.start(comm.send(1, words));
      comm.wait(sending.wait());
      return;
    }
    Words buffer(words.size());
    auto receiving = comm.start(comm.recv_into(0, buffer));
    while (buffer.front() == 0) {
      comm.wait(comm.progress());
    }
    const bool is_over = receiving.done();
    receiving = {};
    expect_equal(is_over ? buffer : comm.wait(comm.recv<Words>(0)), words);
  });
}

TEST_CASE("a death on either side of a lent message is reported on the other") {
  for (const bool sender_dies : {false, true}) {
    const SharedPage<std::atomic<bool>> lent;
    const SharedPage<std::atomic<pid_t>> victim;
    const auto worker = [&](Communicator& comm) {
      const Words words = sample_words(words_in(mebibyte), 0);
      const bool sends = sender_dies == (comm.rank() == 1);
      rm::Request<> sending = sends ? comm.start(comm.send(1 - comm.rank(), words)) : rm::Request<>();
      if (sends) {
        *lent = true;
      }
      if (comm.rank() == 1) {
        block_until([&] { return lent->load(); });
        *victim = ::getpid();
        std::raise(SIGKILL);
      }
      block_until([&] { return *victim != 0 && ::kill(*victim, 0) != 0; });
      expect_error([&] { sends ? comm.wait(sending.wait()) : void(comm.wait(comm.recv<Words>(1))); }, Errc::peer_lost,
                   "rank 1 died", 1);
      return true;
    };
    CHECK(rm::run_on_local_network(2, worker, {.transport = "shm", .tolerate_failures = true}) ==
          std::vector{true, false});
  }
}

TEST_CASE("ranks that may not read each other's memory exchange long messages all the same") {
  const auto factory = [](rm::Bootstrap& bootstrap) {
    forbid_reading_this_process();
    return rm::ShmTransport(bootstrap);
  };
  const auto worker = [](Communicator& comm) {
    expect(!copies_once(comm) && ::prctl(PR_GET_DUMPABLE) == 0, "nothing has given a rank more rights");
    exchange_long_values(comm);
  };
  CHECK_NOTHROW(rm::run_on_local_network(2, worker, {.transport = factory}));
}

TEST_CASE("reading may become forbidden during a job, in one direction or both") {
  for (const int restricted : {1, 2}) {
    run_pair([&](Communicator& comm) {
      exchange_long_values(comm);
      if (comm.rank() < restricted) {
        forbid_reading_this_process();
      }
      comm.wait(rm::barrier(comm));
      exchange_long_values(comm);
    });
  }
}

TEST_CASE("single copies can be switched off") {
  const auto worker = [](Communicator& comm) {
    expect(!copies_once(comm), "one rank's option counts for its pairs");
    exchange_long_values(comm);
  };
  const rm::LocalOptions options{.transport = "shm", .rank_options = {{{"single_copy", "off"}}, {}}};
  CHECK_NOTHROW(rm::run_on_local_network(2, worker, options));
}

TEST_CASE("a transport that is derived from the shared-memory one sees every byte") {
  const SharedPage<std::atomic<std::size_t>> written;
  const auto factory = [&](rm::Bootstrap& bootstrap) { return CountingTransport(bootstrap, *written); };
  const auto worker = [](Communicator& comm) {
    const int other = 1 - comm.rank();
    for (int round = 0; round < 1000; ++round) {
      expect_equal(comm.wait(comm.sendrecv<int>(other, round, other)), round);
    }
    const Words words(words_in(mebibyte), 7);
    expect_equal(comm.wait(comm.sendrecv<Words>(other, words, other)), words);
  };
  CHECK_NOTHROW(rm::run_on_local_network(2, worker, {.transport = factory}));
  CHECK(*written > 2 * (mebibyte + 1000 * sizeof(rm::detail::FrameHeader)));
}

TEST_CASE("10,000 groups that are all kept take a bounded amount of shared memory") {
  run_pair([](Communicator& comm) {
    std::vector<Communicator> groups;
    const Words in(words_in(512 * kibibyte), 1);
    Words out(in.size());
    for (std::size_t count = 0; count < 10'000; ++count) {
      groups.push_back(comm.wait(comm.split(0)));
      const std::size_t length = count < 50 || count % 1000 == 0 ? in.size() : 2;
      comm.wait(rm::allreduce_into(groups.back(), std::span(in).first(length), std::span(out).first(length), rm::sum));
    }
    expect_equal(out, Words(in.size(), 2));
    expect(resident_shared_bytes() < 80 * mebibyte, concat(resident_shared_bytes(), " bytes are within the windows"));
  });
}
