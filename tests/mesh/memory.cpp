// What the mesh does with memory: it buffers within a budget, and allocates nothing once it is warm.
#include <doctest/doctest.h>

#include <cstdlib>
#include <thread>
#include <utility>

#include "support/job.hpp"
#include "util/allocation_count.hpp"

namespace {

thread_local std::size_t aligned_allocations = 0;

std::size_t all_allocations_so_far() {
  return allocations_so_far() + aligned_allocations;
}

Steps flood(Communicator& comm, std::size_t bytes, int count, int& sent) {
  for (; sent < count; ++sent) {
    co_await comm.send(1, sample_words(words_in(bytes), sent), 1);
  }
}

constexpr int batches = 16;
constexpr int batch_length = 20;
constexpr int most_in_flight = 32;

/// Takes the pools as far as timing ever could: each rank in turn is late, so that the others have to sleep, and it
/// finds more messages waiting than it ever will again. They are enough for credit to go back, too.
Steps warm_up(Communicator& comm, std::size_t words) {
  const Words out(words, 1);
  const int count = words > 100 ? 6 : 40 * most_in_flight;
  for (int late = 0; late < comm.size(); ++late) {
    std::vector<rm::Request<>> sends;
    for (int index = 0; index < count && comm.rank() != late; ++index) {
      sends.emplace_back(comm.start(comm.send(late, out, 1)));
    }
    co_await rm::wait_all(sends);
    co_await pause_for(comm.rank() == late ? 5ms : 0ms);
    co_await meet_by_messages(comm);
    for (int index = 0; index < count * (comm.size() - 1) && comm.rank() == late; ++index) {
      co_await comm.recv_any<Words>(1);
    }
    // Nothing else may come meanwhile, or its smaller buffer would be the next to be used.
    for (int peer = 0; peer < comm.size() && comm.rank() == late; ++peer) {
      co_await comm.send(peer, true, 2);
    }
    co_await comm.recv<bool>(late, 2);
  }
}

/// In each batch another rank is late, so that the others go through the event loop and sleep.
void be_late_in_turn(const Communicator& comm, int batch) {
  std::this_thread::sleep_for(batch % comm.size() == comm.rank() ? 5ms : 0ms);
}

/// Until every rank has been late twice, the batches are the last step of warming up. After that, an order of events
/// that has not come before may enlarge a pool once. Whatever allocates for each call or sleep does so in many batches.
class BatchCheck {
 public:
  void operator()(const Communicator& comm, int batch, std::size_t allocations_before) {
    const std::size_t allocations = all_allocations_so_far() - allocations_before;
    if (batch >= 2 * comm.size() && allocations > 0) {
      expect(!std::exchange(has_grown_, true), concat("batch ", batch, " allocates nothing, not ", allocations));
    }
  }

 private:
  bool has_grown_ = false;
};

template <std::invocable Round>
Steps expect_no_allocation(Communicator& comm, Round& round) {
  BatchCheck check_batch;
  for (int batch = 0; batch < batches; ++batch) {
    const std::size_t before = all_allocations_so_far();
    be_late_in_turn(comm, batch);
    for (int count = 0; count < batch_length; ++count) {
      co_await round();
    }
    check_batch(comm, batch, before);
  }
  co_await rm::barrier(comm);  // the news that a peer has finished takes memory
}

/// Each rank sends some numbers to the other, all at once.
class Exchange {
 public:
  explicit Exchange(Communicator& comm) : comm_(comm) { requests.reserve(2 * numbers_.size()); }

  void start() {
    requests.clear();
    for (std::size_t index = 0; index < numbers_.size(); ++index) {
      requests.emplace_back(comm_.start(comm_.recv_into(1 - comm_.rank(), std::span(numbers_).subspan(index, 1))));
      requests.emplace_back(comm_.start(comm_.send(1 - comm_.rank(), out_)));
    }
  }

  void check() const { expect_equal(numbers_, Words(numbers_.size(), 7)); }

  std::vector<rm::Request<>> requests;

 private:
  Communicator& comm_;
  Words numbers_ = Words(most_in_flight / 2);
  Words out_ = Words(1, 7);
};

class SharedNumber {
 public:
  explicit SharedNumber(std::shared_ptr<int> number) : number_(std::move(number)) {}
  int get() const { return *number_; }

 private:
  std::shared_ptr<int> number_;
};

}  // namespace

