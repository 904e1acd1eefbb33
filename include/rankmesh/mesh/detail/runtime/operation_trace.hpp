// Reports the mesh's operations to the event hook. While nothing listens, an operation pays a few untaken branches.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/boundary/call_record.hpp>
#include <rankmesh/mesh/detail/protocol/completion.hpp>
#include <rankmesh/mesh/detail/protocol/context.hpp>
#include <rankmesh/util/detail/containers/intrusive_list.hpp>
#include <rankmesh/util/detail/containers/pool.hpp>
#include <rankmesh/util/detail/events.hpp>
#include <rankmesh/util/detail/override.hpp>

namespace rankmesh::detail {

/// One rank's connection to the hook. It outlives the rank's operations.
class MeshEvents {
 public:
  void attach(std::shared_ptr<EventSink> sink, const CallRecord& calls, int ranks) noexcept {
    sink_ = std::move(sink);
    calls_ = &calls;
    ranks_ = static_cast<std::uint64_t>(ranks);
  }

  void detach() noexcept { sink_ = nullptr; }
  bool are_heard() const noexcept { return sink_ != nullptr; }

  [[gnu::cold]] void detach_after_failure(std::string_view reason) noexcept {
    const EventTime now = EventTime::clock::now();
    tell({now, now, FailureEvent()}, reason);
    detach();
  }

  /// While the result lives, whatever begins is a request's, which the program does not wait for.
  Override<bool> in_background() noexcept { return {background_, true}; }

 private:
  friend class LongWaitTrace;
  friend class OperationTrace;
  friend class WaitTrace;
  struct Trail;

  /// Stands between one send or receive and its owner, and so learns its size and when it ends.
  struct Tap final : Listener, Sink {
    Bytes prepare(std::size_t size) override {
      const Bytes target = sink->prepare(size);
      message.bytes = size;
      matched = true;
      return target;
    }

    void expect_character_array() noexcept override { sink->expect_character_array(); }

    void completed(const FailurePtr& failure) noexcept override {
      Listener* const told = owner;
      report(!failure && matched);
      told->completed(failure);
    }

    void report(bool delivered) noexcept {
      message.delivered = delivered;
      message.peer = receive != nullptr ? receive->source : message.peer;
      (message.sending ? trail->sent : trail->received) += delivered ? message.bytes : 0;
      const Site site = message.use == MessageUse::collective ? Site() : trail->site;
      trail->events->tell({start, EventTime::clock::now(), message, site});
      hook.unlink();
      trail->events->taps_.give_back(*this);
    }

    ListHook<Tap> hook;
    Trail* trail = nullptr;
    Listener* owner = nullptr;
    Sink* sink = nullptr;
    const Receive* receive = nullptr;
    bool matched = false;
    EventTime start;
    MessageEvent message;
  };

  /// What is known of one operation while it runs.
  struct Trail {
    MeshEvents* events = nullptr;
    IntrusiveList<Tap, &Tap::hook> taps;
    std::vector<std::uint64_t> window_reads;  // by world rank
    EventTime start;
    Site site;
    std::uint64_t group = 0;
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    MessageUse use = MessageUse::program;
    bool background = false;
  };

  void tell(const Event& event, std::string_view name = {}) const noexcept {
    if (sink_ != nullptr) {
      sink_->record(event, name);
    }
  }

  std::shared_ptr<EventSink> sink_;
  const CallRecord* calls_ = nullptr;
  std::uint64_t ranks_ = 0;
  Pool<Tap> taps_;
  Pool<Trail> trails_;
  bool background_ = false;
  int waits_ = 0;  // while the program awaits a request, whatever begins belongs to some request
};

/// Follows one operation. The sends and receives that it watches must be over or withdrawn before it is destroyed.
class OperationTrace {
 public:
  OperationTrace(MeshEvents& events, const Context& context, MessageUse use) {
    if (events.sink_ != nullptr) [[unlikely]] {
      begin(events, context, use);
    }
  }

  OperationTrace(const OperationTrace&) = delete;

  ~OperationTrace() {
    if (trail_ != nullptr) [[unlikely]] {
      end();
    }
  }

  /// For an operation that does not belong to the rank's latest call.
  void set_site(Site site) noexcept {
    if (trail_ != nullptr) [[unlikely]] {
      trail_->site = site;
    }
  }

  /// To be called just before the send or the receive starts.
  void watch(Send& send, std::uint64_t tag, std::size_t bytes) {
    if (trail_ != nullptr) [[unlikely]] {
      tap_send(send, tag, bytes);
    }
  }

  void watch(Receive& receive) {
    if (trail_ != nullptr) [[unlikely]] {
      tap_receive(receive);
    }
  }

  /// The operation ends, and its unfinished sends go on from copies.
  void leave_sends() noexcept {
    if (trail_ != nullptr) [[unlikely]] {
      end(true);
    }
  }

  /// The collective has put `bytes` in shared memory for others.
  void count_posted(std::size_t bytes) noexcept {
    if (trail_ != nullptr) [[unlikely]] {
      trail_->sent += bytes;
    }
  }

