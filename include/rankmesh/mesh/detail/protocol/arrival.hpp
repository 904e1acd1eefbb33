// A message, from when its header is read until a receive has all of it.
#pragma once

#include <cstddef>
#include <cstdint>

#include <rankmesh/mesh/detail/protocol/completion.hpp>
#include <rankmesh/mesh/detail/protocol/frame_reader.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/containers/intrusive_list.hpp>

namespace rankmesh::detail {

struct Arrival : Inflow {
  enum class Stage { offered, filling, whole };

  FrameHeader header;
  int source = 0;
  Stage stage = Stage::filling;
  bool unwanted = false;
  bool on_credit = false;
  std::uint64_t sequence = 0;        // its place among all that this rank has been sent, from 1
  std::byte* bulk_target = nullptr;  // where the transport is writing the body, which unlike `target` cannot change
  std::uint64_t offer = 0;           // its number on the link, if it came as an offer
  Loan loan;                         // if it came as one
  std::size_t charged = 0;           // against the room for offers
  Clock::time_point noticed;         // as an offer without a receive
  Receive* receive = nullptr;
  ByteBuffer buffer;

  // While it has no receive.
  ListHook<Arrival> by_tag_and_source;
  ListHook<Arrival> by_tag;
  ListHook<Arrival> by_source;
  ListHook<Arrival> by_lane;

  ListHook<Arrival> by_offer;
  ListHook<Arrival> in_transit;
  ListHook<Arrival> to_be_read;
};

using ArrivalsInTransit = IntrusiveList<Arrival, &Arrival::in_transit>;

}  // namespace rankmesh::detail
