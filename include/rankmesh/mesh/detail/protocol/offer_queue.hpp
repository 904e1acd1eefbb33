// The offers that have come, and the part of the budget in which those without a receive can get a buffer.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/protocol/arrival.hpp>
#include <rankmesh/mesh/detail/protocol/budget.hpp>
#include <rankmesh/util/detail/containers/intrusive_multimap.hpp>

namespace rankmesh::detail {

/// An offer waits here for a buffer until it is moved to another list of arrivals in transit.
class OfferQueue {
 public:
  OfferQueue(std::size_t budget, int ranks)
      : room_(room_for_offers(budget, ranks)), counts_(static_cast<std::size_t>(ranks)) {}

  /// False if `buffer_those_that_fit` is sure to do nothing.
  bool may_buffer() const noexcept { return may_buffer_; }

  /// Numbers the offer as its sender does.
  void add(Arrival& arrival) noexcept {
    arrival.offer = ++counts_[static_cast<std::size_t>(arrival.source)];
    by_name_.add(arrival);
    (arrival.header.is_collective() ? of_collectives_ : unnoticed_).push_back(arrival);
    may_buffer_ = true;
  }

  /// The message that came as this offer, at whatever stage; null once it is gone.
  Arrival* find(const OfferName& name) noexcept { return by_name_.find(name); }

  template <std::invocable<Arrival&> Visit>
  void for_each(Visit visit) {
    by_name_.for_each(visit);
  }

  /// Gives a buffer to each offer that fits, and calls `grant` for it; true if there were any. An offer's receive is
  /// often about to be posted, so it first waits for `patience` from the first call that sees it. A collective's
  /// receive is sure to come, so its offer waits unless there is no patience at all.
  template <std::invocable<Arrival&> Grant>
  bool buffer_those_that_fit(Clock::duration patience, Grant grant) {
    const std::size_t room_before = room_;
    if (std::exchange(has_more_room_, false)) {
      for (SizeClass& sizes : too_long_) {
        try_again(sizes, grant);
      }
    }
    const Clock::time_point now = Clock::now();
    while (Arrival* arrival = unnoticed_.front()) {
      arrival->noticed = now;
      noticed_.push_back(*arrival);
    }
    while (!noticed_.empty() && now - noticed_.front()->noticed >= patience) {
      buffer_or_set_aside(*noticed_.front(), grant);
    }
    while (!of_collectives_.empty() && patience == Clock::duration::zero()) {
      buffer_or_set_aside(*of_collectives_.front(), grant);
    }
    may_buffer_ = !noticed_.empty() || !of_collectives_.empty();
    return room_ < room_before;
  }

  /// The message is gone, and has left its buffer if it had one.
  void remove(Arrival& arrival) noexcept {
    arrival.by_offer.unlink();
    if (arrival.charged > 0) {
      room_ += std::exchange(arrival.charged, 0);
      has_more_room_ = true;
      may_buffer_ = true;
    }
  }

 private:
  static constexpr std::size_t no_cost = ~std::size_t{0};

  /// Offers that have not fitted, and whose costs differ by less than a factor of two.
  struct SizeClass {
    ArrivalsInTransit offers;
    std::size_t least_cost = no_cost;  // or less
  };

  static OfferName name_of(const Arrival& arrival) noexcept { return {arrival.source, arrival.offer}; }
  static std::size_t cost_of(const Arrival& arrival) noexcept { return cost_of_message(arrival.header.size); }

  template <std::invocable<Arrival&> Grant>
  void buffer_or_set_aside(Arrival& arrival, Grant& grant) {
    if (buffer(arrival)) {
      grant(arrival);
      return;
    }
    SizeClass& sizes = too_long_[std::bit_width(cost_of(arrival))];
    sizes.offers.push_back(arrival);
    sizes.least_cost = std::min(sizes.least_cost, cost_of(arrival));
  }

  template <std::invocable<Arrival&> Grant>
  void try_again(SizeClass& sizes, Grant& grant) {
    std::size_t least_left = no_cost;
    for (Arrival& arrival : sizes.offers) {
      if (room_ < sizes.least_cost) {
        return;
      }
      if (buffer(arrival)) {
        grant(arrival);
      } else {
        least_left = std::min(least_left, cost_of(arrival));
      }
    }
    sizes.least_cost = least_left;
  }

  /// Without the memory, the sender just goes on waiting for a receive.
  bool buffer(Arrival& arrival) noexcept {
    if (cost_of(arrival) > room_) {
      return false;
    }
    try {
      arrival.target = arrival.buffer.reset(arrival.header.size);
    } catch (const std::bad_alloc&) {
      return false;
    }
    arrival.charged = cost_of(arrival);
    room_ -= arrival.charged;
    return true;
  }

  std::size_t room_;
  bool may_buffer_ = false;
  bool has_more_room_ = false;
  std::vector<std::uint64_t> counts_;
  IntrusiveMultimap<Arrival, &Arrival::by_offer, &name_of> by_name_;
  ArrivalsInTransit unnoticed_;
  ArrivalsInTransit noticed_;  // oldest first
  ArrivalsInTransit of_collectives_;
  std::array<SizeClass, std::bit_width(cost_of_message(max_message_bytes)) + 1> too_long_;
};

}  // namespace rankmesh::detail