  /// The collective has read `bytes` from the shared memory of another rank.
  void count_read(int world_rank, std::size_t bytes) {
    if (trail_ != nullptr) [[unlikely]] {
      add_read(static_cast<std::size_t>(world_rank), bytes);
    }
  }

  /// A group's agreements are numbered apart from its other collectives.
  void end_collective(std::string_view name, std::uint64_t number, int size, const FailurePtr& failure) noexcept {
    if (trail_ != nullptr) [[unlikely]] {
      report_collective(name, number, size, failure);
    }
  }

 private:
  [[gnu::noinline]] void begin(MeshEvents& events, const Context& context, MessageUse use) {
    // A rank never gives two contexts one number, so the first member's names the group for all of them.
    const Member& first = context.members.front();
    trail_ = &events.trails_.take();
    trail_->events = &events;
    trail_->group = first.context * events.ranks_ + static_cast<std::uint64_t>(first.world_rank);
    trail_->site = events.calls_->latest_site();
    trail_->sent = 0;
    trail_->received = 0;
    trail_->window_reads.clear();
    trail_->use = use;
    trail_->background = events.background_ || events.waits_ > 0;
    trail_->start = use == MessageUse::collective ? EventTime::clock::now() : EventTime();
  }

  [[gnu::noinline]] void tap_send(Send& send, std::uint64_t tag, std::size_t bytes) {
    tap(send.listener, {.tag = tag, .bytes = bytes, .peer = send.peer, .sending = true});
  }

  [[gnu::noinline]] void tap_receive(Receive& receive) {
    MeshEvents::Tap& placed = tap(receive.listener, {.tag = receive.key.tag});
    placed.receive = &receive;
    placed.sink = std::exchange(receive.sink, &placed);
  }

  [[gnu::always_inline]] MeshEvents::Tap& tap(Listener*& listener, MessageEvent message) {
    MeshEvents::Tap& placed = trail_->events->taps_.take();
    message.group = trail_->group;
    message.use = trail_->use;
    message.background = trail_->background;
    placed.trail = trail_;
    placed.owner = std::exchange(listener, &placed);
    placed.receive = nullptr;
    placed.matched = message.sending;
    placed.message = message;
    placed.start = EventTime::clock::now();
    trail_->taps.push_back(placed);
    return placed;
  }

  [[gnu::noinline]] void add_read(std::size_t peer, std::size_t bytes) {
    std::vector<std::uint64_t>& reads = trail_->window_reads;
    reads.resize(std::max(reads.size(), peer + 1));
    reads[peer] += bytes;
    trail_->received += bytes;
  }

  /// Neighbours that gave the same number of bytes share one event, so a collective makes few at any size.
  [[gnu::noinline]] void report_collective(std::string_view name, std::uint64_t number, int size,
                                           const FailurePtr& failure) noexcept {
    const EventTime now = EventTime::clock::now();
    const std::vector<std::uint64_t>& reads = trail_->window_reads;
    for (auto first = reads.begin(); first != reads.end();) {
      const auto next = std::find_if(first, reads.end(), [&](std::uint64_t bytes) { return bytes != *first; });
      if (*first > 0) {
        const WindowEvent window{trail_->group, number, *first, static_cast<int>(first - reads.begin()),
                                 static_cast<int>(next - reads.begin()) - 1};
        trail_->events->tell({now, now, window});
      }
      first = next;
    }
    const CollectiveEvent collective{.group = trail_->group,
                                     .sequence = number,
                                     .bytes = std::max(trail_->sent, trail_->received),
                                     .size = size,
                                     .peer = failure ? failure->peer : -1,
                                     .background = trail_->background,
                                     .failed = failure != nullptr};
    trail_->events->tell({trail_->start, now, collective, trail_->site}, name);
    end();
  }

  [[gnu::noinline]] void end(bool sends_go_on = false) noexcept {
    while (MeshEvents::Tap* unfinished = trail_->taps.front()) {
      unfinished->report(sends_go_on && unfinished->message.sending);
    }
    trail_->events->trails_.give_back(*trail_);
    trail_ = nullptr;
  }

  MeshEvents::Trail* trail_ = nullptr;
};

/// Lives while the program does nothing but advance its requests.
class WaitTrace {
 public:
  explicit WaitTrace(MeshEvents& events) noexcept {
    if (events.sink_ != nullptr && !events.background_ && events.waits_ == 0) [[unlikely]] {
      events_ = &events;
      ++events.waits_;
      start_ = EventTime::clock::now();
    }
  }

  WaitTrace(const WaitTrace&) = delete;

  ~WaitTrace() {
    // Calls to `progress` that find nothing to do would swamp the trace.
    constexpr auto shortest_reported = std::chrono::microseconds(2);
    if (events_ != nullptr) [[unlikely]] {
      --events_->waits_;
      if (const EventTime now = EventTime::clock::now(); now - start_ >= shortest_reported) {
        events_->tell({start_, now, MarkEvent{MarkKind::wait}});
      }
    }
  }

 private:
  MeshEvents* events_ = nullptr;
  EventTime start_;
};

}  // namespace rankmesh::detail
