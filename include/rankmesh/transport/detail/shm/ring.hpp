// A byte stream from one writer to one reader through shared memory.
//
// Each write fills one cell, a cache line that holds its number, its length and its first 56 bytes; the rest goes to a
// separate circle of bytes. The reader polls only the next cell, so a short message costs one cache miss, and since
// every cell begins with its number, old data can never pass for new. The reader reports its position once a quarter
// of either circle, so the writer seldom touches that line.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include <rankmesh/util/bytes.hpp>
#include <rankmesh/util/detail/posix/publish.hpp>
#include <rankmesh/wire/detail/body.hpp>

namespace rankmesh::detail {

struct alignas(cache_line) RingCell {
  static constexpr std::size_t inline_bytes = 56;

  std::atomic<std::uint32_t> number;
  std::uint32_t length;
  std::array<std::byte, inline_bytes> bytes;
};

/// The start of a ring, which its circle of bytes follows. All zeros is an empty ring.
struct RingHead {
  static constexpr std::uint32_t cell_count = 256;

  // Neighbouring lines are fetched in pairs, so what different ranks write is two lines apart.
  alignas(2 * cache_line) std::atomic<std::uint32_t> cells_read;
  std::atomic<std::uint32_t> bytes_read;
  alignas(2 * cache_line) std::array<RingCell, cell_count> cells;
};

static_assert(std::atomic<std::uint32_t>::is_always_lock_free);

/// One end's view of a ring. Positions count up and wrap around; `capacity` is a power of two.
class RingEnd {
 public:
  static constexpr std::size_t footprint(std::size_t capacity) noexcept { return sizeof(RingHead) + capacity; }

  RingEnd() = default;
  RingEnd(std::byte* memory, std::uint32_t circle_bytes) noexcept
      : head(reinterpret_cast<RingHead*>(memory)), circle(memory + sizeof(RingHead)), capacity(circle_bytes) {}

 protected:
  RingCell& next_cell() const noexcept { return head->cells[cell_position % RingHead::cell_count]; }
  std::uint32_t offset() const noexcept { return byte_position & (capacity - 1); }

  void advance(std::size_t length) noexcept {
    ++cell_position;
    if (length > RingCell::inline_bytes) {
      byte_position += static_cast<std::uint32_t>(round_up(length - RingCell::inline_bytes, cache_line));
    }
  }

  RingHead* head = nullptr;
  std::byte* circle = nullptr;
  std::uint32_t capacity = 0;
  std::uint32_t cell_position = 0;
  std::uint32_t byte_position = 0;
  // The reader's position as last reported.
  std::uint32_t cells_reported = 0;
  std::uint32_t bytes_reported = 0;
};

class RingWriter : public RingEnd {
 public:
  RingWriter() = default;

  /// It begins as if the ring were full, so that the first write does not go the shortest way.
  RingWriter(std::byte* memory, std::uint32_t circle_bytes) noexcept : RingEnd(memory, circle_bytes) {
    cells_reported -= RingHead::cell_count;
  }

  bool has_written() const noexcept { return cell_position != 0; }

  /// Starts to take the next cell from the reader, who polls it. That takes about as long as preparing a message does.
  void claim_cell() const noexcept { prefetch_for_writing(&next_cell()); }

  /// Fills one cell with all of both, if they fit and the cell is known to be free.
  [[gnu::always_inline]] bool write_in_one_cell(ConstBytes first, ConstBytes second) noexcept {
    const std::size_t length = first.size() + second.size();
    if (length > RingCell::inline_bytes || cell_position - cells_reported >= RingHead::cell_count) {
      return false;
    }
    fill_cell(first, second, length);
    return true;
  }

  /// Fills one cell with a prefix of `first` followed by `second`, and drops that prefix from them. False if full.
  bool write(ConstBytes& first, ConstBytes& second) noexcept {
    if (!has_room()) {
      return false;
    }
    if (const std::size_t length = first.size() + second.size(); length <= RingCell::inline_bytes) {
      fill_cell(std::exchange(first, {}), std::exchange(second, {}), length);
    } else {
      write_long(first, second);
    }
    return true;
  }

  /// The same, packing `second` straight into the ring. `first` must fit in a cell.
  bool write(ConstBytes& first, Body& second) noexcept {
    if (!has_room()) {
      return false;
    }
    std::array<std::byte, RingCell::inline_bytes> start;
    const Bytes in_cell = slice(Bytes(start).subspan(first.size()), 0, second.size());
    const Bytes in_circle(circle + offset(), std::min<std::size_t>(second.size() - in_cell.size(), room_for_piece()));
    second.copy_to(in_cell);
    second.after(in_cell.size()).copy_to(in_circle);
    fill_cell(first, in_cell, first.size() + in_cell.size() + in_circle.size());
    first = {};
    second = second.after(in_cell.size() + in_circle.size());
    return true;
  }

 private:
  bool has_room() noexcept {
    if (!is_full()) {
      return true;
    }
    cells_reported = head->cells_read.load();
    bytes_reported = head->bytes_read.load();
    return !is_full();
  }

  /// Short pieces let the reader start copying out while the writer is still copying in.
  std::uint32_t room_for_piece() const noexcept {
    return std::min({capacity - (byte_position - bytes_reported), capacity - offset(), capacity / 8});
  }