template <>
struct rankmesh::Serializer<SharedNumber> {
  static constexpr std::string_view name = "SharedNumber";
  static int save(const SharedNumber& number) { return number.get(); }
  static SharedNumber load(int number) { return SharedNumber(std::make_shared<int>(number)); }
};

// Asio takes coroutine frames and handlers from here, not from operator new.
extern "C" void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  ++aligned_allocations;
  void* memory = nullptr;
  return ::posix_memalign(&memory, std::max(alignment, sizeof(void*)), size) == 0 ? memory : nullptr;
}

TEST_CASE("a flood suspends its sender at the receiver's budget, and other tags still pass") {
  constexpr std::size_t budget = 256 * kibibyte;
  for (const std::size_t bytes : {kibibyte, 50 * kibibyte}) {
    run_job(2,
            [bytes](Communicator& comm) -> Steps {
              const int count = static_cast<int>(3 * budget / bytes);
              if (comm.rank() == 1) {
                while (true) {
                  const bool more = co_await comm.sendrecv<bool>(0, true, 0);
                  if (!more) {
                    break;
                  }
                }
                for (int index = 0; index < count; ++index) {
                  const Words received = co_await comm.recv<Words>(0, 1);
                  expect_equal(received, sample_words(words_in(bytes), index));
                }
                co_return;
              }
              int sent = 0;
              auto flooding = comm.start(flood(comm, bytes, count, sent));
              // The receiver is draining its links during each exchange, so the flood goes as far as it is let.
              for (int quiet = 0; quiet < 20 || at(sent) * bytes < budget / 2;) {
                const int before = sent;
                co_await pause_for(1ms);
                co_await comm.sendrecv<bool>(1, true, 1);
                quiet = sent == before ? quiet + 1 : 0;
              }
              expect(at(sent) * bytes <= budget && !flooding.done(),
                     concat("the flood stopped, after ", sent, " messages"));
              co_await comm.sendrecv<bool>(1, false, 1);
              co_await flooding.wait();
            },
            {.buffer_bytes = budget});
  }
}

TEST_CASE("two ranks that each send 16 MiB before receiving do not deadlock") {
  run_job(2, [](Communicator& comm) -> Steps {
    const int other = 1 - comm.rank();
    co_await comm.send(other, sample_words(words_in(16 * mebibyte), comm.rank()));
    const Words received = co_await comm.recv<Words>(other);
    expect_equal(received, sample_words(words_in(16 * mebibyte), other));
  });
}

TEST_CASE("a rank that waits for one peer drains the others") {
  run_job(3, [](Communicator& comm) -> Steps {
    const Words words = sample_words(words_in(4 * mebibyte), 0);
    if (comm.rank() == 0) {
      co_await comm.send(1, words);
      co_await comm.send(2, true);
    } else if (comm.rank() == 1) {
      co_await comm.recv<bool>(2);
      expect_equal(co_await comm.recv<Words>(0), words);
    } else {
      co_await comm.recv<bool>(0);
      co_await comm.send(1, true);
    }
  });
}

TEST_CASE("past the budget, a posted receive still proceeds") {
  run_job(2,
          [](Communicator& comm) -> Steps {
            constexpr int count = 100;
            const auto message = [](int tag) { return sample_words(at(tag % 4) * 300, tag); };
            std::vector<rm::Request<void>> sends;
            sends.reserve(count);
            for (int tag = 0; tag < count; ++tag) {
              sends.push_back(comm.start(comm.send(1 - comm.rank(), message(tag), tag)));
            }
            for (int tag = count - 1; tag >= 0; --tag) {
              const Words received = co_await comm.recv<Words>(1 - comm.rank(), tag);
              expect_equal(received, message(tag));
            }
            for (rm::Request<void>& send : sends) {
              co_await send.wait();
            }
          },
          {.buffer_bytes = 0});
}

