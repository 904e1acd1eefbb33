// What a rank uses of its machine: nothing for groups that are gone, next to no time while it waits, and any size.
#include <doctest/doctest.h>

#include <sys/mman.h>

#include <cstring>
#include <ctime>
#include <thread>

#include "support/job.hpp"
#include "util/allocation_count.hpp"

namespace {

#if defined(UNDER_SANITIZERS)
constexpr double idle_share = 0.1;
#else
constexpr double idle_share = 0.02;
#endif

std::chrono::nanoseconds processor_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// Zeros that take no memory until they are written.
class SparseBytes {
 public:
  explicit SparseBytes(std::size_t size) {
    void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    expect(memory != MAP_FAILED, "the memory is mapped");
    bytes = {static_cast<std::byte*>(memory), size};
  }
  SparseBytes(const SparseBytes&) = delete;
  SparseBytes& operator=(const SparseBytes&) = delete;
  ~SparseBytes() { ::munmap(bytes.data(), bytes.size()); }

  rm::Bytes bytes;
};

Steps make_and_drop_groups(Communicator& comm, int count) {
  for (int round = 0; round < count; ++round) {
    const Communicator group = co_await comm.split(0);
    co_await group.send(1 - group.rank(), round);  // and nobody receives it
  }
}

}  // namespace

TEST_CASE("10,000 groups leave neither descriptors nor memory behind") {
  run_job(2, [](Communicator& comm) -> Steps {
    co_await make_and_drop_groups(comm, 100);
    const int descriptors = co_await count_descriptors_together(comm);
    const std::ptrdiff_t blocks = allocations_alive();
    co_await make_and_drop_groups(comm, 10'000);
    const int descriptors_after = co_await count_descriptors_together(comm);
    expect_equal(descriptors_after, descriptors);
    expect(allocations_alive() - blocks < 100, concat(allocations_alive() - blocks, " more blocks are few"));
  });
}

TEST_CASE("a rank that waits leaves its core alone") {
  run_job(2, [](Communicator& comm) -> Steps {
    constexpr auto wait = 3s;
    if (comm.rank() == 0) {
      std::this_thread::sleep_for(wait);
      co_await comm.send(1, true);
    } else {
      const std::chrono::nanoseconds before = processor_time();
      co_await comm.recv<bool>(0);
      const std::chrono::duration<double> used = processor_time() - before;
      // A transport without a descriptor is polled a hundred times a second, and this build is not optimized.
      const double allowed = comm.transport().descriptor() < 0 ? 2 * idle_share : idle_share;
      expect(used < allowed * wait, concat(used, " is a small share of the wait"));
    }
  });
}

TEST_CASE("a message of 3 GiB arrives intact" * doctest::test_suite("huge") * doctest::skip()) {
  run_job(2, [](Communicator& comm) -> Steps {
    constexpr std::size_t size = 3072 * mebibyte + 8;
    const SparseBytes message(size);
    for (std::size_t offset = 0; offset < size; offset += 32 * mebibyte) {
      std::memcpy(&message.bytes[offset], &offset, sizeof(offset));
    }
    if (comm.rank() == 0) {
      co_await comm.send(1, message.bytes);
      co_return;
    }
    const SparseBytes target(size);
    std::memset(target.bytes.data(), 1, size);
    const std::size_t count = co_await comm.recv_into(0, target.bytes);
    expect(count == size && std::memcmp(target.bytes.data(), message.bytes.data(), size) == 0, "every byte came");
  });
}
