// A transport between threads that, as its seed decides, delays bytes, moves them in fragments, and cuts one link.
// Ranks that it puts on one host share windows.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/transport/concepts.hpp>

#include "support/samples.hpp"

struct UnrulyNetwork {
  struct Pipe {
    std::string bytes;
    std::size_t read = 0;
    bool closed = false;
    bool lost = false;
  };

  /// Both ways between two ranks break when this many bytes have gone from one to the other.
  struct Cut {
    int from;
    int to;
    std::size_t after_bytes;
  };

  struct alignas(4096) Window {
    std::array<std::byte, rankmesh::window_bytes> bytes;
  };

  /// `host_of_rank` is empty for ranks without windows.
  UnrulyNetwork(int rank_count, std::optional<Cut> planned, std::vector<int> host_of_rank)
      : ranks(rank_count),
        pipes(at(ranks * ranks)),
        cut(planned),
        hosts(std::move(host_of_rank)),
        windows(hosts.size()) {}

  Pipe& pipe(int from, int to) { return pipes[at(from * ranks + to)]; }

  std::mutex mutex;
  int ranks;
  std::vector<Pipe> pipes;
  std::optional<Cut> cut;
  std::vector<int> hosts;
  std::vector<Window> windows;
};

class UnrulyTransport {
 public:
  UnrulyTransport(UnrulyNetwork& network, int rank, std::uint32_t seed)
      : network_(&network, Unplug{rank}), rank_(rank), random_(seed + 1) {}

  int rank() const noexcept { return rank_; }
  int size() const noexcept { return network_->ranks; }
  static bool arm() noexcept { return true; }
  static int descriptor() noexcept { return -1; }
  static void wake(int /*peer*/) noexcept {}

  rankmesh::Bytes window(int peer) const noexcept {
    const std::vector<int>& hosts = network_->hosts;
    const bool is_shared = !hosts.empty() && hosts[at(peer)] == hosts[at(rank_)];
    return is_shared ? network_->windows[at(peer)].bytes : rankmesh::Bytes();
  }

  rankmesh::IoResult write(int peer, rankmesh::ConstBytes head, rankmesh::ConstBytes body) {
    const std::lock_guard lock(network_->mutex);
    UnrulyNetwork::Pipe& pipe = network_->pipe(rank_, peer);
    if (pipe.lost) {
      return {0, rankmesh::LinkState::lost};
    }
    std::size_t count = std::min({fragment(), head.size() + body.size(), capacity - (pipe.bytes.size() - pipe.read)});
    if (auto& cut = network_->cut; cut && cut->from == rank_ && cut->to == peer) {
      count = std::min(count, cut->after_bytes);
      cut->after_bytes -= count;
      pipe.lost = cut->after_bytes == 0;
      network_->pipe(peer, rank_).lost |= pipe.lost;
    }
    const rankmesh::ConstBytes first = rankmesh::detail::take_front(head, count);
    pipe.bytes.append(rankmesh::detail::text_of(first));
    pipe.bytes.append(rankmesh::detail::text_of(body.first(count - first.size())));
    return {count};
  }

  rankmesh::IoResult read(int peer, rankmesh::Bytes into) {
    const std::lock_guard lock(network_->mutex);
    UnrulyNetwork::Pipe& pipe = network_->pipe(peer, rank_);
    if (pipe.bytes.empty()) {
      using rankmesh::LinkState;
      return {0, pipe.closed ? LinkState::closed : pipe.lost ? LinkState::lost : LinkState::open};
    }
    // A link that has ended must give what it holds without delay.
    const std::size_t most = std::min(into.size(), std::max<std::size_t>(fragment(), pipe.lost ? 1 : 0));
    const std::size_t count = pipe.bytes.copy(reinterpret_cast<char*>(into.data()), most, pipe.read);
    pipe.read += count;
    if (pipe.read == pipe.bytes.size()) {
      pipe.bytes.clear();
      pipe.read = 0;
    }
    return {count};
  }

  bool close() {
    const std::lock_guard lock(network_->mutex);
    for (int peer = 0; peer < size(); ++peer) {
      network_->pipe(rank_, peer).closed = !network_->pipe(rank_, peer).lost;
    }
    return true;
  }

 private:
  static constexpr std::size_t capacity = 48 * kibibyte;

  struct Unplug {
    void operator()(UnrulyNetwork* network) const {
      const std::lock_guard lock(network->mutex);
      for (int peer = 0; peer < network->ranks; ++peer) {
        network->pipe(rank, peer).lost = true;
        network->pipe(peer, rank).lost = true;
      }
    }

    int rank;
  };

  /// Zero, which is a delay, one time in four; otherwise of any order of magnitude.
  std::size_t fragment() { return random_() % 4 == 0 ? 0 : 1 + random_() % (std::size_t{2} << random_() % 16); }

  std::unique_ptr<UnrulyNetwork, Unplug> network_;
  int rank_;
  std::minstd_rand random_;
};
