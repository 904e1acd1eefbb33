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
#include <rankmesh/transport/wait_set.hpp>
#include <rankmesh/util/detail/posix/fork_shield.hpp>

namespace rankmesh {
namespace detail {

/// What the links point into, or wait on.
struct ShmResources {
  ShmSegment segment;
  ProcessMemory peer_memory{segment.sockets.size()};
  ForkShield shield{};
  WaitSet events{};
};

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
    : rank_(bootstrap.rank), resources_(new detail::ShmResources{detail::share_segment(bootstrap)}) {
  const detail::ShmSegment& segment = resources_->segment;
  std::byte* const memory = segment.memory.get();
  links_ = std::vector<Link>(segment.sockets.size());
  const std::vector<detail::ShmRegion>& regions = segment.regions;
  const auto own = std::ranges::find(regions, rank_, &detail::ShmRegion::rank);
  for (std::size_t index = 0; index < regions.size(); ++index) {
    const detail::ShmRegion& region = regions[index];
    Link& to = link(region.rank);
    to.flags = reinterpret_cast<detail::ShmFlags*>(memory + region.offset);
    to.window = Bytes(memory + region.window_offset(), region.window_size);
    if (region.rank != rank_) {
      const auto own_index = static_cast<std::size_t>(own - regions.begin());
      to.writer = detail::RingWriter(memory + region.ring_offset(own_index), region.ring_bytes);
      to.reader = detail::RingReader(memory + own->ring_offset(index), own->ring_bytes);
      to.socket = segment.sockets[static_cast<std::size_t>(region.rank)].get();
      resources_->shield.add(to.socket);
      resources_->events.watch(to.socket, region.rank, false);
      neighbours_.push_back(region.rank);
      resources_->peer_memory.add(region.rank, to.reader.reads_directly(), to.writer.reads_directly());
      if (own->address_to_probe != 0 && region.address_to_probe != 0) {
        resources_->peer_memory.probe(region.rank, to.socket, region.address_to_probe);
      }
    }
  }
}

RANKMESH_DECL detail::PeerMemory* ShmTransport::peer_memory() noexcept {
  return &resources_->peer_memory;
}

RANKMESH_DECL bool ShmTransport::arm() {
  resources_->events.clear([this](int peer) { drain_socket(link(peer)); });
  link(rank_).flags->about_to_sleep.store(1);
  return true;
}

RANKMESH_DECL int ShmTransport::descriptor() const noexcept {
  return resources_->events.descriptor();
}

RANKMESH_DECL bool ShmTransport::close() {
  link(rank_).flags->closed.store(1);
  for (const int peer : neighbours_) {
    ::shutdown(link(peer).socket, SHUT_WR);
  }
  return true;
}

RANKMESH_DECL void ShmTransport::drain_socket(Link& from) noexcept {
  std::array<char, detail::cache_line> discarded;
  ssize_t got = 1;
  while (got > 0) {
    got = detail::retry_interrupted([&] { return ::recv(from.socket, discarded.data(), discarded.size(), 0); });
  }
  if (got == 0 || errno != EAGAIN) {
    from.state = from.flags->closed.load() != 0 ? LinkState::closed : LinkState::lost;
  }
}

}  // namespace rankmesh
