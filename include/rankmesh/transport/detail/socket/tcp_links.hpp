// Reads, writes and watches the TCP transport's connections.
#pragma once

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <rankmesh/transport/concepts.hpp>
#include <rankmesh/transport/detail/socket/tcp_connect.hpp>
#include <rankmesh/transport/detail/socket/tcp_liveness.hpp>
#include <rankmesh/transport/wait_set.hpp>
#include <rankmesh/util/detail/containers/intrusive_list.hpp>
#include <rankmesh/util/detail/posix/fork_shield.hpp>

namespace rankmesh::detail {

class TcpLinks {
 public:
  TcpLinks(const Bootstrap& bootstrap, const std::vector<int>& peers) : liveness_(bootstrap) {
    TcpConnections made = connect_over_tcp(bootstrap, peers, liveness_.probe_seconds());
    links_ = std::vector<Link>(made.sockets.size());
    for (int peer = 0; peer < size(); ++peer) {
      const auto place = static_cast<std::size_t>(peer);
      link(peer).socket = std::move(made.sockets[place]);
      link(peer).path = liveness_.start_record(made.cards[place].probe_seconds);
      if (link(peer).socket) {
        liveness_.keep_alive(link(peer).socket);
        shield_.add(link(peer).socket.get());
        events_.watch(link(peer).socket.get(), peer);
      }
    }
    if (liveness_.timer() >= 0) {
      events_.watch(liveness_.timer(), timer_key, false);
    }
  }

  int size() const noexcept { return static_cast<int>(links_.size()); }

  IoResult write(int peer, ConstBytes head, ConstBytes body) {
    std::array<iovec, 2> parts{
        {{const_cast<std::byte*>(head.data()), head.size()}, {const_cast<std::byte*>(body.data()), body.size()}}};
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    const ssize_t sent = retry_interrupted([&] { return ::sendmsg(link(peer).socket.get(), &message, MSG_NOSIGNAL); });
    if (sent >= 0) {
      return {static_cast<std::size_t>(sent)};
    }
    if (errno == EAGAIN) {
      return {};
    }
    link(peer).path.note_ending(errno);
    return {0, LinkState::lost};
  }

  IoResult read(int peer, Bytes into) {
    Link& from = link(peer);
    if (from.unread.empty()) {
      const bool is_direct = into.size() >= read_ahead_bytes;
      const Bytes space = is_direct ? into : from.read_ahead.reset(read_ahead_bytes);
      const IoResult result = receive(from, space);
      if (result.bytes > 0) {
        readable_.push_back(from);
      } else if (result.state == LinkState::open) {
        from.hook.unlink();
      }
      if (result.bytes == 0 || is_direct) {
        return result;
      }
      from.unread = space.first(result.bytes);
    }
    const ConstBytes taken = take_front(from.unread, into.size());
    copy_bytes(into.data(), taken);
    return {taken.size()};
  }

  void ready(std::vector<int>& peers) {
    collect_events();
    for (const Link& from : readable_) {
      peers.push_back(static_cast<int>(&from - links_.data()));
    }
  }

  bool arm() {
    collect_events();
    return true;
  }

  int descriptor() const noexcept { return events_.descriptor(); }

  /// Closing a socket that holds unread bytes resets it, which discards what the peer's kernel has not acknowledged.
  bool close() {
    bool delivered = true;
    for (Link& to : links_) {
      if (to.socket && !to.given_up) {
        ::shutdown(to.socket.get(), SHUT_WR);
        delivered = !has_undelivered_bytes(to.socket) && delivered;
      }
    }
    return delivered;
  }

  bool is_known_dead(int peer) noexcept { return liveness_.shows_death(link(peer).socket, link(peer).path); }

 private:
  // Short reads are served from a buffer, so that a header and its body cost one system call.
  static constexpr std::size_t read_ahead_bytes = 8 * kibibyte;
  static constexpr int timer_key = -1;

  struct Link {
    Descriptor socket;
    ByteBuffer read_ahead;
    ConstBytes unread;
    PathRecord path;
    ListHook<Link> hook;
    bool given_up = false;
  };

  Link& link(int peer) noexcept { return links_[static_cast<std::size_t>(peer)]; }

  void collect_events() {
    events_.clear([this](int key) {
      if (key == timer_key) {
        drop_vanished_peers();
      } else {
        readable_.push_back(link(key));
      }
    });
  }

  [[gnu::cold, gnu::noinline]] void drop_vanished_peers() {
    liveness_.begin_round();
    for (Link& to : links_) {
      if (to.socket && !to.given_up && !liveness_.inspect(to.socket, to.path)) {
        give_up(to);
        readable_.push_back(to);
      }
    }
  }

  /// Reads then give what had arrived, and the link's end. The connection is reset, since the kernel would go on trying
  /// to deliver an orderly close, which the peer would take for this rank's death if the path healed.
  static void give_up(Link& to) {
    ByteBuffer arrived;
    arrived.append(to.unread);
    std::array<std::byte, read_ahead_bytes> piece{};
    while (const std::size_t count = receive(to, piece).bytes) {
      arrived.append(std::span(piece).first(count));
    }
    to.read_ahead = std::move(arrived);
    to.unread = to.read_ahead.bytes();
    to.path.note_ending(ETIMEDOUT);
    to.given_up = true;
    const sockaddr nowhere{.sa_family = AF_UNSPEC, .sa_data = {}};
    if (::connect(to.socket.get(), &nowhere, sizeof(nowhere)) != 0) {
      ::shutdown(to.socket.get(), SHUT_RDWR);
    }
  }

  static IoResult receive(Link& from, Bytes into) {
    const ssize_t got = retry_interrupted([&] { return ::recv(from.socket.get(), into.data(), into.size(), 0); });
    if (got > 0) {
      return {static_cast<std::size_t>(got)};
    }
    if (got < 0 && errno == EAGAIN) {
      return {};
    }
    from.path.note_ending(got == 0 ? EPIPE : errno);
    return {0, got == 0 && !from.given_up ? LinkState::closed : LinkState::lost};
  }

  static bool has_undelivered_bytes(const Descriptor& socket) {
    tcp_info info{};
    socklen_t size = sizeof(info);
    int queued = 0;
    constexpr int end_of_stream = 1;  // the FIN counts as a byte
    return ::getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size) == 0 && info.tcpi_state != TCP_CLOSE &&
           ::ioctl(socket.get(), SIOCOUTQ, &queued) == 0 && queued > end_of_stream;
  }

  TcpLiveness liveness_;
  std::vector<Link> links_;
  IntrusiveList<Link, &Link::hook> readable_;  // those whose latest read has not found them empty, or that have news
  ForkShield shield_;
  WaitSet events_;
};

}  // namespace rankmesh::detail
