// One rank's end of the pair of rings that joins it to a neighbour. The mesh uses it directly for short messages.
#pragma once

#include <sys/socket.h>

#include <concepts>
#include <cstddef>
#include <cstdint>

#include <rankmesh/transport/concepts.hpp>
#include <rankmesh/transport/detail/shm/board.hpp>
#include <rankmesh/transport/detail/shm/rank_socket.hpp>
#include <rankmesh/transport/detail/shm/ring.hpp>

namespace rankmesh::detail {

struct ShmLink {
  [[gnu::always_inline]] IoResult write(ConstBytes head, ConstBytes body) noexcept {
    if (state == LinkState::open && writer.write_in_one_cell(head, body)) {
      wake();
      return {head.size() + body.size()};
    }
    return write_in_cells(head, body);
  }

  /// For a scattered body.
  IoResult pack(ConstBytes head, const Body& body) noexcept { return write_in_cells(head, body); }

  IoResult unpack(const Destination& target, std::size_t filled, std::size_t limit) noexcept {
    if (!reader.readable()) {
      return {0, state};
    }
    const std::size_t count = reader.read(target, filled, limit);
    report_room();
    return {count};
  }

  [[gnu::always_inline]] IoResult read(Bytes into) noexcept {
    if (!reader.readable()) {
      return {0, state};
    }
    const std::size_t count = reader.read(into);
    report_room();
    return {count};
  }

  /// Passes over the bytes that `reader.peek()` has shown.
  [[gnu::always_inline]] void skip(std::size_t length) noexcept {
    reader.skip(length);
    report_room();
  }

  /// Whether a read would give bytes or the link's end.
  bool has_news() const noexcept { return reader.readable() || state != LinkState::open; }

  /// Takes the neighbour's latest state, and says whether the link is worth polling. To look at a ring that was never
  /// written would make the kernel give it memory.
  bool update(LinkState latest) noexcept {
    state = latest;
    const bool was_written = here->was_written.load();
    if (state != LinkState::open && !was_written) {
      reader = RingReader::of_nothing();
    }
    return was_written || state != LinkState::open;
  }

  [[gnu::always_inline]] void wake() const noexcept {
    if (flags->about_to_sleep.load() != 0) [[unlikely]] {
      rouse();
    }
  }

  RingWriter writer;
  RingReader reader;
  RankFlags* flags = nullptr;  // the neighbour's
  LinkState state = LinkState::open;
  int socket = -1;                // to wake it with
  std::uint64_t socket_name = 0;  // the neighbour's, if `socket` is not connected to it
  PairFlags* here = nullptr;      // in this rank's row
  PairFlags* there = nullptr;
  Bytes window;

 private:
  template <std::convertible_to<Body> Source>
  [[gnu::flatten, gnu::noinline]] IoResult write_in_cells(ConstBytes head, Source body) noexcept {
    if (state != LinkState::open) {
      return {0, state};
    }
    if (!writer.has_written()) [[unlikely]] {
      there->was_written.store(true);
      flags->news.fetch_add(1);
    }
    const std::size_t total = head.size() + body.size();
    while (head.size() + body.size() > 0 && writer.write(head, body)) {
      wake();
    }
    return {total - head.size() - body.size()};
  }

  [[gnu::always_inline]] void report_room() noexcept {
    if (reader.report()) {
      wake();
    }
  }

  /// If the byte cannot be sent, the neighbour is gone or has bytes to wake it already.
  [[gnu::noinline]] void rouse() const noexcept {
    if (flags->about_to_sleep.exchange(0) == 0) {
      return;
    }
    if (socket_name == 0) {
      ::send(socket, "", 1, MSG_NOSIGNAL);
    } else {
      RankSocket(socket_name).wake(socket);
    }
  }
};

}  // namespace rankmesh::detail
