// Collects the values for each rank in batches, and sends those in order, one at a time.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/boundary/dispatch.hpp>
#include <rankmesh/mesh/detail/group/engine_group.hpp>
#include <rankmesh/mesh/detail/group/messenger.hpp>
#include <rankmesh/util/detail/containers/pool.hpp>

namespace rankmesh::detail {

/// Ranks are those of the group.
class BatchOutbox {
 public:
  BatchOutbox(const EngineGroup& group, Messenger& messenger)
      : group_(group),
        messenger_(messenger),
        rooms_(static_cast<std::size_t>(group.size)),
        routes_(rooms_.size()),
        batch_bytes_(std::clamp(2 * mebibyte / rooms_.size(), 4 * kibibyte, 32 * kibibyte)) {}

  BatchOutbox(const BatchOutbox&) = delete;

  ~BatchOutbox() {
    for (Route& route : used_routes_) {
      messenger_.withdraw(route.send);
    }
  }

  std::span<BatchRoom> rooms() noexcept { return rooms_; }
  bool empty() const noexcept { return used_routes_.empty(); }
  /// Whether the closed batches for some rank exceed their budget.
  bool is_congested() const noexcept { return congested_routes_ > 0; }

  /// A world rank whose batches exceed their budget, or failing that any that has yet to take one. -1 if there is none.
  int awaited_peer() noexcept {
    int slowest = -1;
    for (const Route& route : used_routes_) {
      if (route.send.outgoing != nullptr && (slowest < 0 || is_over_budget(route))) {
        slowest = route.send.peer;
      }
    }
    return slowest;
  }

  /// Begins a new batch for `peer`, with room for at least `size` bytes.
  BatchRoom& open_batch(int peer, std::size_t size) {
    Route& route = routes_[static_cast<std::size_t>(peer)];
    close_batch(route);
    Batch& batch = batches_.take();
    const Bytes memory = batch.buffer.reset(std::max(size, batch_bytes_));
    route.open = &batch;
    used_routes_.push_back(route);
    return room_of(route) = {memory.data(), memory.data() + memory.size()};
  }

  /// Sends what the links will take, and gives the number of batches that have set out. One that is not full waits only
  /// while others are ahead of it, so batches are long whenever the receiver is the bottleneck.
  std::uint64_t send(std::uint64_t tag, const Signature& signature) {
    std::uint64_t started = 0;
    for (Route& route : used_routes_) {
      while (peer_of(route) != group_.rank && route.send.outgoing == nullptr) {
        if (std::exchange(route.is_sending, false)) {
          retire_oldest(route);
        }
        const Batch* const next = oldest_of(route);
        if (next == nullptr) {
          break;
        }
        route.is_sending = true;
        ++started;
        messenger_.start(route.send, group_.context.member(peer_of(route)), tag, signature, next->buffer.bytes());
      }
    }
    return started;
  }

  /// Calls `visit` with this rank's oldest batch for itself; false if there is none. `visit` may post.
  template <std::invocable<ConstBytes> Visit>
  bool take_own(Visit visit) {
    Route& route = routes_[static_cast<std::size_t>(group_.rank)];
    const Batch* const batch = oldest_of(route);
    if (batch != nullptr) {
      visit(batch->buffer.bytes());
      retire_oldest(route);
    }
    return batch != nullptr;
  }

 private:
  static constexpr std::size_t batches_in_budget = 4;
  static constexpr std::size_t kept_bytes = 4 * mebibyte;

  struct Batch {
    ByteBuffer buffer;
    ListHook<Batch> hook;
  };

  /// What there is for one rank.
  struct Route {
    IntrusiveList<Batch, &Batch::hook> closed;  // oldest first
    std::size_t closed_bytes = 0;
    Batch* open = nullptr;
    Send send;
    bool is_sending = false;  // the oldest, which stays until the send is seen to be over
    ListHook<Route> hook;
  };

  int peer_of(const Route& route) const noexcept { return static_cast<int>(&route - routes_.data()); }
  BatchRoom& room_of(const Route& route) noexcept { return rooms_[static_cast<std::size_t>(peer_of(route))]; }
  bool is_over_budget(const Route& route) const noexcept {
    return route.closed_bytes > batches_in_budget * batch_bytes_;
  }

  void set_closed_bytes(Route& route, std::size_t bytes) noexcept {
    congested_routes_ -= is_over_budget(route) ? 1 : 0;
    route.closed_bytes = bytes;
    congested_routes_ += is_over_budget(route) ? 1 : 0;
  }

  void close_batch(Route& route) {
    if (Batch* batch = std::exchange(route.open, nullptr)) {
      batch->buffer.resize(batch->buffer.size() - std::exchange(room_of(route), {}).size());
      route.closed.push_back(*batch);
      set_closed_bytes(route, route.closed_bytes + batch->buffer.size());
    }
  }

  /// Closes the open batch if that is the only one. Null if there is none.
  const Batch* oldest_of(Route& route) {
    if (route.closed.empty()) {
      close_batch(route);
    }
    return route.closed.front();
  }

  void retire_oldest(Route& route) noexcept {
    Batch& batch = *route.closed.front();
    batch.hook.unlink();
    set_closed_bytes(route, route.closed_bytes - batch.buffer.size());
    if (route.closed.empty() && route.open == nullptr) {
      route.hook.unlink();
    }
    batch.buffer.trim(batch_bytes_);
    batches_.give_back(batch);
    if (Batch* spare = batches_.idle_at(kept_bytes / batch_bytes_)) {
      spare->buffer.trim(0);
    }
  }

  const EngineGroup& group_;
  Messenger& messenger_;
  Pool<Batch> batches_;
  std::vector<BatchRoom> rooms_;
  std::vector<Route> routes_;
  IntrusiveList<Route, &Route::hook> used_routes_;  // those that have a batch
  std::size_t batch_bytes_;
  int congested_routes_ = 0;
};

}  // namespace rankmesh::detail
