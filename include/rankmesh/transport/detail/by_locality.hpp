// The "auto" transport: shared memory to the ranks of this host, and TCP to the rest.
#pragma once

#include <utility>
#include <vector>

#include <rankmesh/transport/any_transport.hpp>
#include <rankmesh/transport/detail/options.hpp>
#include <rankmesh/transport/shm.hpp>
#include <rankmesh/transport/tcp.hpp>
#include <rankmesh/transport/wait_set.hpp>

namespace rankmesh::detail {

class ByLocality {
 public:
  /// Gives a plain `ShmTransport` if all ranks are on this host.
  static AnyTransport connect(Bootstrap& bootstrap) {
    ShmTransport near(bootstrap, ShmTransport::ThisHost{});
    std::vector<int> distant = other_ranks(bootstrap);
    std::erase_if(distant, [&](int peer) { return !near.window(peer).empty(); });
    // If one rank has a distant peer then all do, so all take the same branch.
    if (distant.empty()) {
      return near;
    }
    return ByLocality(std::move(near), TcpTransport(bootstrap, distant));
  }

  ByLocality(ShmTransport near, TcpTransport far) : near_(std::move(near)), far_(std::move(far)) {
    events_.watch(near_.descriptor(), 0, false);
    events_.watch(far_.descriptor(), 0, false);
  }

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

  int descriptor() const noexcept { return events_.descriptor(); }
  bool close() { return near_.close() && far_.close(); }
  bool is_known_dead(int peer) { return is_near(peer) || far_.is_known_dead(peer); }
  Bytes window(int peer) noexcept { return near_.window(peer); }
  void wake(int peer) noexcept { near_.wake(peer); }
  PeerMemory* peer_memory() noexcept { return near_.peer_memory(); }
  ShmLink* shm_link(int peer) noexcept { return near_.shm_link(peer); }

 private:
  bool is_near(int peer) noexcept { return !near_.window(peer).empty(); }

  ShmTransport near_;
  TcpTransport far_;
  WaitSet events_;
};

}  // namespace rankmesh::detail
