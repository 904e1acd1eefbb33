// The shared-memory transport: a ring each way between every two ranks of a host, and a window for each rank.
//
// The Unix socket that introduced two ranks stays open. A byte on it wakes a sleeper, and its end tells of a death.
#pragma once

#include <cstddef>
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

class ByLocality;
struct ShmResources;

template <>
inline constexpr bool offers_shm_links<ShmTransport> = true;
template <>
inline constexpr bool offers_shm_links<ByLocality> = true;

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
    for (const int peer : neighbours_) {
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
  friend class detail::ByLocality;

  struct ThisHost {};

  using Link = detail::ShmLink;

  /// Connects to the ranks of this host, however many others there are.
  RANKMESH_DECL ShmTransport(const Bootstrap& bootstrap, ThisHost /*only*/);

  Link& link(int peer) noexcept { return links_[static_cast<std::size_t>(peer)]; }

  RANKMESH_DECL detail::PeerMemory* peer_memory() noexcept;
  detail::ShmLink* shm_link(int peer) noexcept { return link(peer).socket >= 0 ? &link(peer) : nullptr; }
  RANKMESH_DECL static void drain_socket(Link& from) noexcept;

  int rank_;
  detail::Opaque<detail::ShmResources> resources_;
  std::vector<Link> links_;
  std::vector<int> neighbours_;
  detail::TickDetector ticks_;
};

}  // namespace rankmesh

#if !defined(RANKMESH_SEPARATE_COMPILATION)
#include <rankmesh/transport/detail/shm/shm.ipp>
#endif
