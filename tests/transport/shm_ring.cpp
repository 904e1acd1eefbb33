// The shared ring, stepped from one thread.
#include <doctest/doctest.h>

#include <memory>
#include <random>

#include <rankmesh/transport/detail/shm/ring.hpp>

#include "support/samples.hpp"

namespace detail = rankmesh::detail;
using rankmesh::Bytes;
using rankmesh::ConstBytes;

namespace {

struct Ring {
  static constexpr std::uint32_t capacity = 4096;

  /// Gives how many bytes one write took.
  std::size_t write(ConstBytes first, ConstBytes second = {}) {
    const std::size_t total = first.size() + second.size();
    writer.write(first, second);
    return total - first.size() - second.size();
  }

  alignas(detail::RingHead) std::array<std::byte, detail::RingEnd::footprint(capacity)> memory{};
  detail::RingWriter writer{memory.data(), capacity};
  detail::RingReader reader{memory.data(), capacity};
};

}  // namespace

TEST_CASE("a ring of zeros is empty, and a header with a short body takes one cell") {
  Ring ring;
  CHECK_FALSE(ring.reader.readable());
  std::array<std::byte, 100> bytes{};
  CHECK(ring.write(ConstBytes(bytes).first(48), ConstBytes(bytes).first(8)) == 56);
  REQUIRE(ring.reader.readable());
  CHECK(ring.reader.read(bytes) == 56);
  CHECK_FALSE(ring.reader.readable());
}

TEST_CASE("a full ring takes more only after the reader has reported") {
  for (const std::size_t size : {1U, 500U}) {
    Ring ring;
    std::vector<std::byte> bytes(size);
    std::size_t cells = 0;
    while (ring.write(bytes) > 0) {
      REQUIRE(++cells <= detail::RingHead::cell_count);
    }
    do {
      CHECK(ring.write(bytes) == 0);
      REQUIRE(ring.reader.readable());
      ring.reader.read(bytes);
    } while (!ring.reader.report());
    CHECK(ring.write(bytes) > 0);
  }
}

TEST_CASE("the stream survives any interleaving of writes and reads of any size") {
  for (const unsigned longest : {3U, 70U, 3000U}) {
    Ring ring;
    std::mt19937 random(longest);
    const Words sent = sample_words(std::size_t{400} * longest, 0);
    Words received(sent.size());
    Bytes unfilled = std::as_writable_bytes(std::span(received));
    ConstBytes unsent = std::as_bytes(std::span(sent));
    while (!unfilled.empty()) {
      for (auto count = random() % 400; count > 0 && !unsent.empty(); --count) {
        const ConstBytes first = detail::slice(unsent, 0, 1 + random() % longest);
        unsent = unsent.subspan(ring.write(first, detail::slice(unsent, first.size(), random() % longest)));
      }
      for (auto count = random() % 800; count > 0 && ring.reader.readable(); --count) {
        unfilled = unfilled.subspan(ring.reader.read(detail::slice(unfilled, 0, 1 + random() % longest)));
        ring.reader.report();
      }
    }
    CHECK(received == sent);
  }
}
