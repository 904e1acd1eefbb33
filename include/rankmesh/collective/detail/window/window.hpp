// The areas in which a communicator's members on one host run their collectives, and the rules for sharing them.
//
// All ranks go through the same numbered steps. In a step a rank may post, in its own area, a slot for the others to
// read; then it marks the step finished. Slots are reused in a circle, so a rank that only posts can run ahead, until
// it would overwrite what someone has yet to finish with.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/window/area_pool.hpp>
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
  using Slot = WindowArea::Slot;
  static constexpr std::size_t slot_count = WindowArea::slot_count;
  static constexpr std::size_t slot_bytes = WindowArea::slot_bytes;
  static constexpr std::size_t chunk_count = WindowArea::chunk_count;
  static constexpr std::size_t chunk_bytes = WindowArea::chunk_bytes;

  /// `lease` is for `members[rank]`.
  Window(AreaPool::Lease lease, std::vector<MemberArea> members, int rank) noexcept
      : lease_(std::move(lease)),
        members_(std::move(members)),
        rank_(rank),
        size_(static_cast<int>(members_.size())),
        own_(&area(rank)) {}

  Window(const Window&) = delete;

  ~Window() {
    // A collective that failed may have posted in a step that it did not finish.
    const std::uint64_t last_step = has_posted() ? step_ : step_ - 1;
    lease_.give_back(std::move(members_), last_step);
  }

  int rank() const noexcept { return rank_; }
  int size() const noexcept { return size_; }
  int world_rank(int rank) const noexcept { return member(rank).world_rank; }
  const MemberArea& member(int rank) const noexcept { return members_[static_cast<std::size_t>(rank)]; }

  /// The step that this rank is in.
  std::uint64_t step() const noexcept { return step_; }

  bool has_posted() const noexcept { return posted_step_ == step_; }

  /// Starts to take this step's slot from the ranks that poll it, while the collective is being set up.
  void expect_post() const noexcept { claim_slot(step_, 0); }

  /// What must happen before this rank can write a body of `bytes` in this step, if anything.
  std::optional<Watch> obstacle_to_posting(std::size_t bytes) noexcept {
    const std::uint64_t circle = bytes <= slot_bytes ? slot_count : chunk_count;
    if (step_ <= finished_by_all_ + circle) {
      return std::nullopt;
    }
    return find_obstacle(circle);
  }

  /// Where a body of `size` bytes lies that `rank` posts in `step`.
  std::byte* body(int rank, std::uint64_t step, std::size_t size) const noexcept {
    return size <= slot_bytes ? slot(rank, step).body.data() : area(rank).chunks[step % chunk_count].data();
  }

  Slot& slot(int rank, std::uint64_t step) const noexcept { return area(rank).slots[step % slot_count]; }

  /// Publishes this step's slot, whose body has been written.
  void post(const CollectiveLog::Entry& entry, std::uint64_t total_size) {
    Slot& own = own_->slots[step_ % slot_count];
    own.number = static_cast<std::uint32_t>(entry.number);
    own.digest = entry.digest;
    own.signature = entry.signature;
    own.total_size = total_size;
    posted_step_ = step_;
    announce(own.step);
    claim_slot(step_ + steps_ahead, total_size);
  }

  Watch posted_by(int peer) const noexcept { return {&slot(peer, step_).step, step_, world_rank(peer)}; }

  /// Met once `peer` has finished with the chunk that this step uses again.
  Watch chunk_read_by(int peer) const noexcept { return {&area(peer).finished, step_ - chunk_count, world_rank(peer)}; }

  /// Whether the slot that `peer` has posted in this step belongs to the call of `entry`.
  bool agrees(int peer, const CollectiveLog::Entry& entry) const noexcept {
    const Slot& theirs = slot(peer, step_);
    return theirs.digest == entry.digest && theirs.signature == entry.signature && !member(peer).is_reused();
  }

  void finish_step() {
    announce(own_->finished);
    ++step_;
  }

  /// Asks a peer, given by world rank, to wake this rank whenever it posts or finishes a step.
  void watch_for(const void* sleeper, int world_peer) noexcept {
    const auto peer =
        static_cast<int>(std::ranges::find(members_, world_peer, &MemberArea::world_rank) - members_.begin());
    unwatch_for(sleeper_);
    sleeper_ = sleeper;
    own_->awaited.store(peer + 1);
    area(peer).watchers.fetch_add(1);
  }

  void unwatch_for(const void* sleeper) noexcept {
    if (sleeper_ == sleeper && std::exchange(sleeper_, nullptr) != nullptr) {
      area(own_->awaited.exchange(0) - 1).watchers.fetch_sub(1);
    }
  }

  /// Turns are given in the order in which they are asked for. This is met when it is the asker's turn.
  Watch ask_for_turn() noexcept { return {&turn_, tickets_++, world_rank(rank_)}; }
  bool is_unclaimed() const noexcept { return tickets_ == turn_.load(std::memory_order_relaxed); }
  void end_turn() noexcept { turn_.store(turn_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }

 private:
  static constexpr std::uint64_t steps_ahead = 2;  // not the next, which the others are about to poll

  [[gnu::noinline]] std::optional<Watch> find_obstacle(std::uint64_t circle) noexcept {
    std::uint64_t least = step_;
    for (int peer = 0; peer < size(); ++peer) {
      const std::uint64_t finished = area(peer).finished.load();
      if (finished + circle < step_) {
        return Watch{&area(peer).finished, step_ - circle, world_rank(peer)};
      }
      least = std::min(least, finished);
    }
    finished_by_all_ = least;
    return std::nullopt;
  }

  /// Takes the lines of a slot from the cores that last read it, in the hope that it will hold as much as this one did.
  void claim_slot(std::uint64_t step, std::size_t size) const noexcept {
    const auto* const start = reinterpret_cast<const std::byte*>(&own_->slots[step % slot_count]);
    const std::size_t used = offsetof(Slot, body) + (size <= slot_bytes ? size : 0);
    for (std::size_t offset = 0; offset < used; offset += cache_line) {
      prefetch_for_writing(start + offset);
    }
  }

  WindowArea& area(int rank) const noexcept { return *member(rank).memory; }

  void announce(std::atomic<std::uint64_t>& counter) {
    publish(counter, step_);
    if (own_->watchers.load() > 0) [[unlikely]] {
      wake_watchers();
    }
  }

  [[gnu::noinline]] void wake_watchers() const {
    for (int peer = 0; peer < size(); ++peer) {
      if (area(peer).awaited.load() == rank_ + 1) {
        lease_.pool().transport().wake(world_rank(peer));
      }
    }
  }

  AreaPool::Lease lease_;
  std::vector<MemberArea> members_;
  int rank_;
  int size_;
  WindowArea* own_;
  const void* sleeper_ = nullptr;
  std::uint64_t tickets_ = 0;
  std::atomic<std::uint64_t> turn_ = 0;
  std::uint64_t step_ = 1;
  std::uint64_t posted_step_ = 0;
  std::uint64_t finished_by_all_ = 0;
};

}  // namespace rankmesh::detail
