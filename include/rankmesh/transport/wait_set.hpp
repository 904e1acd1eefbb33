// Joins many descriptors into the one that a transport gives the mesh to sleep on.
#pragma once

#include <sys/epoll.h>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

#include <rankmesh/util/detail/posix/descriptor.hpp>

namespace rankmesh {

/// Its descriptor becomes readable when something new happens on a watched one, and stays so until `clear()`.
class WaitSet {
 public:
  /// Watches for new bytes and a hang-up, and, if `writes`, for room after a blocked write.
  void watch(int descriptor, int key = 0, bool writes = true) {
    epoll_event event{};
    event.events = EPOLLIN | EPOLLRDHUP | EPOLLET | (writes ? std::uint32_t{EPOLLOUT} : 0);
    event.data.fd = key;
    if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &event) != 0) {
      detail::throw_system_error("watch a descriptor");
    }
  }

  /// Forgets what has happened, after calling `on_readable(key)` for each descriptor that had news to read.
  template <std::invocable<int> OnReadable>
  void clear(OnReadable on_readable) {
    std::array<epoll_event, batch> events;
    int count = batch;
    while (count == batch) {
      count = detail::retry_interrupted([&] { return ::epoll_wait(epoll_.get(), events.data(), batch, 0); });
      if (count < 0) {
        detail::throw_system_error("poll descriptors");
      }
      for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(count))) {
        if (event.events != EPOLLOUT) {
          on_readable(int{event.data.fd});
        }
      }
    }
  }

  void clear() {
    clear([](int /*key*/) {});
  }

  int descriptor() const noexcept { return epoll_.get(); }

 private:
  static constexpr int batch = 64;

  detail::Descriptor epoll_{::epoll_create1(EPOLL_CLOEXEC), "create an epoll descriptor"};
};

}  // namespace rankmesh