  [[gnu::noinline]] void write_long(ConstBytes& first, ConstBytes& second) noexcept {
    const std::uint32_t room = room_for_piece();
    const std::size_t length = std::min(first.size() + second.size(), RingCell::inline_bytes + room);

    const ConstBytes first_in_cell = take_front(first, RingCell::inline_bytes);
    const ConstBytes second_in_cell = take_front(second, RingCell::inline_bytes - first_in_cell.size());
    const ConstBytes rest_of_first = take_front(first, room);
    copy_bytes(circle + offset(), rest_of_first);
    copy_bytes(circle + offset() + rest_of_first.size(), take_front(second, room - rest_of_first.size()));
    fill_cell(first_in_cell, second_in_cell, length);
  }

  /// The reader is polling the cell, so it is written last and at once.
  [[gnu::always_inline]] void fill_cell(ConstBytes first, ConstBytes second, std::size_t length) noexcept {
    RingCell& cell = next_cell();
    advance(length);
    copy_few_bytes(cell.bytes.data(), first);
    copy_few_bytes(cell.bytes.data() + first.size(), second);
    cell.length = static_cast<std::uint32_t>(length);
    publish(cell.number, cell_position);
    constexpr std::uint32_t cells_ahead = 4;  // not the next, which the reader is about to poll
    prefetch_for_writing(&head->cells[(cell_position + cells_ahead) % RingHead::cell_count]);
  }

  bool is_full() const noexcept {
    return cell_position - cells_reported >= RingHead::cell_count || byte_position - bytes_reported >= capacity;
  }
};

class RingReader : public RingEnd {
 public:
  using RingEnd::RingEnd;

  /// One to which nothing will ever come.
  static RingReader of_nothing() noexcept {
    static RingHead empty{};
    return {reinterpret_cast<std::byte*>(&empty), 0};
  }

  bool readable() const noexcept { return next_cell().number.load() == cell_position + 1; }

  /// The bytes of the next cell where they lie. It must be readable. They include any that were read.
  [[gnu::always_inline]] SplitBytes peek() const noexcept {
    const RingCell& cell = next_cell();
    const std::size_t length = length_of(cell);
    const std::size_t in_cell = std::min(length, RingCell::inline_bytes);
    return {{cell.bytes.data(), in_cell}, {circle + offset(), length - in_cell}};
  }

  bool is_between_cells() const noexcept { return taken_ == 0; }

  /// Passes over the cell that `peek` has shown.
  [[gnu::always_inline]] void skip(std::size_t length) noexcept {
    advance(length);
    __builtin_prefetch(&next_cell());  // in a burst, it comes while this one is dealt with
  }

  /// Copies from the next cell, which must be readable, and gives the number of bytes.
  [[gnu::always_inline]] std::size_t read(Bytes into) noexcept {
    const RingCell& cell = next_cell();
    if (const std::size_t length = cell.length;
        length <= RingCell::inline_bytes && taken_ == 0 && into.size() >= RingCell::inline_bytes) {
      std::memcpy(into.data(), cell.bytes.data(), RingCell::inline_bytes);
      skip(length);
      return length;
    }
    return read_part(cell, into);
  }

  /// The same, unpacking at most `limit` bytes to `target` from `filled` on.
  std::size_t read(const Destination& target, std::size_t filled, std::size_t limit) noexcept {
    const SplitBytes cell = peek();
    const ConstBytes from_cell = slice(cell.first, taken_, limit);
    const ConstBytes from_circle =
        slice(cell.second, taken_ - std::min(taken_, cell.first.size()), limit - from_cell.size());
    target.write(filled, from_cell);
    target.write(filled + from_cell.size(), from_circle);
    return take(from_cell.size() + from_circle.size(), cell.size());
  }

  /// Reports the position if enough was read since last time. After true, a blocked writer can go on.
  bool report() noexcept {
    if (cell_position - cells_reported < RingHead::cell_count / 4 && byte_position - bytes_reported < capacity / 4) {
      return false;
    }
    cells_reported = cell_position;
    bytes_reported = byte_position;
    head->bytes_read.store(bytes_reported);
    head->cells_read.store(cells_reported);
    return true;
  }

 private:
  /// Whatever the cell claims, its bytes stay inside the ring.
  std::size_t length_of(const RingCell& cell) const noexcept {
    return std::min<std::size_t>(cell.length, RingCell::inline_bytes + capacity - offset());
  }

  [[gnu::noinline]] std::size_t read_part(const RingCell& cell, Bytes into) noexcept {
    const std::size_t length = length_of(cell);
    const std::size_t count = std::min(length - taken_, into.size());
    const ConstBytes from_cell = slice(ConstBytes(cell.bytes), taken_, count);
    copy_few_bytes(into.data(), from_cell);
    if (const std::size_t rest = count - from_cell.size(); rest > 0) {
      const std::size_t skipped = taken_ + from_cell.size() - RingCell::inline_bytes;
      copy_few_bytes(into.data() + from_cell.size(), ConstBytes(circle + offset() + skipped, rest));
    }
    return take(count, length);
  }

  /// Passes over `count` more bytes of a cell that has `length`.
  std::size_t take(std::size_t count, std::size_t length) noexcept {
    taken_ += count;
    if (taken_ == length) {
      taken_ = 0;
      advance(length);
    }
    return count;
  }

  std::size_t taken_ = 0;
};

}  // namespace rankmesh::detail
