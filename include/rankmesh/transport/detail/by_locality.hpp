// Shared memory to the ranks of this host, and another transport to the rest.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/transport/any_transport.hpp>
#include <rankmesh/transport/detail/options.hpp>
#include <rankmesh/transport/shm.hpp>
#include <rankmesh/transport/wait_set.hpp>

namespace rankmesh::detail {

/// If one rank of a job has distant peers, then all do.
struct HostNeighbours {
  /// Every rank must make one.
  explicit HostNeighbours(const Bootstrap& bootstrap)
      : near(bootstrap, ShmTransport::ThisHost{}), distant(other_ranks(bootstrap)) {
    std::erase_if(distant, [&](int peer) { return !near.window(peer).empty(); });
  }

  ShmTransport near;
  std::vector<int> distant;
};

/// `Far` is selective, and reaches only the distant peers. Its other refinements are passed on.
template <Transport Far>
class ByLocality {
 public:
  ByLocality(ShmTransport near, Far far) : near_(std::move(near)), far_(std::move(far)) {
    if (far_.descriptor() >= 0) {
      events_.watch(near_.descriptor(), 0, false);
      events_.watch(far_.descriptor(), 0, false);
    }
  }

  Far& between_hosts() noexcept { return far_; }

  int rank() const noexcept { return near_.rank(); }
  int size() const noexcept { return near_.size(); }

  IoResult write(int peer, ConstBytes head, ConstBytes body) {
    return is_near(peer) ? near_.write(peer, head, body) : far_.write(peer, head, body);
  }

  IoResult read(int peer, Bytes into) { return is_near(peer) ? near_.read(peer, into) : far_.read(peer, into); }

  void ready(std::vector<int>& peers) {
    near_.ready(peers);
    far_.ready(peers);
  }

  void expect_write(int peer) noexcept {
    if (is_near(peer)) {
      near_.expect_write(peer);
    }
  }

  bool arm() {
    events_.clear();
    return near_.arm() && far_.arm();
  }

  int descriptor() const noexcept { return far_.descriptor() >= 0 ? events_.descriptor() : -1; }
  bool close() { return near_.close() && far_.close(); }
  Bytes window(int peer) noexcept { return near_.window(peer); }
  void wake(int peer) noexcept { near_.wake(peer); }
  PeerMemory* peer_memory() noexcept { return near_.peer_memory(); }
  ShmLink* shm_link(int peer) noexcept { return near_.shm_link(peer); }

 private:
  bool is_near(int peer) noexcept { return !near_.window(peer).empty(); }

  ShmTransport near_;
  Far far_;
  WaitSet events_;
};

}  // namespace rankmesh::detail
