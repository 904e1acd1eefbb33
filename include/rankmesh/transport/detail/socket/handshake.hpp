// Pairs up the ranks' sockets, and keeps strangers out.
//
// Each rank listens and publishes a random secret through the bootstrap. It dials lower ranks, and presents each
// one's secret. Only once all have dialled does it wait for the higher ranks' connections, so nobody waits in accept()
// for a rank that has failed.
#pragma once

#include <sys/random.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/transport/bootstrap.hpp>
#include <rankmesh/transport/detail/socket/socket.hpp>
#include <rankmesh/util/bytes.hpp>
#include <rankmesh/wire/detail/frame.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

using Secret = std::array<std::uint64_t, 2>;

inline Secret random_secret() {
  Secret secret{};
  if (retry_interrupted([&] { return ::getrandom(secret.data(), sizeof(secret), 0); }) < 0) {
    throw_system_error("get random bytes");
  }
  return secret;
}

inline std::string random_text() {
  const Secret secret = random_secret();
  return concat(secret[0], "-", secret[1]);
}

/// Gives every rank's encoded `card`, after checking that all speak this wire version and have a card of this `type`.
inline std::vector<std::string> exchange_encoded(const Bootstrap& bootstrap, std::uint64_t type, ConstBytes card) {
  ByteBuffer encoded;
  encode(encoded, wire_version);
  encode(encoded, type);
  encoded.append(card);
  std::vector<std::string> all = bootstrap.exchange(std::string(text_of(encoded.bytes())));
  if (std::cmp_not_equal(all.size(), bootstrap.size)) {
    throw Error(Errc::protocol, concat("the exchange gave ", all.size(), " entries for ", bootstrap.size, " ranks"));
  }
  for (int peer = 0; peer < bootstrap.size; ++peer) {
    std::string& text = all[static_cast<std::size_t>(peer)];
    ByteReader in(bytes_of_text(text));
    if (const auto version = decode<std::uint32_t>(in); version != wire_version) {
      throw Error(Errc::protocol, concat("rank ", peer, " has wire version ", version, ", this rank ", wire_version),
                  peer);
    }
    if (decode<std::uint64_t>(in) != type) {
      throw Error(Errc::mismatch, concat("rank ", peer, " is starting another transport than this rank"), peer);
    }
    text.erase(0, text.size() - in.left());
  }
  return all;
}

/// Gives every rank's `mine`.
template <class Card>
std::vector<Card> exchange_cards(const Bootstrap& bootstrap, const Card& mine) {
  ByteBuffer encoded;
  encode(encoded, mine);
  const std::vector<std::string> all = exchange_encoded(bootstrap, fingerprint<Card>, encoded.bytes());
  std::vector<Card> cards(all.size());
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    ByteReader in(bytes_of_text(all[rank]));
    cards[rank] = decode<Card>(in);
  }
  return cards;
}

/// Returns when every rank has called it.
inline void await_every_rank(const Bootstrap& bootstrap) {
  exchange_encoded(bootstrap, fingerprint<bool>, bytes_of(true));
}

/// The first bytes on a connection, from the rank that dialled.
struct Introduction {
  Secret secret{};
  std::int64_t rank = 0;
};

inline void introduce(const Descriptor& socket, int rank, int peer, const Secret& secret) {
  const Introduction introduction{secret, rank};
  // A new socket has room for this much.
  if (::send(socket.get(), &introduction, sizeof(introduction), MSG_NOSIGNAL) < 0) {
    throw Error(Errc::peer_lost, concat("rank ", peer, " went away during start-up"), peer);
  }
}

/// A connection that has not yet shown whose it is.
struct Visitor {
  Descriptor socket;
  Introduction introduction{};
  std::size_t filled = 0;

  /// Reads on; true once there is nothing more to wait for.
  bool listen() {
    const Bytes rest = writable_bytes_of(introduction).subspan(filled);
    const ssize_t got = ::recv(socket.get(), rest.data(), rest.size(), 0);
    filled += got > 0 ? static_cast<std::size_t>(got) : 0;
    return introduced() || got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
  }

  bool introduced() const noexcept { return filled == sizeof(introduction); }
};

/// Accepts connections, keeps those of the ranks that show the secret, and drops every other.
class Admission {
 public:
  /// `sockets` has a place for each rank.
  Admission(const Descriptor& listener, const Secret& secret, std::vector<Descriptor>& sockets)
      : listener_(listener), secret_(secret), sockets_(sockets) {}

  /// Empties the listener's backlog, without waiting.
  void take_waiting() {
    for (Visitor& visitor : std::exchange(visitors_, {})) {
      hear(std::move(visitor));
    }
    const std::size_t most_visitors = sockets_.size() + room_for_strangers;
    for (std::size_t count = 0; count < most_visitors; ++count) {
      Descriptor socket = accept_from(listener_);
      if (!socket) {
        return;
      }
      hear({std::move(socket)});
      if (visitors_.size() > most_visitors) {
        visitors_.erase(visitors_.begin());
      }
    }
  }

  /// Blocks until each of the `missing` ranks has a socket.
  void await(std::vector<int> missing, Clock::time_point deadline) {
    const auto has_come = [this](int rank) { return static_cast<bool>(sockets_[static_cast<std::size_t>(rank)]); };
    for (std::erase_if(missing, has_come); !missing.empty(); std::erase_if(missing, has_come)) {
      std::vector<pollfd> watched{{listener_.get(), POLLIN, 0}};
      for (const Visitor& visitor : visitors_) {
        watched.push_back({visitor.socket.get(), POLLIN, 0});
      }
      if (!poll_until(watched, deadline) || Clock::now() > deadline) {
        throw Error(Errc::timeout, concat("start-up timed out; no connection from rank ", missing), missing.front());
      }
      take_waiting();
    }
  }

 private:
  static constexpr std::size_t room_for_strangers = 64;

  void hear(Visitor visitor) {
    if (!visitor.listen()) {
      visitors_.push_back(std::move(visitor));
      return;
    }
    const auto& [shown, rank] = visitor.introduction;
    const auto place = static_cast<std::size_t>(rank);
    if (visitor.introduced() && shown == secret_ && place < sockets_.size() && !sockets_[place]) {
      sockets_[place] = std::move(visitor.socket);
    }
  }

  const Descriptor& listener_;
  Secret secret_;
  std::vector<Descriptor>& sockets_;
  std::vector<Visitor> visitors_;
};

}  // namespace rankmesh::detail
