// The offers that have neither a receive nor a buffer yet, and the part of the budget in which they can get a buffer.
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/protocol/arrival.hpp>
#include <rankmesh/mesh/detail/protocol/budget.hpp>

namespace rankmesh::detail {

class OfferQueue {
 public:
  OfferQueue(std::size_t budget, int ranks)
      : room_(room_for_offers(budget, ranks)), counts_(static_cast<std::size_t>(ranks)) {}

  bool empty() const noexcept { return waiting_.empty(); }
  ArrivalsInTransit& waiting() noexcept { return waiting_; }

  /// Numbers the offer as its sender does.
  void add(Arrival& arrival) noexcept {
    arrival.offer = ++counts_[static_cast<std::size_t>(arrival.source)];
    arrival.noticed = not_yet;
    waiting_.push_back(arrival);
  }

  /// Gives a buffer to each offer that fits, and calls `grant` for it; true if there were any. An offer's receive is
  /// often about to be posted, so it first waits for `patience` from the first call that sees it. A
  /// collective's receive is sure to come, so its offer waits unless there is no patience at all.
  template <std::invocable<Arrival&> Grant>
  bool buffer_those_that_fit(Clock::duration patience, Grant grant) {
    const Clock::time_point now = Clock::now();
    bool granted = false;
    for (Arrival& arrival : waiting_) {
      arrival.noticed = arrival.noticed == not_yet ? now : arrival.noticed;
      const bool is_due =
          now - arrival.noticed >= patience && (!arrival.header.is_collective() || patience == Clock::duration::zero());
      if (is_due && cost_of_message(arrival.header.size) <= room_ && buffer(arrival, now)) {
        grant(arrival);
        granted = true;
      }
    }
    return granted;
  }

  /// The message has left its buffer, if it had one.
  void free_room_of(Arrival& arrival) noexcept { room_ += std::exchange(arrival.charged, 0); }

 private:
  static constexpr Clock::time_point not_yet = Clock::time_point::max();

  /// Without the memory, the sender just goes on waiting for a receive.
  bool buffer(Arrival& arrival, Clock::time_point now) noexcept {
    try {
      arrival.target = arrival.buffer.reset(arrival.header.size).data();
    } catch (const std::bad_alloc&) {
      arrival.noticed = now + std::chrono::seconds(1);
      return false;
    }
    arrival.charged = cost_of_message(arrival.header.size);
    room_ -= arrival.charged;
    return true;
  }

  std::size_t room_;
  std::vector<std::uint64_t> counts_;
  ArrivalsInTransit waiting_;
};

}  // namespace rankmesh::detail
