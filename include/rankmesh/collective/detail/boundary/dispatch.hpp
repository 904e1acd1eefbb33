// A dispatcher as the typed interface sees it: it takes the bytes of values, and gives back batches of them.
#pragma once

#include <cstddef>
#include <cstring>
#include <span>

#include <rankmesh/util/bytes.hpp>
#include <rankmesh/util/detail/call_site.hpp>

namespace rankmesh::detail {

class BatchHandler {
 public:
  virtual ~BatchHandler() = default;

  /// `batch` holds whole encoded values, one after another.
  virtual void handle(int source, ConstBytes batch) = 0;
};

/// The unused part of the batch that is being filled for one rank.
struct BatchRoom {
  std::size_t size() const noexcept { return static_cast<std::size_t>(end - next); }

  [[gnu::always_inline]] void append(ConstBytes value) noexcept {
    std::byte* const place = next;
    std::memcpy(place, value.data(), value.size());
    next = place + value.size();
  }

  std::byte* next = nullptr;
  std::byte* end = nullptr;
};

class Dispatch {
 public:
  virtual ~Dispatch() = default;

  /// `value` is never empty, and `peer` has not been checked.
  [[gnu::always_inline]] void post(int peer, ConstBytes value, Site site) {
    const auto index = static_cast<std::size_t>(peer);
    if (index < rooms_.size() && rooms_[index].size() >= value.size()) [[likely]] {
      rooms_[index].append(value);
    } else if (BatchRoom* room = make_room(peer, value.size(), site)) {
      room->append(value);
    }
  }

  /// The program's `Dispatcher` is gone, so its handler must not run again, although an operation may be left.
  virtual void drop() noexcept = 0;

 protected:
  /// Gives null for `no_peer`, and throws for anything else that is not a rank.
  virtual BatchRoom* make_room(int peer, std::size_t size, Site site) = 0;

  void post_into(std::span<BatchRoom> rooms) noexcept { rooms_ = rooms; }

 private:
  std::span<BatchRoom> rooms_;  // by rank
};

}  // namespace rankmesh::detail
