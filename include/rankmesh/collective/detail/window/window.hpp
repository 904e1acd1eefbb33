// The memory in which the ranks of one host run their collectives, and the rules for sharing it.
//
// All ranks go through the same numbered steps. In a step a rank may post, in its own window, a slot for the others to
// read; then it marks the step finished. Slots are reused in a circle, so a rank that only posts can run ahead, until
// it would overwrite what someone has yet to finish with.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/protocol/collective_log.hpp>
#include <rankmesh/transport/any_transport.hpp>
#include <rankmesh/util/detail/posix/publish.hpp>

namespace rankmesh::detail {

/// A condition: a counter that world rank `rank` writes has reached a value.
struct Watch {
  const std::atomic<std::uint64_t>* counter = nullptr;
  std::uint64_t at_least = 0;
  int rank = 0;

  bool met() const noexcept { return counter->load() >= at_least; }
};

class Window {
 public:
  static constexpr std::size_t slot_count = CollectiveLog::remembered;
  static constexpr std::size_t slot_bytes = 1040;
  static constexpr std::size_t chunk_count = 4;
  static constexpr std::size_t chunk_bytes = 256 * kibibyte;

  /// A short body lies in the slot, its first 16 bytes in the header's cache line; a long one lies in a chunk.
  struct alignas(cache_line) Slot {
    std::atomic<std::uint64_t> step;
    std::uint32_t number;  // of the collective, cut short
    std::uint32_t digest;
    Signature signature;
    std::uint64_t total_size;
    std::array<std::byte, slot_bytes> body;
  };

  /// The window of `world_ranks`, among which this is `rank`; null unless all share memory with it.
  static std::unique_ptr<Window> open(AnyTransport& transport, std::vector<int> world_ranks, int rank) {
    auto window = std::make_unique<Window>(transport, rank);
    for (const int peer : world_ranks) {
      const Bytes memory = transport.window(peer);
      if (memory.size() < sizeof(Layout)) {
        return nullptr;
      }
      window->layouts_.push_back(reinterpret_cast<Layout*>(memory.data()));
    }
    window->world_ranks_ = std::move(world_ranks);
    return window;
  }

  Window(AnyTransport& transport, int rank) noexcept : transport_(&transport), rank_(rank) {}

  int rank() const noexcept { return rank_; }
  int size() const noexcept { return static_cast<int>(layouts_.size()); }
  int world_rank(int rank) const noexcept { return world_ranks_[static_cast<std::size_t>(rank)]; }

  /// The step that this rank is in.
  std::uint64_t step() const noexcept { return step_; }

  /// Starts to take this step's slot from the ranks that poll it, while the collective is being set up.
  void expect_post() const noexcept { claim_slot(step_, 0); }

  /// What must happen before this rank can write a body of `bytes` for `step`, if anything.
  std::optional<Watch> obstacle_to_posting(std::uint64_t step, std::size_t bytes) noexcept {
    const std::uint64_t circle = bytes <= slot_bytes ? slot_count : chunk_count;
    if (step <= finished_by_all_ + circle) {
      return std::nullopt;
    }
    std::uint64_t least = step;
    for (int peer = 0; peer < size(); ++peer) {
      const std::uint64_t finished = layout(peer).finished.load();
      if (finished + circle < step) {
        return Watch{&layout(peer).finished, step - circle, world_rank(peer)};
      }
      least = std::min(least, finished);
    }
    finished_by_all_ = least;
    return std::nullopt;
  }

  /// Where a body of `size` bytes lies that `rank` posts in `step`.
  std::byte* body(int rank, std::uint64_t step, std::size_t size) const noexcept {
    return size <= slot_bytes ? slot(rank, step).body.data() : layout(rank).chunks[step % chunk_count].data();
  }

  Slot& slot(int rank, std::uint64_t step) const noexcept { return layout(rank).slots[step % slot_count]; }

  /// Publishes this step's slot, whose body has been written.
  void post(const CollectiveLog::Entry& entry, std::uint64_t total_size) {
    Slot& own = slot(rank_, step_);
    own.number = static_cast<std::uint32_t>(entry.number);
    own.digest = entry.digest;
    own.signature = entry.signature;
    own.total_size = total_size;
    announce(own.step);
    claim_slot(step_ + steps_ahead, total_size);
  }

  Watch posted_by(int peer) const noexcept { return {&slot(peer, step_).step, step_, world_rank(peer)}; }

  void finish_step() {
    announce(layout(rank_).finished);
    ++step_;
  }

  /// Asks a peer, given by world rank, to wake this rank whenever it posts or finishes a step.
  void watch_for(const void* sleeper, int world_peer) noexcept {
    const auto peer = static_cast<int>(std::ranges::find(world_ranks_, world_peer) - world_ranks_.begin());
    unwatch_for(sleeper_);
    sleeper_ = sleeper;
    layout(rank_).awaited.store(peer + 1);
    layout(peer).watchers.fetch_add(1);
  }

  void unwatch_for(const void* sleeper) noexcept {
    if (sleeper_ == sleeper && std::exchange(sleeper_, nullptr) != nullptr) {
      layout(layout(rank_).awaited.exchange(0) - 1).watchers.fetch_sub(1);
    }
  }

  /// Collectives use the window one at a time, in the order in which they ask. This is met when it is the asker's turn.
  Watch ask_for_turn() noexcept { return {&turn_, tickets_++, world_rank(rank_)}; }
  void end_turn() noexcept { turn_.store(turn_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }

 private:
  static constexpr std::uint64_t steps_ahead = 2;  // not the next, which the others are about to poll

  struct Layout {
    alignas(2 * cache_line) std::atomic<std::uint64_t> finished;
    alignas(2 * cache_line) std::atomic<int> watchers;
    std::atomic<int> awaited;  // a rank plus one
    alignas(2 * cache_line) std::array<Slot, slot_count> slots;
    alignas(4 * kibibyte) std::array<std::array<std::byte, chunk_bytes>, chunk_count> chunks;
  };
  static_assert(sizeof(Layout) <= window_bytes && std::atomic<std::uint64_t>::is_always_lock_free);

  /// Takes the lines of a slot from the cores that last read it, in the hope that it will hold as much as this one did.
  void claim_slot(std::uint64_t step, std::size_t size) const noexcept {
    const auto* const start = reinterpret_cast<const std::byte*>(&slot(rank_, step));
    const std::size_t used = offsetof(Slot, body) + (size <= slot_bytes ? size : 0);
    for (std::size_t offset = 0; offset < used; offset += cache_line) {
      prefetch_for_writing(start + offset);
    }
  }

  Layout& layout(int rank) const noexcept { return *layouts_[static_cast<std::size_t>(rank)]; }

  void announce(std::atomic<std::uint64_t>& counter) {
    publish(counter, step_);
    if (layout(rank_).watchers.load() > 0) {
      for (int peer = 0; peer < size(); ++peer) {
        if (layout(peer).awaited.load() == rank_ + 1) {
          transport_->wake(world_rank(peer));
        }
      }
    }
  }

  AnyTransport* transport_;
  int rank_;
  const void* sleeper_ = nullptr;
  std::uint64_t tickets_ = 0;
  std::atomic<std::uint64_t> turn_ = 0;
  std::uint64_t step_ = 1;
  std::uint64_t finished_by_all_ = 0;
  std::vector<Layout*> layouts_;
  std::vector<int> world_ranks_;
};

}  // namespace rankmesh::detail
