// A network of any size in one thread, with a clock of its own. The real mesh runs over it.
//
// Each rank has one port, which sends one message at a time and receives one at a time. Computing takes no time.
#pragma once

#include <sys/eventfd.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <deque>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include <rankmesh/transport/concepts.hpp>
#include <rankmesh/util/detail/posix/descriptor.hpp>

namespace bench {

class SimulatedNetwork {
 public:
  /// Times are in nanoseconds.
  struct Path {
    double latency;
    double bytes_per_nanosecond;
    double gap;  // for which each message keeps its sender's port, besides its bytes
  };

  struct Usage {
    std::size_t bytes = 0;  // that the rank has sent
    std::set<int> receivers;
    int steps = 0;  // the longest chain of messages that has ended at the rank
  };

  class Transport {
   public:
    Transport(SimulatedNetwork& network, int rank) noexcept : network_(&network), rank_(rank) {}

    int rank() const noexcept { return rank_; }
    int size() const noexcept { return static_cast<int>(network_->ports_.size()); }
    int descriptor() const noexcept { return network_->port(rank_).doorbell.get(); }
    static bool close() noexcept { return true; }

    rankmesh::IoResult write(int peer, rankmesh::ConstBytes head, rankmesh::ConstBytes body) {
      return {network_->send(rank_, peer, head, body)};
    }

    rankmesh::IoResult read(int peer, rankmesh::Bytes into) { return {network_->port(rank_).take(peer, into)}; }

    void ready(std::vector<int>& peers) const {
      for (const auto& [peer, packets] : network_->port(rank_).inbox) {
        peers.push_back(peer);
      }
    }

    bool arm() const noexcept {
      eventfd_t count = 0;
      ::eventfd_read(descriptor(), &count);
      return true;
    }

   private:
    SimulatedNetwork* network_;
    int rank_;
  };

  SimulatedNetwork(int ranks, int ranks_per_host, Path within_a_host, Path between_hosts)
      : ports_(static_cast<std::size_t>(ranks)), per_host_(ranks_per_host), near_(within_a_host), far_(between_hosts) {}

  double now() const noexcept { return now_; }

  /// To be called when no rank can do more. Moves the clock on to the next arrivals; false if nothing is on its way.
  bool deliver_next() {
    if (in_flight_.empty()) {
      return false;
    }
    now_ = in_flight_.begin()->first;
    for (Packet& packet : in_flight_.begin()->second) {
      Port& to = port(packet.to);
      to.usage.steps = std::max(to.usage.steps, packet.step);
      ::eventfd_write(to.doorbell.get(), 1);
      to.inbox[packet.from].push_back(std::move(packet));
    }
    in_flight_.erase(in_flight_.begin());
    return true;
  }

  /// Of each rank, since the call before.
  std::vector<Usage> take_usage() {
    std::vector<Usage> all;
    all.reserve(ports_.size());
    for (Port& own : ports_) {
      all.push_back(std::exchange(own.usage, {}));
    }
    return all;
  }

 private:
  struct Packet {
    int from;
    int to;
    int step;
    std::vector<std::byte> bytes;
    std::size_t taken = 0;
  };

  struct Port {
    std::size_t take(int peer, rankmesh::Bytes into) {
      const auto found = inbox.find(peer);
      if (found == inbox.end()) {
        return 0;
      }
      Packet& packet = found->second.front();
      const auto part = rankmesh::detail::slice(rankmesh::ConstBytes(packet.bytes), packet.taken, into.size());
      rankmesh::detail::copy_bytes(into.data(), part);
      packet.taken += part.size();
      if (packet.taken == packet.bytes.size()) {
        found->second.pop_front();
      }
      if (found->second.empty()) {
        inbox.erase(found);
      }
      return part.size();
    }

    rankmesh::detail::Descriptor doorbell{::eventfd(0, EFD_NONBLOCK), "make an event"};
    std::map<int, std::deque<Packet>> inbox;
    double sends_until = 0;
    double receives_until = 0;
    Usage usage;
  };

  Port& port(int rank) noexcept { return ports_[static_cast<std::size_t>(rank)]; }

  std::size_t send(int from, int to, rankmesh::ConstBytes head, rankmesh::ConstBytes body) {
    constexpr double tick = 100;  // arrivals are rounded up to this, so that many come together
    const Path& path = from / per_host_ == to / per_host_ ? near_ : far_;
    const std::size_t size = head.size() + body.size();
    const double duration = static_cast<double>(size) / path.bytes_per_nanosecond;
    Port& sender = port(from);
    sender.sends_until = std::max(sender.sends_until, now_) + path.gap + duration;
    double& arrival = port(to).receives_until;
    arrival = std::max(sender.sends_until + path.latency, arrival + duration);
    sender.usage.bytes += size;
    sender.usage.receivers.insert(to);

    Packet packet{from, to, sender.usage.steps + 1, {}};
    packet.bytes.reserve(size);
    packet.bytes.insert(packet.bytes.end(), head.begin(), head.end());
    packet.bytes.insert(packet.bytes.end(), body.begin(), body.end());
    in_flight_[std::ceil(arrival / tick) * tick].push_back(std::move(packet));
    return size;
  }

  std::vector<Port> ports_;
  int per_host_;
  Path near_;
  Path far_;
  double now_ = 0;
  std::map<double, std::vector<Packet>> in_flight_;
};

}  // namespace bench
