// Asks an io_context whether anything is queued in it or awaited through it.
//
// Asio has no call for that, and its count of outstanding work includes every coroutine, whatever that waits for. So
// this reads five private members.
#pragma once

#include <algorithm>

#include <rankmesh/mesh/detail/asio.hpp>

namespace rankmesh::detail {

struct AsioWork {
  bool has_ready_handlers = false;
  bool has_timers = false;
  int awaited_descriptors = 0;
};

#if defined(ASIO_HAS_EPOLL) && !defined(ASIO_HAS_IO_URING)

namespace asio_members {

// Access is not checked in an explicit instantiation, which can then define a friend that gives the member away.
template <class Name, auto Member>
struct Reveal {
  friend constexpr auto pointer_to(Name /*name*/) { return Member; }
};

struct Handlers {};
struct Timers {};
struct Descriptors {};
struct NextDescriptor {};
struct Operations {};
constexpr auto pointer_to(Handlers /*name*/);
constexpr auto pointer_to(Timers /*name*/);
constexpr auto pointer_to(Descriptors /*name*/);
constexpr auto pointer_to(NextDescriptor /*name*/);
constexpr auto pointer_to(Operations /*name*/);

template struct Reveal<Handlers, &asio::detail::scheduler::op_queue_>;
template struct Reveal<Timers, &asio::detail::epoll_reactor::timer_queues_>;
template struct Reveal<Descriptors, &asio::detail::epoll_reactor::registered_descriptors_>;
template struct Reveal<NextDescriptor, &asio::detail::epoll_reactor::descriptor_state::next_>;
template struct Reveal<Operations, &asio::detail::epoll_reactor::descriptor_state::op_queue_>;

}  // namespace asio_members

/// To be called from a handler, while no other thread can touch `io`.
[[gnu::cold]] inline AsioWork work_in(asio::io_context& io) {
  auto& scheduler = asio::use_service<asio::detail::scheduler>(io);
  auto& reactor = asio::use_service<asio::detail::epoll_reactor>(io);
  // The reactor itself is always in the queue.
  auto* const first = (scheduler.*pointer_to(asio_members::Handlers())).front();
  AsioWork work{.has_ready_handlers = first != nullptr && asio::detail::op_queue_access::next(first) != nullptr,
                .has_timers = !(reactor.*pointer_to(asio_members::Timers())).all_empty()};
  for (auto* descriptor = (reactor.*pointer_to(asio_members::Descriptors())).first(); descriptor != nullptr;
       descriptor = descriptor->*pointer_to(asio_members::NextDescriptor())) {
    const auto& queues = descriptor->*pointer_to(asio_members::Operations());
    work.awaited_descriptors += std::ranges::all_of(queues, [](const auto& queue) { return queue.empty(); }) ? 0 : 1;
  }
  return work;
}

#else

/// With another reactor, there may always be work.
inline AsioWork work_in(asio::io_context& /*io*/) {
  return {.has_timers = true};
}

#endif

}  // namespace rankmesh::detail
