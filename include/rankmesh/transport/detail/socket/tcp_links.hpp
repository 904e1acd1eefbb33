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
#include <utility>
#include <vector>

#include <rankmesh/transport/concepts.hpp>
#include <rankmesh/transport/detail/socket/tcp_connect.hpp>
#include <rankmesh/transport/detail/socket/tcp_liveness.hpp>
#include <rankmesh/transport/wait_set.hpp>
#include <rankmesh/util/detail/posix/fork_shield.hpp>

namespace rankmesh::detail {

class TcpLinks {
 public:
  TcpLinks(const Bootstrap& bootstrap, const std::vector<int>& peers) : liveness_(bootstrap) {
    std::vector<Descriptor> sockets = connect_over_tcp(bootstrap, peers);
    links_ = std::vector<Link>(sockets.size());
    for (int peer = 0; peer < size(); ++peer) {
      link(peer).socket = std::move(sockets[static_cast<std::size_t>(peer)]);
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
    return {0, errno == EAGAIN ? LinkState::open : LinkState::lost};
  }

  IoResult read(int peer, Bytes into) {
    Link& from = link(peer);
    if (from.unread.empty()) {
      if (into.size() >= read_ahead_bytes) {
        return receive(from, into);
      }
      const Bytes space = from.read_ahead.reset(read_ahead_bytes);
      const IoResult result = receive(from, space);
      if (result.bytes == 0) {
        return result;
      }
      from.unread = space.first(result.bytes);
      from.may_be_readable = true;
    }
    const ConstBytes taken = take_front(from.unread, into.size());
    copy_bytes(into.data(), taken);
    return {taken.size()};
  }

  void ready(std::vector<int>& peers) {
    collect_events();
    for (int peer = 0; peer < size(); ++peer) {
      if (link(peer).may_be_readable) {
        peers.push_back(peer);
      }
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

 private:
  // Short reads are served from a buffer, so that a header and its body cost one system call.
  static constexpr std::size_t read_ahead_bytes = 8 * kibibyte;
  static constexpr int timer_key = -1;

  struct Link {
    Descriptor socket;
    ByteBuffer read_ahead;
    ConstBytes unread;
    bool may_be_readable = false;
    bool given_up = false;
  };

  Link& link(int peer) noexcept { return links_[static_cast<std::size_t>(peer)]; }

  void collect_events() {
    events_.clear(
        [this](int key) { key == timer_key ? drop_vanished_peers() : void(link(key).may_be_readable = true); });
  }

  /// Reads then give what had arrived, and the link's end.
  [[gnu::cold, gnu::noinline]] void drop_vanished_peers() noexcept {
    liveness_.rewind_timer();
    for (Link& to : links_) {
      if (to.socket && !to.given_up && liveness_.is_unanswered(to.socket)) {
        ::shutdown(to.socket.get(), SHUT_RDWR);
        to.given_up = true;
        to.may_be_readable = true;
      }
    }
  }

  static IoResult receive(Link& from, Bytes into) {
    const ssize_t got = retry_interrupted([&] { return ::recv(from.socket.get(), into.data(), into.size(), 0); });
    if (got > 0) {
      return {static_cast<std::size_t>(got)};
    }
    if (got < 0 && errno == EAGAIN) {
      from.may_be_readable = false;
      return {};
    }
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
  ForkShield shield_;
  WaitSet events_;
};

}  // namespace rankmesh::detail
