// Pairs receives with messages, oldest first, whichever of the two comes first.
//
// Both wait in hash buckets, so that a flood on one tag or from one rank does not slow the search for another.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include <rankmesh/mesh/detail/protocol/completion.hpp>
#include <rankmesh/mesh/detail/protocol/frame_reader.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/containers/intrusive_list.hpp>

namespace rankmesh::detail {

/// A message, from when its header is read until a receive has all of it.
struct Arrival : Inflow {
  enum class Stage { offered, filling, whole };

  FrameHeader header;
  int source = 0;
  Stage stage = Stage::filling;
  bool unwanted = false;
  std::byte* bulk_target = nullptr;  // where the transport is writing the body, which unlike `target` cannot change
  std::uint64_t offer = 0;           // its number on the link, if it came as an offer
  std::size_t charged = 0;           // against the room for offers
  Clock::time_point noticed;         // as an offer without a receive
  Receive* receive = nullptr;
  ByteBuffer buffer;

  ListHook<Arrival> by_key;
  ListHook<Arrival> by_source;
  ListHook<Arrival> in_transit;
};

class Matcher {
 public:
  void add(Receive& receive) noexcept { receives_[bucket(receive.key, any_source)].push_back(receive); }

  void add(Arrival& arrival) noexcept {
    const MatchKey key = MatchKey::of(arrival.header);
    by_key_[bucket(key, any_source)].push_back(arrival);
    by_source_[bucket(key, arrival.source)].push_back(arrival);
  }

  static void remove(Arrival& arrival) noexcept {
    arrival.by_key.unlink();
    arrival.by_source.unlink();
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

  /// `visit` may remove the one that it is given.
  template <std::invocable<Arrival&> Visit>
  void for_each_arrival(Visit visit) {
    for (auto& arrivals : by_key_) {
      for (Arrival& arrival : arrivals) {
        visit(arrival);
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
};

}  // namespace rankmesh::detail
