// Writes the pattern to each peer in pieces of every size, and checks each result and each byte that is read.
#pragma once

#include <algorithm>
#include <cstddef>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/testing/detail/pattern.hpp>
#include <rankmesh/testing/detail/subject.hpp>

namespace rankmesh::detail::conformance {

class Streams {
 public:
  explicit Streams(Subject& subject)
      : subject_(subject),
        links_(static_cast<std::size_t>(subject.size())),
        lent_(2 * Pattern::longest_piece),
        landing_(2 * Pattern::longest_piece) {}

  /// If `reuse_buffers`, each buffer is overwritten or abandoned as soon as its call returns.
  void set_style(std::size_t longest_piece, bool reuse_buffers) noexcept {
    longest_piece_ = longest_piece;
    reuse_buffers_ = reuse_buffers;
  }

  /// From now on peers may leave, once they have sent all that is expected.
  void allow_ends() noexcept { ends_allowed_ = true; }

  void send(int peer, std::size_t count) noexcept { link(peer).unsent += link(peer).ended ? 0 : count; }
  void expect(int peer, std::size_t count) noexcept { link(peer).expected += count; }
  bool has_ended(int peer) noexcept { return link(peer).ended; }

  /// Whether all is written, and all that is expected has come.
  bool settled() {
    bool all = true;
    for (const int peer : subject_.peers()) {
      const Link& with = link(peer);
      if (with.ended && with.received < with.expected) {
        subject_.fail(subject_.rule(),
                      concat("the link from rank ", peer, " ended ", with.expected - with.received,
                             " bytes short of what that rank wrote"),
                      peer);
      }
      all = all && with.unsent == 0 && with.received >= with.expected;
    }
    return all;
  }

  /// What is not settled, or nothing.
  std::string describe_wait() {
    for (const int peer : subject_.peers()) {
      if (const Link& from = link(peer); from.received < from.expected) {
        return concat(from.expected - from.received, " more bytes from rank ", peer);
      }
      if (link(peer).unsent > 0) {
        return concat("room for ", link(peer).unsent, " more bytes to rank ", peer);
      }
    }
    return {};
  }

  /// One call to write(), if there is anything to send; true if it gave news. As in the mesh, what a write leaves is
  /// offered again unchanged.
  bool write(int peer) {
    Link& to = link(peer);
    if (to.unsent == 0) {
      return false;
    }
    if (to.head + to.body == 0) {
      const std::size_t size = std::min(next_size(), to.unsent);
      to.head = random_() % 2 == 0 ? std::min(next_size(), size) : random_() % 2 * size;
      to.body = size - to.head;
    }
    ConstBytes head = heads_.piece(subject_.rank(), peer, to.sent, to.head);
    ConstBytes body = pattern_.piece(subject_.rank(), peer, to.sent + to.head, to.body);
    const Bytes lent_head = Bytes(lent_).last(reuse_buffers_ ? to.head : 0);
    const Bytes lent_body = Bytes(lent_).first(reuse_buffers_ ? to.body : 0);
    if (reuse_buffers_) {
      copy_bytes(lent_head.data(), head);
      copy_bytes(lent_body.data(), body);
      head = lent_head;
      body = lent_body;
    }
    const IoResult result = subject_.call("write()", &AnyTransport::write, peer, head, body);
    spoil(lent_head);
    spoil(lent_body);
    check(result, "write()", peer, to.head + to.body, rules::partial_writes);

    const std::size_t from_head = std::min(result.bytes, to.head);
    to.head -= from_head;
    to.body -= result.bytes - from_head;
    to.sent += result.bytes;
    to.unsent = result.state == LinkState::open ? to.unsent - result.bytes : 0;
    return result.bytes > 0 || result.state != LinkState::open;
  }

  /// One call to read(), unless the link has ended; true if it gave news.
  bool read(int peer) {
    Link& from = link(peer);
    if (from.ended) {
      return false;
    }
    const Bytes into = Bytes(landing_).subspan(reuse_buffers_ ? random_() % Pattern::longest_piece : 0, next_size());
    const IoResult result = subject_.call("read()", &AnyTransport::read, peer, into);
    check(result, "read()", peer, into.size(), rules::order);

    const ConstBytes written = pattern_.piece(peer, subject_.rank(), from.received, result.bytes);
    if (const std::size_t index = first_difference(written, into.first(result.bytes)); index < result.bytes) {
      subject_.fail(subject_.rule(),
                    concat("byte ", from.received + index, " from rank ", peer, " is not the one that was written"),
                    peer);
    }
    from.received += result.bytes;
    from.ended = result.state != LinkState::open;
    from.unsent = from.ended ? 0 : from.unsent;
    return result.bytes > 0 || from.ended;
  }

 private:
  struct Link {
    std::size_t sent = 0;
    std::size_t unsent = 0;
    std::size_t head = 0;  // with `body`, what is left of the piece being written
    std::size_t body = 0;
    std::size_t received = 0;
    std::size_t expected = 0;
    bool ended = false;
  };

  Link& link(int peer) noexcept { return links_[static_cast<std::size_t>(peer)]; }

  /// Every order of magnitude is about as likely.
  std::size_t next_size() {
    constexpr unsigned halvings = 12;
    const std::size_t most = std::max<std::size_t>(longest_piece_ >> (random_() % halvings), 1);
    return 1 + random_() % most;
  }

  void check(IoResult result, std::string_view call, int peer, std::size_t offered, std::string_view count_rule) const {
    if (result.bytes > offered) {
      subject_.fail(count_rule, concat(call, " claimed ", result.bytes, " bytes out of ", offered), peer);
    }
    if (result.state != LinkState::open && result.bytes > 0) {
      subject_.fail(subject_.rule(), concat(call, " gave bytes together with the link's end"), peer);
    }
    if (result.state != LinkState::open && !ends_allowed_) {
      subject_.fail(rules::would_block,
                    concat(call, " gave the end of the link with rank ", peer, ", which had not closed it"), peer);
    }
  }

  Subject& subject_;
  std::vector<Link> links_;
  Pattern pattern_;
  Pattern heads_ = pattern_;  // so that a body never follows its head in memory
  std::vector<std::byte> lent_;
  std::vector<std::byte> landing_;
  std::minstd_rand random_;
  std::size_t longest_piece_ = 1;
  bool reuse_buffers_ = false;
  bool ends_allowed_ = false;
};

}  // namespace rankmesh::detail::conformance
