// Makes a transport out of a library of tagged messages, such as MPI or UCX.
//
// The stream travels in packets that are short enough for the library to send without asking, and one posted
// receive takes them from all peers. An empty packet ends the stream. Bulk transfers have tags of their own.
#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include <rankmesh/transport/concepts.hpp>
#include <rankmesh/transport/detail/fabric/bulks.hpp>
#include <rankmesh/transport/detail/fabric/eager_limit.hpp>
#include <rankmesh/transport/detail/fabric/fabric.hpp>
#include <rankmesh/util/bytes.hpp>
#include <rankmesh/util/detail/containers/intrusive_list.hpp>

namespace rankmesh::detail {

template <Fabric F>
class FabricLinks {
 public:
  /// The fabric must stop receiving packets before this is destroyed.
  FabricLinks(F& fabric, int size) : fabric_(fabric), links_(static_cast<std::size_t>(size)) {
    landing_.reset(tried_packet_sizes.back());
  }

  /// It reaches these ranks, each of which must name this one too.
  void set_peers(std::vector<int> peers) noexcept { peers_ = std::move(peers); }

  /// For when every rank's peers are all on other hosts. All must call it.
  void widen_packets(const Bootstrap& bootstrap) {
    if (!peers_.empty()) {
      packet_bytes_ = std::max(packet_bytes_, trial_.emplace(fabric_, bootstrap, peers_).run());
      trial_.reset();
    }
  }

  std::size_t packet_bytes() const noexcept { return packet_bytes_; }

  /// A packet that the library has yet to send goes nowhere while this rank computes. So its last byte is not counted
  /// as written until it has left, which keeps the sender waiting for it.
  IoResult write(int peer, ConstBytes head, ConstBytes body) {
    Link& to = link(peer);
    const std::size_t total = head.size() + body.size();
    std::size_t taken = 0;
    if (to.sending) {
      take_packets();
      if (!has_sent(to)) {
        return {0, is_lost(peer) ? LinkState::lost : LinkState::open};
      }
      taken = 1;
      take_front(head.empty() ? body : head, 1);
    }
    while (taken < total && !is_lost(peer)) {
      const ConstBytes first = take_front(head, packet_bytes_);
      const ConstBytes second = take_front(body, packet_bytes_ - first.size());
      const Bytes packet = to.packet.reset(first.size() + second.size());
      copy_few_bytes(packet.data(), first);
      copy_few_bytes(packet.data() + first.size(), second);
      to.sending = fabric_.send(peer, 0, packet);
      taken += packet.size();
      if (!has_sent(to)) {
        return {taken - 1};
      }
    }
    return {taken, taken == 0 && is_lost(peer) ? LinkState::lost : LinkState::open};
  }

  IoResult read(int peer, Bytes into) {
    Link& from = link(peer);
    while (from.unread().empty()) {
      const std::optional<Packet> packet = fabric_.poll_packet(landing_.bytes());
      if (!packet) {
        break;
      }
      if (packet->source == peer && packet->size > 0 && packet->size <= into.size()) {
        copy_few_bytes(into.data(), landing_.bytes().first(packet->size));
        return {packet->size};
      }
      keep(*packet);
    }
    const ConstBytes bytes = slice(from.unread(), 0, into.size());
    if (bytes.empty()) {
      return {0, from.closed ? LinkState::closed : is_lost(peer) ? LinkState::lost : LinkState::open};
    }
    copy_few_bytes(into.data(), bytes);
    from.read += bytes.size();
    return {bytes.size()};
  }

  void ready(std::vector<int>& peers) {
    take_packets();
    for (Link& from : heard_from_) {
      if (from.unread().empty() && !from.closed) {
        from.hook.unlink();
      } else {
        peers.push_back(static_cast<int>(&from - links_.data()));
      }
    }
    std::ranges::copy(fabric_.lost_peers(), std::back_inserter(peers));
  }

  FabricBulks<F>& bulks() noexcept { return bulks_; }

  void release(BulkTransfer transfer) {
    while (!bulks_.try_release(transfer)) {
      take_packets();
      std::this_thread::yield();
    }
  }

