// Keeps the list of sinks, and each thread's copy of its own.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <new>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/util/detail/events.hpp>

namespace rankmesh::detail {

/// The process's sinks.
struct Seating {
  struct Seat {
    std::shared_ptr<EventSink> sink;
    pthread_t thread;
    bool is_rank;
  };

  /// A thread's own list of sinks, which spares it the lock and keeps them alive.
  struct View {
    ~View() { thread_is_ending = true; }

    std::vector<std::shared_ptr<EventSink>> sinks;
    std::uint64_t generation = 0;
  };

  /// Never destroyed, since timers may end after main(). A forked child starts afresh: the sinks are its parent's.
  static Seating& shared() {
    static Seating* current = [] {
      ::pthread_atfork(nullptr, nullptr, [] { (new (&shared()) Seating)->announce(); });
      return new Seating;
    }();
    return *current;
  }

  void announce() const noexcept {
    Audience::count.store(seats.size(), std::memory_order_relaxed);
    generation.fetch_add(1, std::memory_order_release);
  }

  [[gnu::noinline]] static void tell(const Event& event, std::string_view name) noexcept {
    if (thread_is_ending) {
      return;
    }
    thread_local View view;
    if (view.generation != generation.load(std::memory_order_acquire)) {
      shared().refresh(view);
    }
    for (const std::shared_ptr<EventSink>& sink : view.sinks) {
      sink->record(event, name);
    }
  }

  [[gnu::cold]] void refresh(View& view) noexcept {
    view.sinks.clear();
    const std::lock_guard lock(mutex);
    try {
      for (const Seat& seat : seats) {
        if (::pthread_equal(seat.thread, ::pthread_self()) != 0 || (seat.is_rank && !several_ranks)) {
          view.sinks.push_back(seat.sink);
        }
      }
      view.generation = generation.load(std::memory_order_relaxed);
    } catch (const std::bad_alloc&) {
      view.generation = 0;  // the next event tries again
    }
  }

  static inline constinit std::atomic<std::uint64_t> generation{0};
  static inline constinit thread_local bool thread_is_ending = false;

  std::mutex mutex;
  std::vector<Seat> seats;
  bool several_ranks = false;
};

RANKMESH_DECL void Audience::subscribe(std::shared_ptr<EventSink> sink, bool is_rank) {
  Seating& seating = Seating::shared();
  const std::lock_guard lock(seating.mutex);
  const bool has_rank = std::ranges::any_of(seating.seats, &Seating::Seat::is_rank);
  seating.several_ranks = has_rank && (seating.several_ranks || is_rank);
  seating.seats.push_back({std::move(sink), ::pthread_self(), is_rank});
  seating.announce();
}

RANKMESH_DECL void Audience::unsubscribe(const EventSink& sink) noexcept {
  Seating& seating = Seating::shared();
  const std::lock_guard lock(seating.mutex);
  std::erase_if(seating.seats, [&](const Seating::Seat& seat) { return seat.sink.get() == &sink; });
  seating.announce();
}

RANKMESH_DECL void Audience::tell(const Event& event, std::string_view name) noexcept {
  Seating::tell(event, name);
}

}  // namespace rankmesh::detail
