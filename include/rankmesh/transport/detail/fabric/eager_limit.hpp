// Measures how long a message a library sends between hosts without waiting for its receiver.
//
// Each rank sends some sizes to one distant peer, which receives them only afterwards. So a busy machine can make the
// result too low, but never too high.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <thread>
#include <vector>

#include <rankmesh/transport/detail/fabric/fabric.hpp>
#include <rankmesh/transport/detail/socket/handshake.hpp>

namespace rankmesh::detail {

/// Each is a little more than a round size, so that a message of that size fits with its header.
inline constexpr std::array<std::size_t, 4> tried_packet_sizes{8 * kibibyte + 64, 16 * kibibyte + 64,
                                                               32 * kibibyte + 64, 60 * kibibyte};

/// If it throws, the library may still be using its buffers, so it must outlive the fabric's requests.
template <Fabric F>
class EagerLimitTrial {
 public:
  /// Every rank must make one, before any bulk transfer. `peers` is sorted, and not empty.
  EagerLimitTrial(F& fabric, const Bootstrap& bootstrap, const std::vector<int>& peers)
      : fabric_(fabric),
        bootstrap_(bootstrap),
        target_(peers[static_cast<std::size_t>(bootstrap.rank) % peers.size()]) {
    for (int rank = 0; const int target : exchange_cards(bootstrap, target_)) {
      if (target == bootstrap.rank) {
        senders_.push_back(rank);
      }
      ++rank;
    }
  }

  /// Gives 0 if even the first size has had to wait.
  std::size_t run() {
    constexpr std::chrono::milliseconds patience(5);
    // The library may need both ends to make the connection.
    pending_.push_back(fabric_.send(target_, channel, {}));
    for (const int sender : senders_) {
      receive(sender, 0);
    }
    finish_pending();
    std::size_t limit = 0;
    std::size_t tried = 0;
    while (pending_.empty() && tried < tried_packet_sizes.size()) {
      pending_.push_back(fabric_.send(target_, channel, std::span(zeros_).first(tried_packet_sizes.at(tried))));
      limit = await_pending(deadline_after(patience)) ? tried_packet_sizes.at(tried) : limit;
      ++tried;
    }
    const std::vector<std::uint64_t> counts = exchange_cards(bootstrap_, std::uint64_t{tried});
    for (const int sender : senders_) {
      for (const std::size_t size :
           slice(std::span<const std::size_t>(tried_packet_sizes), 0, counts[static_cast<std::size_t>(sender)])) {
        receive(sender, size);
      }
    }
    finish_pending();
    return limit;
  }

 private:
  static constexpr std::uint64_t channel = 1;

  void receive(int sender, std::size_t size) {
    pending_.push_back(fabric_.receive(sender, channel, inboxes_.emplace_back(size)));
  }

  void finish_pending() {
    const auto is_lost = [&](int peer) { return fabric_.has_lost(peer); };
    while (!await_pending(deadline_after(std::chrono::milliseconds(10)))) {
      if (const auto lost = std::ranges::find_if(senders_, is_lost); lost != senders_.end()) {
        throw Error(Errc::peer_lost, concat("rank ", *lost, " went away during start-up"), *lost);
      }
      if (Clock::now() > bootstrap_.deadline) {
        throw Error(Errc::timeout, "start-up timed out; a rank of another host does not answer");
      }
    }
  }

  bool await_pending(Clock::time_point deadline) {
    do {
      fabric_.make_progress();
      std::erase_if(pending_, [&](F::Request& request) { return fabric_.test(request) != RequestOutcome::pending; });
      std::this_thread::yield();
    } while (!pending_.empty() && Clock::now() < deadline);
    return pending_.empty();
  }

  F& fabric_;
  const Bootstrap& bootstrap_;
  int target_;
  std::vector<int> senders_;
  std::vector<typename F::Request> pending_;
  std::vector<std::byte> zeros_ = std::vector<std::byte>(tried_packet_sizes.back());
  std::vector<std::vector<std::byte>> inboxes_;
};

}  // namespace rankmesh::detail
