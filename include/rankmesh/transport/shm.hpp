// The shared-memory transport: a ring each way between every two ranks of a host, and a window for each rank.
//
// The Unix socket that introduced two ranks stays open. A byte on it wakes a sleeper, and its end tells of a death.
#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <utility>
#include <vector>

#include <rankmesh/transport/bootstrap.hpp>
#include <rankmesh/transport/concepts.hpp>
#include <rankmesh/transport/detail/shm/ring.hpp>
#include <rankmesh/transport/detail/shm/segment.hpp>
#include <rankmesh/transport/wait_set.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/posix/fork_shield.hpp>

namespace rankmesh {

/// Reaches the ranks of one host through shared memory.
class ShmTransport {
 public:
  /// Connects to every other rank; all must call it, on one host.
  explicit ShmTransport(const Bootstrap& bootstrap) : ShmTransport(bootstrap.rank, detail::share_segment(bootstrap)) {
    for (int peer = 0; peer < size(); ++peer) {
      if (window(peer).empty()) {
        throw Error(Errc::invalid_argument,
                    detail::concat("rank ", peer, " shares no memory with rank ", rank_,
                                   "; use the transport \"auto\" or \"tcp\""),
                    peer);
      }
    }
  }

  ShmTransport(int rank, detail::ShmSegment segment)
      : rank_(rank), memory_(std::move(segment.memory)), links_(segment.sockets.size()) {
    const auto& regions = segment.regions;
    const auto own = std::ranges::find(regions, rank, &detail::ShmRegion::rank);
    for (std::size_t index = 0; index < regions.size(); ++index) {
      const detail::ShmRegion& region = regions[index];
      Link& to = link(region.rank);
      to.flags = reinterpret_cast<detail::ShmFlags*>(memory_.get() + region.offset);
      to.window = Bytes(memory_.get() + region.window_offset(), window_bytes);
      if (region.rank != rank) {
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

  int rank() const noexcept { return rank_; }
  int size() const noexcept { return static_cast<int>(links_.size()); }

  [[gnu::flatten]] IoResult write(int peer, ConstBytes head, ConstBytes body) {
    Link& to = link(peer);
    if (to.state != LinkState::open) {
      return {0, to.state};
    }
    const std::size_t total = head.size() + body.size();
    while (head.size() + body.size() > 0 && to.writer.write(head, body)) {
      wake(peer);
    }
    return {total - head.size() - body.size()};
  }

  [[gnu::always_inline]] IoResult read(int peer, Bytes into) {
    Link& from = link(peer);
    if (!from.reader.readable()) {
      return {0, from.state};
    }
    const std::size_t count = from.reader.read(into);
    if (from.reader.report()) {
      wake(peer);
    }
    return {count};
  }

  void ready(std::vector<int>& peers) {
    if (ticks_.ticked()) {
      arm();  // so that a rank which never sleeps still hears of a death
    }
    for (const int peer : neighbours_) {
      if (link(peer).reader.readable() || link(peer).state != LinkState::open) {
        peers.push_back(peer);
      }
    }
  }

  void expect_write(int peer) noexcept { link(peer).writer.claim_cell(); }

  bool arm() {
    events_.clear([this](int peer) { drain_socket(link(peer)); });
    link(rank_).flags->about_to_sleep.store(1);
    return true;
  }

  int descriptor() const noexcept { return events_.descriptor(); }

  /// What was written stays in the segment for as long as any rank maps it.
  bool close() {
    link(rank_).flags->closed.store(1);
    for (const int peer : neighbours_) {
      ::shutdown(link(peer).socket.get(), SHUT_WR);
    }
    return true;
  }

  Bytes window(int peer) noexcept { return link(peer).window; }

  void wake(int peer) noexcept {
    Link& to = link(peer);
    if (to.flags->about_to_sleep.load() != 0 && to.flags->about_to_sleep.exchange(0) != 0) {
      // If this fails, the peer is gone or has bytes to wake it already.
      const char byte = 0;
      ::send(to.socket.get(), &byte, 1, MSG_NOSIGNAL);
    }
  }

 private:
  struct Link {
    detail::RingWriter writer;
    detail::RingReader reader;
    detail::ShmFlags* flags = nullptr;
    LinkState state = LinkState::open;
    detail::Descriptor socket;
    Bytes window;
  };

  Link& link(int peer) noexcept { return links_[static_cast<std::size_t>(peer)]; }

  static void drain_socket(Link& from) noexcept {
    std::array<char, detail::cache_line> discarded;
    ssize_t got = 1;
    while (got > 0) {
      got = detail::retry_interrupted([&] { return ::recv(from.socket.get(), discarded.data(), discarded.size(), 0); });
    }
    if (got == 0 || errno != EAGAIN) {
      from.state = from.flags->closed.load() != 0 ? LinkState::closed : LinkState::lost;
    }
  }

  int rank_;
  detail::Mapping memory_;
  std::vector<Link> links_;
  detail::ForkShield shield_;
  std::vector<int> neighbours_;
  WaitSet events_;
  detail::TickDetector ticks_;
};

}  // namespace rankmesh
