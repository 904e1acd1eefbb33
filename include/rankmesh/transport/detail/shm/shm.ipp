// How the shared-memory transport starts, goes to sleep and ends. What each message passes through is in its header.
#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <utility>
#include <vector>

#include <rankmesh/transport/detail/shm/segment.hpp>
#include <rankmesh/transport/shm.hpp>

namespace rankmesh {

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

RANKMESH_DECL ShmTransport::ShmTransport(const Bootstrap& bootstrap, ThisHost /*only*/) : rank_(bootstrap.rank) {
  detail::ShmSegment segment = detail::share_segment(bootstrap);
  memory_ = std::move(segment.memory);
  links_ = std::vector<Link>(segment.sockets.size());
  const std::vector<detail::ShmRegion>& regions = segment.regions;
  const auto own = std::ranges::find(regions, rank_, &detail::ShmRegion::rank);
  for (std::size_t index = 0; index < regions.size(); ++index) {
    const detail::ShmRegion& region = regions[index];
    Link& to = link(region.rank);
    to.flags = reinterpret_cast<detail::ShmFlags*>(memory_.get() + region.offset);
    to.window = Bytes(memory_.get() + region.window_offset(), window_bytes);
    if (region.rank != rank_) {
      const auto own_index = static_cast<std::size_t>(own - regions.begin());
      to.writer = detail::RingWriter(memory_.get() + region.ring_offset(own_index), region.ring_bytes);
      to.reader = detail::RingReader(memory_.get() + own->ring_offset(index), own->ring_bytes);
      to.socket = std::move(segment.sockets[static_cast<std::size_t>(region.rank)]);
      shield_.add(to.socket.get());
      events_.watch(to.socket.get(), region.rank, false);
      neighbours_.push_back(region.rank);
    }
  }
}

RANKMESH_DECL bool ShmTransport::arm() {
  events_.clear([this](int peer) { drain_socket(link(peer)); });
  link(rank_).flags->about_to_sleep.store(1);
  return true;
}

RANKMESH_DECL bool ShmTransport::close() {
  link(rank_).flags->closed.store(1);
  for (const int peer : neighbours_) {
    ::shutdown(link(peer).socket.get(), SHUT_WR);
  }
  return true;
}

RANKMESH_DECL void ShmTransport::drain_socket(Link& from) noexcept {
  std::array<char, detail::cache_line> discarded;
  ssize_t got = 1;
  while (got > 0) {
    got = detail::retry_interrupted([&] { return ::recv(from.socket.get(), discarded.data(), discarded.size(), 0); });
  }
  if (got == 0 || errno != EAGAIN) {
    from.state = from.flags->closed.load() != 0 ? LinkState::closed : LinkState::lost;
  }
}

}  // namespace rankmesh