  /// These libraries need every message to be received, so a rank stays until each peer has ended its stream too.
  bool close() {
    take_packets();
    bool quiet = true;
    for (const int peer : peers_) {
      Link& to = link(peer);
      if (!is_lost(peer)) {
        if (has_sent(to) && !std::exchange(to.end_sent, true)) {
          to.sending = fabric_.send(peer, 0, {});
        }
        quiet = has_sent(to) && to.end_sent && to.closed && quiet;
      }
    }
    quiet = bulks_.sends_are_over() && quiet;
    if (quiet) {
      forget_requests();
    }
    return quiet;
  }

  /// For when every send is over: gives up the bulk receives, whose sends will never come.
  void forget_requests() {
    for (Link& to : links_) {
      has_sent(to);
    }
    bulks_.cancel_receives();
  }

 private:
  struct Link {
    ByteBuffer packet;
    std::optional<typename F::Request> sending;
    ByteBuffer received;
    std::size_t read = 0;
    bool closed = false;
    bool end_sent = false;
    ListHook<Link> hook;

    ConstBytes unread() const noexcept { return received.bytes().subspan(read); }
  };

  Link& link(int peer) noexcept { return links_[static_cast<std::size_t>(peer)]; }
  bool is_lost(int peer) { return fabric_.has_lost(peer); }

  bool has_sent(Link& to) {
    if (to.sending && fabric_.test(*to.sending) != RequestOutcome::pending) {
      to.sending.reset();
    }
    return !to.sending;
  }

  void keep(const Packet& packet) {
    Link& from = link(packet.source);
    if (const ConstBytes rest = from.unread(); from.read >= rest.size()) {
      copy_bytes(from.received.bytes().data(), rest);
      from.received.resize(rest.size());
      from.read = 0;
    }
    from.received.append(landing_.bytes().first(packet.size));
    from.closed = from.closed || packet.size == 0;
    heard_from_.push_back(from);
  }

  // The mesh's flow control bounds what the peers can send, and so this loop and these buffers.
  void take_packets() {
    while (const std::optional<Packet> packet = fabric_.poll_packet(landing_.bytes())) {
      keep(*packet);
    }
  }

  F& fabric_;
  std::vector<Link> links_;
  std::vector<int> peers_;
  IntrusiveList<Link, &Link::hook> heard_from_;
  FabricBulks<F> bulks_{fabric_};
  ByteBuffer landing_;
  std::size_t packet_bytes_ = 4000;
  std::optional<EagerLimitTrial<F>> trial_;
};

/// The calls that every transport over a fabric has in common. `State` owns a `fabric` and its `links`, and is kept in
/// one place because the library holds pointers into it.
template <class State>
class FabricTransport {
 public:
  int rank() const noexcept { return state->fabric.rank(); }
  int size() const noexcept { return state->fabric.size(); }
  IoResult write(int peer, ConstBytes head, ConstBytes body) { return state->links.write(peer, head, body); }
  IoResult read(int peer, Bytes into) { return state->links.read(peer, into); }
  void ready(std::vector<int>& peers) { state->links.ready(peers); }
  bool arm() { return (descriptor() >= 0 || !state->links.bulks().are_due()) && state->fabric.arm(); }
  int descriptor() const noexcept { return state->fabric.descriptor(); }
  bool close() { return state->links.close(); }
  /// For the mesh: what fits in one packet gains nothing from a bulk transfer.
  std::size_t packet_bytes() const noexcept { return state->links.packet_bytes(); }
  void start_send(BulkTransfer transfer, ConstBytes bytes) { state->links.bulks().start_send(transfer, bytes); }
  void start_receive(BulkTransfer transfer, Bytes into) { state->links.bulks().start_receive(transfer, into); }
  void collect(std::vector<BulkResult>& done) { state->links.bulks().collect(done); }
  void release(BulkTransfer transfer) { state->links.release(transfer); }

 protected:
  explicit FabricTransport(std::unique_ptr<State> made) noexcept : state(std::move(made)) {}

  std::unique_ptr<State> state;
};

}  // namespace rankmesh::detail