TEST_CASE("ranks that finish without receiving each other's messages do not wait for ever") {
  run_job(2,
          [](Communicator& comm) -> Steps {
            const auto unwanted = comm.start(comm.send(1 - comm.rank(), Words(100'000)));
            expect(!unwanted.done(), "the send awaits its receiver");
            co_await rm::barrier(comm);
          },
          {.buffer_bytes = 0});
}

TEST_CASE("a warm send and recv_into allocate nothing") {
  run_job(2, [](Communicator& comm) -> Steps {
    for (const std::size_t count : {2U, 20'000U}) {
      const Words out(count, 3);
      Words in(count);
      co_await warm_up(comm, count);
      const auto exchange = [&] { return comm.sendrecv_into(1 - comm.rank(), out, 1 - comm.rank(), in); };
      co_await expect_no_allocation(comm, exchange);
      expect_equal(in, out);
    }
  });
}

TEST_CASE("warm views and halos allocate nothing") {
  run_job(2, [](Communicator& comm) -> Steps {
    constexpr std::size_t rows = 5000;
    const int other = 1 - comm.rank();
    const rm::Halo<2> halo{rm::ProcessGrid<2>(comm, {.shape = {1, 2}, .periodic = {true, false}}), {rows - 2, 1}};
    Words field(rows * 3, 3);
    const auto left = rm::strided(field.data(), rows, 3);
    const auto right = rm::strided(field.data() + 2, rows, 3);
    const auto shift = [&] { return comm.sendrecv_into(other, left, other, right); };
    const auto exchange = [&] { return halo.exchange(field); };
    co_await warm_up(comm, rows);
    co_await expect_no_allocation(comm, shift);
    co_await expect_no_allocation(comm, exchange);
  });
}

TEST_CASE("warm requests allocate nothing") {
  run_job(2, [](Communicator& comm) -> Steps {
    Exchange exchange(comm);
    co_await warm_up(comm, 1);
    const auto all_at_once = [&] {
      exchange.start();
      return rm::wait_all(exchange.requests);
    };
    co_await expect_no_allocation(comm, all_at_once);
    exchange.check();
  });
}

TEST_CASE("a plain worker's warm requests and waits allocate nothing") {
  run_plain_job(2, [](Communicator& comm) {
    Exchange exchange(comm);
    const auto unrelated = comm.start(comm.recv<int>(1 - comm.rank(), 9));
    comm.wait(warm_up(comm, 1));
    BatchCheck check_batch;
    for (int batch = 0; batch < batches; ++batch) {
      const std::size_t before = all_allocations_so_far();
      be_late_in_turn(comm, batch);
      for (int count = 0; count < batch_length; ++count) {
        exchange.start();
        comm.wait(exchange.requests.back().wait());
        while (const std::optional<std::size_t> index = comm.wait(rm::wait_any(exchange.requests))) {
          comm.wait(exchange.requests[*index].wait());
        }
        expect_equal(comm.wait(rm::allreduce(comm, count, rm::sum)), 2 * count);
        comm.wait(comm.progress());
      }
      check_batch(comm, batch, before);
    }
    comm.wait(rm::barrier(comm));
    exchange.check();
  });
}

TEST_CASE("a warm allreduce_into allocates nothing") {
  run_on_world_and_group(3, [](Communicator& comm) -> Steps {
    for (const std::size_t count : {2U, 20'000U}) {
      const Words in(count, 3);
      Words out(count);
      co_await warm_up(comm, count);
      const auto reduce = [&] { return rm::allreduce_into(comm, in, out, rm::sum); };
      co_await expect_no_allocation(comm, reduce);
      expect_equal(out, Words(count, 9));
    }
  });
}

TEST_CASE("the other collectives into a buffer allocate nothing once they are warm") {
  run_job(3, [](Communicator& comm) -> Steps {
    const std::array counts{2, 2, 2};
    const Words one(2, 1);
    const Words all(6, 1);
    Words part(2);
    Words whole(6);
    const std::array<std::function<Steps()>, 7> calls{
        [&] { return rm::reduce_into(comm, one, part, rm::sum, 1); },
        [&] { return rm::scan_into(comm, one, part, rm::sum); },
        [&] { return rm::gather_into(comm, one, whole, 1); },
        [&] { return rm::scatter_into(comm, all, part, 1); },
        [&] { return rm::reduce_scatter_into(comm, all, part, rm::sum); },
        [&] { return rm::allgather_into(comm, one, whole, counts); },
        [&] { return rm::alltoall_into(comm, all, counts, whole, counts); }};
    std::size_t turn = 0;
    const auto next_call = [&] { return calls[turn++ % calls.size()](); };
    co_await warm_up(comm, 6);
    co_await expect_no_allocation(comm, next_call);
    expect_equal(whole, all);
  });
}

TEST_CASE("a started send frees the value that it owns once that has left") {
  run_job(1, [](Communicator& comm) -> Steps {
    auto number = std::make_shared<int>(4);
    const std::weak_ptr<int> alive = number;
    auto sending = comm.start(comm.send(0, SharedNumber(std::move(number))));
    expect(alive.expired(), "the value is gone before the request is awaited");
    co_await sending.wait();
  });
}
