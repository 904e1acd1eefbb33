// The shared-memory transport: a ring each way between every two ranks of a host, and a window for each rank.
//
// A ring takes memory, and is polled, only once it has been written. A byte on a Unix socket wakes a sleeper. Each rank
// stays connected to a few others, which learn of its death from the kernel, and tell the rest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <rankmesh/transport/bootstrap.hpp>
#include <rankmesh/transport/concepts.hpp>
#include <rankmesh/transport/detail/peer_memory.hpp>
#include <rankmesh/transport/detail/shm/link.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/linkage.hpp>
#include <rankmesh/util/detail/opaque.hpp>

namespace rankmesh {

class AnyTransport;
class ShmTransport;

namespace detail {

struct HostNeighbours;
struct ShmResources;

template <>
inline constexpr bool offers_shm_links<ShmTransport> = true;
template <Transport Far>
inline constexpr bool offers_shm_links<ByLocality<Far>> = true;

}  // namespace detail

/// Reaches the ranks of one host through shared memory.
class ShmTransport {
 public:
  /// Connects to every other rank; all must call it, on one host.
  RANKMESH_DECL explicit ShmTransport(const Bootstrap& bootstrap);

  int rank() const noexcept { return rank_; }
  int size() const noexcept { return static_cast<int>(links_.size()); }

  IoResult write(int peer, ConstBytes head, ConstBytes body) { return link(peer).write(head, body); }
  IoResult read(int peer, Bytes into) { return link(peer).read(into); }

  void ready(std::vector<int>& peers) {
    if (ticks_.ticked()) {
      arm();  // so that a rank which never sleeps still hears of a death
    }
    take_any_news();
    for (const int peer : polled_) {
      if (link(peer).has_news()) {
        peers.push_back(peer);
      }
    }
  }

  void expect_write(int peer) noexcept { link(peer).writer.claim_cell(); }

  RANKMESH_DECL bool arm();
  RANKMESH_DECL int descriptor() const noexcept;

  /// What was written stays in the segment for as long as any rank maps it.
  RANKMESH_DECL bool close();

  Bytes window(int peer) noexcept { return link(peer).window; }
  void wake(int peer) noexcept { link(peer).wake(); }

 private:
  friend class AnyTransport;
  template <Transport Far>
  friend class detail::ByLocality;
  friend struct detail::HostNeighbours;

  struct ThisHost {};

  using Link = detail::ShmLink;

  /// Connects to the ranks of this host, however many others there are.
  RANKMESH_DECL ShmTransport(const Bootstrap& bootstrap, ThisHost /*only*/);

  Link& link(int peer) noexcept { return links_[static_cast<std::size_t>(peer)]; }

  RANKMESH_DECL detail::PeerMemory* peer_memory() noexcept;
  detail::ShmLink* shm_link(int peer) noexcept { return link(peer).here != nullptr ? &link(peer) : nullptr; }

  void take_any_news() noexcept {
    if (own_flags_->news.load() != news_taken_) [[unlikely]] {
      take_news();
    }
  }

  // A place is a rank's number among those of its host.
  RANKMESH_DECL Link& link_at(std::size_t place) noexcept;
  RANKMESH_DECL void open_link(std::size_t place);
  RANKMESH_DECL void announce_end(std::size_t place, LinkState how) noexcept;
  RANKMESH_DECL void call_the_roll() noexcept;
  RANKMESH_DECL void take_news() noexcept;

  int rank_;
  detail::Opaque<detail::ShmResources> resources_;
  std::vector<Link> links_;
  detail::RankFlags* own_flags_;
  std::uint32_t news_taken_ = 0;
  std::vector<int> polled_;  // the neighbours that have written or ended
  detail::TickDetector ticks_;
};

}  // namespace rankmesh

#if !defined(RANKMESH_SEPARATE_COMPILATION)
#include <rankmesh/transport/detail/shm/shm.ipp>
#endif
