// How the shared-memory transport starts, goes to sleep and ends. What each message passes through is in its header.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <ctime>
#include <utility>
#include <vector>

#include <rankmesh/transport/detail/shm/segment.hpp>
#include <rankmesh/transport/shm.hpp>
#include <rankmesh/transport/wait_set.hpp>
#include <rankmesh/util/detail/posix/fork_shield.hpp>

namespace rankmesh {
namespace detail {

/// What the links point into, or wait on.
struct ShmResources {
  bool has_unconnected_neighbours() const noexcept { return segment.regions.size() > connected_each_way + 1; }

  ShmSegment segment;
  ShmBoard board{segment.memory.get(), segment.regions.size()};
  ProcessMemory peer_memory{segment.sockets.size()};
  ForkShield shield{};
  WaitSet events{};  // whose keys are places on the host
  std::time_t last_roll_call = 0;
};

/// False if the other end has closed.
inline bool discard_wake_ups(int socket) noexcept {
  std::array<char, cache_line> discarded;
  ssize_t got = 1;
  while (got > 0) {
    got = retry_interrupted([&] { return ::recv(socket, discarded.data(), discarded.size(), 0); });
  }
  return got < 0 && errno == EAGAIN;
}

}  // namespace detail

RANKMESH_DECL ShmTransport::ShmTransport(const Bootstrap& bootstrap) : ShmTransport(bootstrap, ThisHost{}) {
  for (int peer = 0; peer < size(); ++peer) {
    if (window(peer).empty()) {
      throw Error(Errc::invalid_argument,
                  detail::concat("rank ", peer, " shares no memory with rank ", rank_,
                                 "; use the transport \"auto\" or \"tcp\""),
                  peer);
    }
  }
}

RANKMESH_DECL ShmTransport::ShmTransport(const Bootstrap& bootstrap, ThisHost /*only*/)
    : rank_(bootstrap.rank),
      resources_(new detail::ShmResources{detail::share_segment(bootstrap)}),
      links_(static_cast<std::size_t>(bootstrap.size)),
      own_flags_(&resources_->board.flags(resources_->segment.own_place)) {
  const detail::ShmSegment& segment = resources_->segment;
  polled_.reserve(segment.regions.size());
  for (std::size_t place = 0; place < segment.regions.size(); ++place) {
    open_link(place);
  }
}

RANKMESH_DECL void ShmTransport::open_link(std::size_t place) {
  const detail::ShmSegment& segment = resources_->segment;
  const detail::ShmBoard& board = resources_->board;
  std::byte* const memory = segment.memory.get();
  const detail::ShmRegion& own = segment.regions[segment.own_place];
  const detail::ShmRegion& theirs = segment.regions[place];
  const detail::Descriptor& connection = segment.sockets[static_cast<std::size_t>(theirs.rank)];
  Link& to = link(theirs.rank);
  to.flags = &board.flags(place);
  to.window = Bytes(memory + theirs.offset, theirs.window_size);
  to.socket = connection ? connection.get() : segment.datagrams.get();
  to.socket_name = connection ? 0 : theirs.card.socket_name;
  if (connection || theirs.rank == rank_) {
    resources_->shield.add(to.socket);
    resources_->events.watch(to.socket, static_cast<int>(place), false);
  }
  if (theirs.rank != rank_) {
    to.writer = detail::RingWriter(memory + theirs.ring_offset(segment.own_place), theirs.card.ring_bytes);
    to.reader = detail::RingReader(memory + own.ring_offset(place), own.card.ring_bytes);
    to.here = &board.pair(segment.own_place, place);
    to.there = &board.pair(place, segment.own_place);
    resources_->peer_memory.add(theirs.rank, to.here->can_read, to.there->can_read);
    resources_->peer_memory.probe(theirs.rank, own.card.process, theirs.card.process);
  }
}

RANKMESH_DECL detail::PeerMemory* ShmTransport::peer_memory() noexcept {
  return &resources_->peer_memory;
}

RANKMESH_DECL bool ShmTransport::arm() {
  resources_->events.clear([this](int key) {
    const auto place = static_cast<std::size_t>(key);
    if (!detail::discard_wake_ups(link_at(place).socket) && place != resources_->segment.own_place) {
      announce_end(place, LinkState::lost);
    }
  });
  if (resources_->has_unconnected_neighbours()) {
    call_the_roll();
  }
  own_flags_->about_to_sleep.store(1);
  take_any_news();
  return true;
}

RANKMESH_DECL int ShmTransport::descriptor() const noexcept {
  return resources_->events.descriptor();
}

RANKMESH_DECL bool ShmTransport::close() {
  announce_end(resources_->segment.own_place, LinkState::closed);
  return true;
}

RANKMESH_DECL ShmTransport::Link& ShmTransport::link_at(std::size_t place) noexcept {
  return link(resources_->segment.regions[place].rank);
}

/// The first to see an end tells all the others.
RANKMESH_DECL void ShmTransport::announce_end(std::size_t place, LinkState how) noexcept {
  if (!resources_->board.note_end(place, how)) {
    own_flags_->news.fetch_add(1);
    return;
  }
  for (const detail::ShmRegion& region : resources_->segment.regions) {
    link(region.rank).flags->news.fetch_add(1);
    if (region.rank != rank_) {
      link(region.rank).wake();
    }
  }
}

/// Once a second, finds any end that this rank was not told of. All the ranks that were connected to a dead one may be
/// computing, and one that was telling the others may have died too.
RANKMESH_DECL void ShmTransport::call_the_roll() noexcept {
  const std::time_t second = std::time(nullptr);
  if (std::exchange(resources_->last_roll_call, second) == second) {
    return;
  }
  own_flags_->news.fetch_add(1);
  if (!resources_->board.claim_roll_call(second)) {
    return;
  }
  const detail::Descriptor probe(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  for (std::size_t place = 0; const detail::ShmRegion& region : resources_->segment.regions) {
    if (resources_->board.state(place) == LinkState::open &&
        detail::RankSocket(region.card.socket_name).is_absent(probe.get())) {
      announce_end(place, LinkState::lost);
    }
    ++place;
  }
}

RANKMESH_DECL void ShmTransport::take_news() noexcept {
  news_taken_ = own_flags_->news.load();
  polled_.clear();
  for (std::size_t place = 0; const detail::ShmRegion& region : resources_->segment.regions) {
    const LinkState state = resources_->board.state(place++);
    if (region.rank != rank_ && link(region.rank).update(state)) {
      polled_.push_back(region.rank);
    }
  }
}

}  // namespace rankmesh
