// Pairs receives with messages, oldest first, whichever of the two comes first.
//
// Both wait in hash tables, one for each way of asking, so that no search passes over what it does not want.
#pragma once

#include <concepts>
#include <cstdint>

#include <rankmesh/mesh/detail/protocol/arrival.hpp>
#include <rankmesh/mesh/detail/protocol/completion.hpp>
#include <rankmesh/util/detail/containers/intrusive_multimap.hpp>

namespace rankmesh::detail {

class Matcher {
 public:
  void add(Receive& receive) noexcept {
    receive.place = ++receives_added_;
    receives_.add(receive);
  }

  void add(Arrival& arrival) noexcept {
    by_tag_and_source_.add(arrival);
    by_tag_.add(arrival);
    by_source_.add(arrival);
    by_lane_.add(arrival);
    ++additions_;
  }

  /// For a message that a receive has given back.
  void add_in_old_place(Arrival& arrival) noexcept {
    by_tag_and_source_.add_in_order(arrival, &Arrival::sequence);
    by_tag_.add_in_order(arrival, &Arrival::sequence);
    by_source_.add_in_order(arrival, &Arrival::sequence);
    by_lane_.add_in_order(arrival, &Arrival::sequence);
    ++additions_;
  }

  /// How many messages have been added. A search that has failed need not be repeated until this changes.
  std::uint64_t additions() const noexcept { return additions_; }

  static void remove(Arrival& arrival) noexcept {
    if (arrival.by_lane.linked()) {
      arrival.by_tag_and_source.unlink();
      arrival.by_tag.unlink();
      arrival.by_source.unlink();
      arrival.by_lane.unlink();
    }
  }

  Receive* find_receive(const MatchKey& key, int source) noexcept {
    Receive* from_it = receives_.find({key, source});
    Receive* from_any = receives_.find({key, any_source});
    return from_it == nullptr || (from_any != nullptr && from_any->place < from_it->place) ? from_any : from_it;
  }

  Arrival* find_arrival(const MatchKey& key, int source) noexcept {
    return source == any_source ? by_tag_.find({key, source}) : by_tag_and_source_.find({key, source});
  }

  /// Only the user's lane is searched.
  Arrival* find_arrival_with_any_tag(std::uint32_t context, int source) noexcept {
    const Address address{{.context = context}, source};
    return source == any_source ? by_lane_.find(address) : by_source_.find(address);
  }

  template <std::predicate<const Arrival&> Predicate>
  Arrival* find_arrival_if(const MatchKey& key, Predicate predicate) {
    return by_tag_.find_if({key, any_source}, predicate);
  }

  // In these three, `visit` may remove the one that it is given.

  template <std::invocable<Receive&> Visit>
  void for_each_receive(Visit visit) {
    receives_.for_each(visit);
  }

  template <std::invocable<Arrival&> Visit>
  void for_each_arrival(Visit visit) {
    by_lane_.for_each(visit);
  }

  template <std::invocable<Arrival&> Visit>
  void for_each_arrival(std::uint32_t context, Lane lane, Visit visit) {
    by_lane_.find_if({{.context = context, .lane = lane}, any_source}, [&](Arrival& arrival) {
      visit(arrival);
      return false;
    });
  }

 private:
  struct Address {
    std::uint64_t hash() const noexcept {
      const std::uint64_t place = std::uint64_t{key.context} << 32 | static_cast<std::uint32_t>(source);
      return key.tag + (3 * place + static_cast<std::uint64_t>(key.lane)) * golden_ratio;
    }

    bool operator==(const Address&) const = default;

    MatchKey key;
    int source;
  };

  static Address address_of_receive(const Receive& receive) noexcept { return {receive.key, receive.source}; }

  template <bool WithTag, bool WithSource>
  static Address address_of(const Arrival& arrival) noexcept {
    MatchKey key = MatchKey::of(arrival.header);
    key.tag = WithTag ? key.tag : 0;
    return {key, WithSource ? arrival.source : any_source};
  }

  IntrusiveMultimap<Receive, &Receive::posted, &address_of_receive> receives_;
  IntrusiveMultimap<Arrival, &Arrival::by_tag_and_source, &address_of<true, true>> by_tag_and_source_;
  IntrusiveMultimap<Arrival, &Arrival::by_tag, &address_of<true, false>> by_tag_;
  IntrusiveMultimap<Arrival, &Arrival::by_source, &address_of<false, true>> by_source_;
  IntrusiveMultimap<Arrival, &Arrival::by_lane, &address_of<false, false>> by_lane_;
  std::uint64_t receives_added_ = 0;
  std::uint64_t additions_ = 0;
};

}  // namespace rankmesh::detail
