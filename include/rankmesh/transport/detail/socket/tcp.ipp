// Passes each call of the TCP transport to its connections.
#pragma once

#include <vector>

#include <rankmesh/transport/detail/options.hpp>
#include <rankmesh/transport/detail/socket/tcp_links.hpp>
#include <rankmesh/transport/tcp.hpp>

namespace rankmesh {

RANKMESH_DECL TcpTransport::TcpTransport(const Bootstrap& bootstrap)
    : TcpTransport(bootstrap, detail::other_ranks(bootstrap)) {}

RANKMESH_DECL TcpTransport::TcpTransport(const Bootstrap& bootstrap, const std::vector<int>& peers)
    : rank_(bootstrap.rank), size_(bootstrap.size), links_(new detail::TcpLinks(bootstrap, peers)) {}

RANKMESH_DECL IoResult TcpTransport::write(int peer, ConstBytes head, ConstBytes body) {
  return links_->write(peer, head, body);
}

RANKMESH_DECL IoResult TcpTransport::read(int peer, Bytes into) {
  return links_->read(peer, into);
}

RANKMESH_DECL void TcpTransport::ready(std::vector<int>& peers) {
  links_->ready(peers);
}

RANKMESH_DECL bool TcpTransport::arm() {
  return links_->arm();
}

RANKMESH_DECL int TcpTransport::descriptor() const noexcept {
  return links_->descriptor();
}

RANKMESH_DECL bool TcpTransport::close() {
  return links_->close();
}

RANKMESH_DECL bool TcpTransport::is_known_dead(int peer) {
  return links_->is_known_dead(peer);
}

}  // namespace rankmesh
