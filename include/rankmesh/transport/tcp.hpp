// The TCP transport: one connection to each peer, made at start-up and kept.
#pragma once

#include <vector>

#include <rankmesh/transport/bootstrap.hpp>
#include <rankmesh/transport/concepts.hpp>
#include <rankmesh/util/detail/linkage.hpp>
#include <rankmesh/util/detail/opaque.hpp>

namespace rankmesh {
namespace detail {

class TcpLinks;

}  // namespace detail

/// Reaches every peer over TCP. Traffic is not encrypted.
class TcpTransport {
 public:
  /// Connects to every other rank; all must call it.
  RANKMESH_DECL explicit TcpTransport(const Bootstrap& bootstrap);

  /// Connects only to `peers`, each of which must name this rank too.
  RANKMESH_DECL TcpTransport(const Bootstrap& bootstrap, const std::vector<int>& peers);

  int rank() const noexcept { return rank_; }
  int size() const noexcept { return size_; }
  RANKMESH_DECL IoResult write(int peer, ConstBytes head, ConstBytes body);
  RANKMESH_DECL IoResult read(int peer, Bytes into);
  RANKMESH_DECL void ready(std::vector<int>& peers);
  RANKMESH_DECL bool arm();
  RANKMESH_DECL int descriptor() const noexcept;
  RANKMESH_DECL bool close();
  RANKMESH_DECL bool is_known_dead(int peer);

 private:
  int rank_;
  int size_;
  detail::Opaque<detail::TcpLinks> links_;
};

}  // namespace rankmesh

#if !defined(RANKMESH_SEPARATE_COMPILATION)
#include <rankmesh/transport/detail/socket/tcp.ipp>
#endif
