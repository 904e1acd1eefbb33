// What no library can beat: floors ring|memcpy MILLISECONDS round_trip:BYTES...
//
// "ring" is the round trip through a bare pair of rings, with no matching or checks. "memcpy" copies the bytes there
// and back within one process.
#include <sys/mman.h>

#include <cstring>
#include <string_view>

#include <rankmesh/transport/detail/shm/ring.hpp>

#include "cases.hpp"
#include "forked.hpp"

namespace {

using namespace rankmesh::detail;

class BareRings {
 public:
  static constexpr std::uint32_t capacity = 256 * kibibyte;
  static constexpr std::size_t footprint = RingEnd::footprint(capacity);

  BareRings(std::byte* memory, int rank)
      : writer_(memory + (rank == 0 ? 0 : footprint), capacity),
        reader_(memory + (rank == 0 ? footprint : 0), capacity) {}

  void repeat(bench::Data& data, int iterations) {
    const rankmesh::Bytes out = std::as_writable_bytes(std::span(data.out));
    bench::repeat_blocking(data, iterations, [&](int /*iteration*/) {
      data.rank == 0 ? send(std::as_bytes(std::span(data.in))) : receive(out);
      data.rank == 0 ? receive(out) : send(out);
    });
  }

  double longest(double time) {
    double theirs = 0;
    send(bytes_of(time));
    receive(writable_bytes_of(theirs));
    return std::max(time, theirs);
  }

 private:
  void send(rankmesh::ConstBytes bytes) {
    for (rankmesh::ConstBytes none; !bytes.empty();) {
      writer_.write(bytes, none);
    }
  }

  void receive(rankmesh::Bytes into) {
    while (!into.empty()) {
      if (reader_.readable()) {
        into = into.subspan(reader_.read(into));
        reader_.report();
      }
    }
  }

  RingWriter writer_;
  RingReader reader_;
};

struct Copies {
  static void repeat(bench::Data& data, int iterations) {
    void* (*const volatile copy)(void*, const void*, std::size_t) = std::memcpy;
    bench::repeat_blocking(data, iterations, [&](int /*iteration*/) {
      copy(data.out.data(), data.in.data(), data.in.size() * sizeof(float));
      copy(data.in.data(), data.out.data(), data.in.size() * sizeof(float));
    });
  }

  static double longest(double time) { return time; }
};

}  // namespace

int main(int argc, char** argv) {
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  if (std::string_view(arguments[1]) == "memcpy") {
    Copies copies;
    bench::time_cases(copies, 0, 1, arguments.subspan(2));
    return 0;
  }
  void* memory = ::mmap(nullptr, 2 * BareRings::footprint, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  bench::expect(memory != MAP_FAILED);
  return bench::on_forked_ranks(2, [&](int rank) {
    BareRings rings(static_cast<std::byte*>(memory), rank);
    bench::time_cases(rings, rank, 2, arguments.subspan(2));
  });
}
