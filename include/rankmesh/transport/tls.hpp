// The TLS transport. Including this header adds the names "tls" and "shm+tls".
#pragma once

#include <poll.h>

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/transport/detail/by_locality.hpp>
#include <rankmesh/transport/detail/socket/handshake.hpp>
#include <rankmesh/transport/detail/tls/stream.hpp>
#include <rankmesh/transport/factory.hpp>

namespace rankmesh {

/// Reaches every peer over TCP with TLS 1.3, whose key is made of the job's token.
class TlsTransport {
 public:
  /// Connects to every other rank; all must call it.
  explicit TlsTransport(const Bootstrap& bootstrap) : TlsTransport(bootstrap, detail::other_ranks(bootstrap)) {}

  /// Connects only to `peers`, each of which must name this rank too.
  TlsTransport(const Bootstrap& bootstrap, const std::vector<int>& peers) {
    check_token(bootstrap);
    const std::vector<detail::Secret> nonces = detail::exchange_cards(bootstrap, detail::random_secret());
    tcp_ = std::make_unique<TcpTransport>(bootstrap, peers);
    streams_.resize(nonces.size());
    for (const int peer : peers) {
      open_stream(peer, bootstrap.token, nonces.front());
    }
    shake_hands(peers, bootstrap.deadline);
  }

  int rank() const noexcept { return tcp_->rank(); }
  int size() const noexcept { return tcp_->size(); }

  IoResult write(int peer, ConstBytes head, ConstBytes body) { return stream(peer).write(head, body); }

  /// Throws `Errc::protocol` if the bytes were changed on the way.
  IoResult read(int peer, Bytes into) {
    const IoResult result = stream(peer).read(into);
    if (result.state == LinkState::lost && !stream(peer).refusal().empty()) [[unlikely]] {
      throw Error(Errc::protocol, "TLS has found that its bytes were changed on the way: " + stream(peer).refusal(),
                  peer);
    }
    return result;
  }

  /// TCP counts a peer as ready until a read finds nothing, which covers whatever OpenSSL has read ahead.
  void ready(std::vector<int>& peers) { tcp_->ready(peers); }
  bool arm() { return tcp_->arm(); }
  int descriptor() const noexcept { return tcp_->descriptor(); }
  bool close() { return tcp_->close(); }
  bool is_known_dead(int peer) { return tcp_->is_known_dead(peer); }

 private:
  using Stage = detail::SecureStream::Stage;

  static void check_token(const Bootstrap& bootstrap) {
    if (bootstrap.token.empty()) {
      throw Error(
          Errc::invalid_argument,
          "TlsTransport: the Bootstrap has no token. Under a launcher, choose the transport by the name \"tls\", "
          "so that the rendezvous is encrypted too");
    }
    detail::tls_encryption.check_token(bootstrap.token);
  }

  detail::TlsStream& stream(int peer) const noexcept { return *streams_[static_cast<std::size_t>(peer)]; }

  /// `job` tells this job from others that have the same token.
  void open_stream(int peer, const std::string& token, const detail::Secret& job) {
    TcpTransport* const tcp = tcp_.get();
    detail::ClearStream clear{[tcp, peer](ConstBytes bytes) { return tcp->write(peer, bytes, {}); },
                              [tcp, peer](Bytes into) { return tcp->read(peer, into); }};
    const auto end = peer < rank() ? detail::Encryption::End::dialling : detail::Encryption::End::accepting;
    const std::string purpose =
        detail::concat("job ", job[0], ", ranks ", std::min(peer, rank()), " and ", std::max(peer, rank()));
    streams_[static_cast<std::size_t>(peer)] =
        std::make_unique<detail::TlsStream>(std::move(clear), end, token, purpose);
  }

  void shake_hands(std::vector<int> waiting, detail::Clock::time_point deadline) {
    while (true) {
      arm();
      std::erase_if(waiting, [this](int peer) { return has_shaken_hands(peer); });
      if (waiting.empty()) {
        return;
      }
      if (!detail::poll_until(descriptor(), POLLIN, deadline) || detail::Clock::now() > deadline) {
        throw Error(Errc::timeout, detail::concat("start-up timed out; no TLS handshake with rank ", waiting),
                    waiting.front());
      }
    }
  }

  bool has_shaken_hands(int peer) {
    const Stage stage = stream(peer).shake_hands();
    if (stage == Stage::ended) {
      throw Error(Errc::peer_lost, detail::concat("rank ", peer, " went away during start-up"), peer);
    }
    if (stage == Stage::refused) {
      throw Error(Errc::protocol,
                  detail::concat("the TLS handshake with rank ", peer, " has failed (", stream(peer).refusal(),
                                 "): it has another token, or the bytes were changed on the way"),
                  peer);
    }
    return stage == Stage::open;
  }

  std::unique_ptr<TcpTransport> tcp_;  // which the streams point to
  std::vector<std::unique_ptr<detail::TlsStream>> streams_;
};

namespace detail {

inline AnyTransport connect_tls_between_hosts(Bootstrap& bootstrap) {
  HostNeighbours host(bootstrap);
  return ByLocality(std::move(host.near), TlsTransport(bootstrap, host.distant));
}

inline const bool tls_is_registered =
    register_transport({.name = "tls",
                        .connect = [](Bootstrap& bootstrap) -> AnyTransport { return TlsTransport(bootstrap); },
                        .encryption = &tls_encryption}) &&
    register_transport({.name = "shm+tls", .connect = &connect_tls_between_hosts, .encryption = &tls_encryption});

}  // namespace detail
}  // namespace rankmesh
