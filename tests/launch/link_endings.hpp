// Stories of one TCP link between two hosts, after which the transport must tell a dead peer from an unreachable one.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "launch/cuttable_link.hpp"
#include "support/shared_page.hpp"

/// One rank's end of the link.
class LinkEnd {
 public:
  explicit LinkEnd(rm::AnyTransport transport) : transport_(std::move(transport)), peer_(1 - transport_->rank()) {}

  void write() { transport_->write(peer_, rm::detail::bytes_of_text("news"), {}); }

  /// As the kernel does for a process that is killed.
  void die() { transport_.reset(); }

  /// Reads as a mesh would, until the link ends or `is_enough`. Says whether it has ended.
  bool attend(const std::function<bool()>& is_enough = [] { return false; }) {
    std::array<std::byte, 64> bytes{};
    block_until([&] {
      transport_->arm();
      has_ended_ = transport_->read(peer_, bytes).state != rm::LinkState::open;
      return has_ended_ || is_enough();
    });
    return has_ended_;
  }

  bool knows_peer_dead() { return transport_->is_known_dead(peer_); }

 private:
  std::optional<rm::AnyTransport> transport_;
  int peer_;
  bool has_ended_ = false;
};

/// Rank 0 plays `near` and rank 1 `far`, on a transport that no mesh reads. Each must be done with the wire by its end.
inline void on_one_link(rm::LocalOptions options, const std::function<void(LinkEnd&)>& near,
                        const std::function<void(LinkEnd&)>& far) {
  const auto connect = options.transport.factory();
  options.transport = [&](rm::Bootstrap& bootstrap) {
    LinkEnd end(connect(bootstrap));
    bootstrap.exchange("connected");
    (bootstrap.rank == 0 ? near : far)(end);
    bootstrap.exchange("done");
    bootstrap.options.clear();
    return connect(bootstrap);
  };
  rm::run_on_local_network(2, PlainWorker([](Communicator& /*comm*/) {}), options);
}

/// A peer that leaves bytes unread resets the connection, and any other closes it.
inline void peer_dies(const CuttableLink& wire) {
  for (const char* transport : {"tcp", "auto"}) {
    for (const bool leaves_bytes : {false, true}) {
      const SharedPage<std::atomic<int>> stage;
      const auto near = [&](LinkEnd& end) {
        if (leaves_bytes) {
          end.write();
        }
        ++*stage;
        block_until([&] { return *stage == 2; });
        end.write();  // which takes the kernel's error away from the read
        end.attend();
        expect(end.knows_peer_dead(), "the peer is known to be dead");
      };
      const auto far = [&](LinkEnd& end) {
        block_until([&] { return *stage == 1; });
        end.die();
        ++*stage;
      };
      on_one_link(wire.options({0, 1}, {"10min", "10min"}, transport), near, far);
    }
  }
}

inline void peer_dies_while_this_rank_computes(const CuttableLink& wire) {
  const auto near = [](LinkEnd& end) {
    std::this_thread::sleep_for(4s);
    end.attend();
    expect(end.knows_peer_dead(), "the peer is known to be dead");
  };
  on_one_link(wire.options({0, 1}, {"5s", "5s"}), near, &LinkEnd::die);
}

/// The peer gives up with bytes on their way, and the path then heals. Only after that does this rank look.
inline void peer_gives_up_unseen(const CuttableLink& wire, const std::string& keepalive) {
  const SharedPage<std::atomic<bool>> healed;
  const auto near = [&](LinkEnd& end) {
    block_until([&] { return healed->load(); });
    end.write();
    end.attend();
    expect(!end.knows_peer_dead(), "a peer that gave up is not dead");
  };
  const auto far = [&](LinkEnd& end) {
    wire.cut();
    end.write();
    end.attend();
    expect(!end.knows_peer_dead(), "a silent peer is not dead");
    wire.heal();
    *healed = true;
  };
  on_one_link(wire.options({0, 1}, {keepalive, "5s"}), near, far);
}

/// The path heals between two of the peer's retransmissions. This rank's next probe is answered, and the peer's reset
/// then comes over a sound path. On a busy machine the timing may be missed, and the link may hold.
inline void peer_gives_up_after_healing(const CuttableLink& wire, bool is_attentive) {
  const SharedPage<std::atomic<bool>> over;
  const auto near = [&](LinkEnd& end) {
    block_until([&] { return is_attentive || *over; });
    expect(!end.attend([&] { return over->load(); }) || !end.knows_peer_dead(), "a peer that gave up is not dead");
  };
  const auto far = [&](LinkEnd& end) {
    const auto attend_for = [&](std::chrono::milliseconds time) {
      end.attend([deadline = rm::detail::deadline_after(time)] { return rm::detail::Clock::now() > deadline; });
    };
    wire.cut();
    end.write();
    attend_for(3600ms);
    wire.heal();
    attend_for(3s);
    std::this_thread::sleep_for(100ms);
    *over = true;
  };
  on_one_link(wire.options({0, 1}, {"5s", "5s"}), near, far);
}
