// The hook through which the mesh, the farm and PerfTimer say what they did, without knowing who listens.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <variant>

#include <rankmesh/util/detail/call_site.hpp>
#include <rankmesh/util/detail/linkage.hpp>
#include <rankmesh/util/error.hpp>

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

/// The beginning or the end of a long wait for one operation. The event's name has three lines: the operation, the
/// ranks that could end it if there is no `peer`, and any queued message that nearly matches.
struct WaitEvent {
  std::uint64_t id = 0;  // the same at both ends
  int peer = -1;
  bool is_collective = false;
  bool may_end = false;  // without another call by any rank, since it gives up or its message is arriving
  bool is_over = false;
};

/// The program is being given the error of the operation that the event names.
struct ErrorEvent {
  Errc code{};
  int peer = -1;
};

/// The rank leaves the job without closing its mesh. The event's name is the reason.
struct FailureEvent {};

using EventDetails =
    std::variant<MarkEvent, TaskEvent, MessageEvent, CollectiveEvent, WindowEvent, WaitEvent, ErrorEvent, FailureEvent>;

struct Event {
  EventTime start;
  EventTime end;
  EventDetails details;
  Site site{};  // of the program's call, if there is one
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

  RANKMESH_DECL static void subscribe(std::shared_ptr<EventSink> sink, bool is_rank);
  RANKMESH_DECL static void unsubscribe(const EventSink& sink) noexcept;
  RANKMESH_DECL static void tell(const Event& event, std::string_view name) noexcept;

 private:
  friend struct Seating;

  static inline constinit std::atomic<std::size_t> count{0};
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
inline void report_event(EventTime start, const EventDetails& details, std::string_view name = {},
                         Site site = {}) noexcept {
  if (start != EventTime()) {
    Audience::tell({start, EventTime::clock::now(), details, site}, name);
  }
}

}  // namespace rankmesh::detail

#if !defined(RANKMESH_SEPARATE_COMPILATION)
#include <rankmesh/util/detail/events.ipp>
#endif
