// Pairs receives with messages, oldest first, whichever of the two comes first.
//
// Both wait in hash buckets, so that a flood on one tag or from one rank does not slow the search for another.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include <rankmesh/mesh/detail/protocol/arrival.hpp>
#include <rankmesh/mesh/detail/protocol/completion.hpp>
#include <rankmesh/util/detail/containers/intrusive_list.hpp>

namespace rankmesh::detail {

class Matcher {
 public:
  void add(Receive& receive) noexcept { receives_[bucket(receive.key, any_source)].push_back(receive); }

  void add(Arrival& arrival) noexcept {
    const MatchKey key = MatchKey::of(arrival.header);
    by_key_[bucket(key, any_source)].push_back(arrival);
    by_source_[bucket(key, arrival.source)].push_back(arrival);
    by_age_.push_back(arrival);
    ++additions_;
  }

  /// For a message that a receive has given back.
  void add_in_old_place(Arrival& arrival) noexcept {
    const MatchKey key = MatchKey::of(arrival.header);
    by_key_[bucket(key, any_source)].insert_in_order(arrival, &Arrival::sequence);
    by_source_[bucket(key, arrival.source)].insert_in_order(arrival, &Arrival::sequence);
    by_age_.insert_in_order(arrival, &Arrival::sequence);
    ++additions_;
  }

  /// How many messages have been added. A search that has failed need not be repeated until this changes.
  std::uint64_t additions() const noexcept { return additions_; }

  /// All messages, oldest first.
  IntrusiveList<Arrival, &Arrival::by_age>& arrivals() noexcept { return by_age_; }

  static void remove(Arrival& arrival) noexcept {
    if (arrival.by_age.linked()) {
      arrival.by_age.unlink();
      arrival.by_key.unlink();
      arrival.by_source.unlink();
    }
  }

  /// False if some receive or message may be waiting with this key.
  bool has_nothing_for(const MatchKey& key) const noexcept {
    const std::size_t index = bucket(key, any_source);
    return receives_[index].empty() && by_key_[index].empty();
  }

  Receive* find_receive(const MatchKey& key, int source) noexcept {
    for (Receive& receive : receives_[bucket(key, any_source)]) {
      if (receive.key == key && (receive.source == source || receive.source == any_source)) {
        return &receive;
      }
    }
    return nullptr;
  }

  Arrival* find_arrival(const MatchKey& key, int source) noexcept {
    if (source == any_source) {
      return find_arrival_if(key, [](const Arrival& /*arrival*/) { return true; });
    }
    for (Arrival& arrival : by_source_[bucket(key, source)]) {
      if (arrival.source == source && MatchKey::of(arrival.header) == key) {
        return &arrival;
      }
    }
    return nullptr;
  }

  /// Only the user's lane is searched.
  Arrival* find_arrival_with_any_tag(std::uint32_t context, int source) noexcept {
    for (Arrival& arrival : by_age_) {
      if (MatchKey::of(arrival.header) == MatchKey{arrival.header.tag, context, Lane::messages} &&
          (source == any_source || arrival.source == source)) {
        return &arrival;
      }
    }
    return nullptr;
  }

  template <std::predicate<const Arrival&> Predicate>
  Arrival* find_arrival_if(const MatchKey& key, Predicate predicate) {
    for (Arrival& arrival : by_key_[bucket(key, any_source)]) {
      if (MatchKey::of(arrival.header) == key && predicate(arrival)) {
        return &arrival;
      }
    }
    return nullptr;
  }

  /// `visit` may remove the one that it is given.
  template <std::invocable<Receive&> Visit>
  void for_each_receive(Visit visit) {
    for (auto& receives : receives_) {
      for (Receive& receive : receives) {
        visit(receive);
      }
    }
  }

 private:
  static constexpr int bucket_bits = 7;
  static constexpr std::size_t bucket_count = std::size_t{1} << bucket_bits;

  static std::size_t bucket(const MatchKey& key, int source) noexcept {
    constexpr std::uint64_t golden_ratio = 0x9E37'79B9'7F4A'7C15;
    const std::uint64_t place = std::uint64_t{key.context} << 32 | static_cast<std::uint32_t>(source);
    return (key.tag + (3 * place + static_cast<std::uint64_t>(key.lane)) * golden_ratio) * golden_ratio >>
           (64 - bucket_bits);
  }

  std::array<IntrusiveList<Receive, &Receive::posted>, bucket_count> receives_;
  std::array<IntrusiveList<Arrival, &Arrival::by_key>, bucket_count> by_key_;
  std::array<IntrusiveList<Arrival, &Arrival::by_source>, bucket_count> by_source_;
  IntrusiveList<Arrival, &Arrival::by_age> by_age_;
  std::uint64_t additions_ = 0;
};

}  // namespace rankmesh::detail
