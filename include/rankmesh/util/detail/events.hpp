// The hook through which the mesh, the farm and PerfTimer say what they did, without knowing who listens.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <new>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace rankmesh::detail {

using EventTime = std::chrono::steady_clock::time_point;

enum class MarkKind : std::uint8_t { region, step, forward, backward, data_loading, parallel_mode, wait };

/// A stretch of the program. A `wait` is one in which the rank only awaits operations that it started earlier.
struct MarkEvent {
  MarkKind kind = MarkKind::region;
  double amount = -1;  // a region's floating-point operations, a step's model, a loader's queue size; or none
};

enum class TaskOutcome : std::uint8_t { done, failed, cancelled };

/// One attempt at a farm's task, on the rank that ran it.
struct TaskEvent {
  std::uint64_t index = 0;
  int attempt = 1;  // from 1
  TaskOutcome outcome = TaskOutcome::done;
};

/// Whose message it is.
enum class MessageUse : std::uint8_t { program, collective, farm };

/// One end of a message. Ranks in events are world ranks.
struct MessageEvent {
  std::uint64_t group = 0;  // the same on all its members
  std::uint64_t tag = 0;    // or the number of the collective, or of the call of the farm
  std::uint64_t bytes = 0;
  int peer = -1;
  MessageUse use = MessageUse::program;
  bool sending = false;
  bool background = false;  // the program went on while it was in flight
  bool delivered = true;
};

struct CollectiveEvent {
  std::uint64_t group = 0;
  std::uint64_t sequence = 0;
  std::uint64_t bytes = 0;
  int size = 0;
  int peer = -1;  // the rank that its failure is about
  bool background = false;
  bool failed = false;
};

/// A collective has read `bytes` from the shared memory of each rank from `first_peer` to `last_peer`.
struct WindowEvent {
  std::uint64_t group = 0;
  std::uint64_t sequence = 0;
  std::uint64_t bytes = 0;
  int first_peer = 0;
  int last_peer = 0;
};

using EventDetails = std::variant<MarkEvent, TaskEvent, MessageEvent, CollectiveEvent, WindowEvent>;

struct Event {
  EventTime start;
  EventTime end;
  EventDetails details;
};

class EventSink {
 public:
  virtual ~EventSink() = default;

  /// May be called from any thread, and also after the sink has unsubscribed. Most events have no name.
  virtual void record(const Event& event, std::string_view name) noexcept = 0;
};

/// Who hears the events of each thread. A sink hears the thread that subscribed it. One that stands for a rank also
/// hears the threads that have no rank, unless several ranks share the process.
class Audience {
 public:
  static bool present() noexcept { return count.load(std::memory_order_relaxed) != 0; }

  static void subscribe(std::shared_ptr<EventSink> sink, bool is_rank) {
    State& shared = state();
    const std::lock_guard lock(shared.mutex);
    const bool has_rank = std::ranges::any_of(shared.seats, &Seat::is_rank);
    shared.several_ranks = has_rank && (shared.several_ranks || is_rank);
    shared.seats.push_back({std::move(sink), ::pthread_self(), is_rank});
    announce(shared);
  }

  static void unsubscribe(const EventSink& sink) noexcept {
    State& shared = state();
    const std::lock_guard lock(shared.mutex);
    std::erase_if(shared.seats, [&](const Seat& seat) { return seat.sink.get() == &sink; });
    announce(shared);
  }

  [[gnu::noinline]] static void tell(const Event& event, std::string_view name) noexcept {
    if (thread_is_ending) {
      return;
    }
    thread_local View view;
    if (view.generation != generation.load(std::memory_order_acquire)) {
      refresh(view);
    }
    for (const std::shared_ptr<EventSink>& sink : view.sinks) {
      sink->record(event, name);
    }
  }

 private:
  struct Seat {
    std::shared_ptr<EventSink> sink;
    pthread_t thread;
    bool is_rank;
  };

  struct State {
    std::mutex mutex;
    std::vector<Seat> seats;
    bool several_ranks = false;
  };

  /// A thread's own list of sinks, which spares it the lock and keeps them alive.
  struct View {
    ~View() { thread_is_ending = true; }

    std::vector<std::shared_ptr<EventSink>> sinks;
    std::uint64_t generation = 0;
  };

  /// Never destroyed, since timers may end after main(). A forked child starts afresh: the sinks are its parent's.
  static State& state() {
    static State* current = [] {
      ::pthread_atfork(nullptr, nullptr, [] { announce(*new (&state()) State); });
      return new State;
    }();
    return *current;
  }

  static void announce(const State& shared) noexcept {
    count.store(shared.seats.size(), std::memory_order_relaxed);
    generation.fetch_add(1, std::memory_order_release);
  }

  [[gnu::cold]] static void refresh(View& view) noexcept {
    view.sinks.clear();
    State& shared = state();
    const std::lock_guard lock(shared.mutex);
    try {
      for (const Seat& seat : shared.seats) {
        if (::pthread_equal(seat.thread, ::pthread_self()) != 0 || (seat.is_rank && !shared.several_ranks)) {
          view.sinks.push_back(seat.sink);
        }
      }
      view.generation = generation.load(std::memory_order_relaxed);
    } catch (const std::bad_alloc&) {
      view.generation = 0;  // the next event tries again
    }
  }

  static inline constinit std::atomic<std::size_t> count{0};
  static inline constinit std::atomic<std::uint64_t> generation{0};
  static inline constinit thread_local bool thread_is_ending = false;
};

/// The time to pass to `report_event` later. While nobody listens, it does not read the clock.
inline EventTime event_start() noexcept {
  return Audience::present() ? EventTime::clock::now() : EventTime();
}

/// Tells this thread's listeners of something that began at `start` and ends now:
///
///     const EventTime start = event_start();
///     ...
///     report_event(start, TaskEvent{.index = index, .attempt = attempt, .outcome = TaskOutcome::done});
inline void report_event(EventTime start, const EventDetails& details, std::string_view name = {}) noexcept {
  if (start != EventTime()) {
    Audience::tell({start, EventTime::clock::now(), details}, name);
  }
}

}  // namespace rankmesh::detail
