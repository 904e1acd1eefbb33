// Puts a wait in the trace while it lasts, since a rank that hangs or is killed never gets to report its end.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/hangs/near_misses.hpp>
#include <rankmesh/mesh/detail/runtime/operation_trace.hpp>
#include <rankmesh/mesh/detail/runtime/waiting_rank.hpp>
#include <rankmesh/util/detail/rank_list.hpp>

namespace rankmesh::detail {

/// The records of one wait begin together, and all end when any part of the program goes on.
class LongWaitTrace {
 public:
  LongWaitTrace(Protocol& protocol, const WaitingRank& rank) noexcept : protocol_(protocol), rank_(rank) {}

  void attach(const MeshEvents& events) noexcept { events_ = &events; }

  /// To be called when the engine is about to sleep. Gives the time at which to call it again.
  Clock::time_point attend(Clock::time_point now) {
    if (events_ == nullptr) {
      return Clock::time_point::max();
    }
    if (now >= next_look_) {
      look(now);
    }
    return next_look_;
  }

  void end_wait(Clock::time_point now) noexcept {
    if (!open_.empty()) [[unlikely]] {
      close(now);
      resumed_ = now;
      next_look_ -= period - shortest_period;
    }
  }

 private:
  static constexpr auto period = std::chrono::milliseconds(100);
  static constexpr auto shortest_period = std::chrono::milliseconds(10);  // for a wait that is often interrupted
  static constexpr std::size_t most_operations = 16;

  struct Awaited {
    WaitEvent event;
    Site site;
    std::string text;
  };

  /// A wait is recorded anew if it has come to be for something else.
  [[gnu::cold, gnu::noinline]] void look(Clock::time_point now) {
    std::vector<Awaited> awaited;
    Clock::time_point oldest = now;
    Clock::time_point start = resumed_;
    rank_.for_each_awaited([&](const EngineOperation& whole, const EngineOperation& part) {
      oldest = std::min(oldest, whole.waiting_since());
      start = std::max(start, whole.waiting_since());
      if (awaited.size() < most_operations) {
        add(part, awaited);
      }
    });
    if (now < oldest + period && !is_renewal(awaited, now)) {
      next_look_ = oldest + period;
      return;
    }
    next_look_ = now + period;
    if (!std::ranges::equal(awaited, open_, are_alike)) {
      close(now);
      open_ = std::move(awaited);
      for (Awaited& one : open_) {
        one.event.id = ++last_id_;
        events_->tell({start, start, one.event, one.site}, one.text);
      }
    }
  }

  /// A loop that gives up and tries again, as a farm's manager does, is still in its long wait.
  bool is_renewal(const std::vector<Awaited>& awaited, Clock::time_point now) const noexcept {
    return !awaited.empty() && awaited.front().event.may_end && now < resumed_ + period &&
           std::ranges::equal(awaited, closed_, are_alike);
  }

  static bool are_alike(const Awaited& one, const Awaited& other) noexcept {
    return one.text == other.text && one.event.peer == other.event.peer && one.event.may_end == other.event.may_end;
  }

  void add(const EngineOperation& operation, std::vector<Awaited>& awaited) const {
    constexpr std::size_t most_runs = 40;
    const Dependence dependence = operation.dependence();
    const int peer = operation.awaited_peer();
    const Need need = ranks_awaited(peer, dependence.context, protocol_.links());
    if (need.empty()) {
      return;
    }
    std::vector<std::string> queued;
    if (dependence.wanted) {
      queued = near_misses(protocol_.mailbox().matcher(), *dependence.wanted, peer);
    }
    const bool gives_up = operation.traits().has_time_limit && !operation.traits().logs_long_waits;
    const WaitEvent event{.peer = peer,
                          .is_collective = dependence.is_collective,
                          .may_end = gives_up || (peer >= 0 && protocol_.mailbox().is_filling_from(peer))};
    awaited.push_back({event, operation.site(),
                       concat(operation.describe(), "\n", peer < 0 ? list_ranks(need, most_runs) : "", "\n",
                              queued.empty() ? "" : queued.front())});
  }

  [[gnu::cold, gnu::noinline]] void close(Clock::time_point now) noexcept {
    for (const Awaited& one : open_) {
      events_->tell({now, now, WaitEvent{.id = one.event.id, .is_over = true}}, one.text);
    }
    closed_ = std::exchange(open_, {});
  }

  Protocol& protocol_;
  const WaitingRank& rank_;
  const MeshEvents* events_ = nullptr;
  std::vector<Awaited> open_;
  std::vector<Awaited> closed_;  // last
  std::uint64_t last_id_ = 0;
  Clock::time_point next_look_;
  Clock::time_point resumed_;  // after the latest wait that was recorded
};

}  // namespace rankmesh::detail
