// Stands between two ends on loopback, records what passes, and can change a byte of it.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <limits>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

#include <rankmesh/transport/detail/socket/socket.hpp>

#include "support/expect.hpp"

inline rm::detail::Descriptor listen_on_loopback() {
  return rm::detail::listen_on(rm::detail::resolve({"127.0.0.1", "0"}), "loopback");
}

/// Waits for something to listen there.
inline rm::detail::Descriptor dial_patiently(const rm::detail::Endpoint& target) {
  const auto deadline = rm::detail::deadline_after(std::chrono::seconds(30));
  while (true) {
    if (rm::detail::SocketOutcome dialled = rm::detail::dial(rm::detail::resolve(target).front(), deadline);
        dialled.socket) {
      return std::move(dialled.socket);
    }
    expect(rm::detail::Clock::now() < deadline, "the target listens");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

inline void send_all(const rm::detail::Descriptor& socket, std::string_view bytes) {
  while (!bytes.empty() && rm::detail::poll_until(socket.get(), POLLOUT, rm::detail::Clock::time_point::max())) {
    const ssize_t sent = ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    bytes.remove_prefix(sent >= 0 ? static_cast<std::size_t>(sent) : errno == EAGAIN ? 0 : bytes.size());
  }
}

/// It serves one connection.
class TcpRelay {
 public:
  static constexpr std::size_t nowhere = std::numeric_limits<std::size_t>::max();

  struct Recording {
    bool shows(std::string_view text) const { return (up + down).find(text) != std::string::npos; }

    std::string up;  // from the end that has dialled
    std::string down;
  };

  /// The byte that is `changed` counts in what goes up.
  explicit TcpRelay(rm::detail::Endpoint target, std::size_t changed = nowhere)
      : target_(std::move(target)), changed_(changed), thread_([this](const std::stop_token& stop) { serve(stop); }) {}

  rm::detail::Endpoint endpoint() const { return rm::detail::local_endpoint(listener_); }

  Recording stop() {
    thread_ = {};
    return recording_;
  }

 private:
  static rm::detail::Clock::time_point soon() { return rm::detail::deadline_after(std::chrono::milliseconds(10)); }

  void serve(const std::stop_token& stop) {
    while (!rm::detail::poll_until(listener_.get(), POLLIN, soon())) {
      if (stop.stop_requested()) {
        return;
      }
    }
    const rm::detail::Descriptor caller = rm::detail::accept_from(listener_);
    const rm::detail::Descriptor callee = dial_patiently(target_);
    std::array<pollfd, 2> ends{{{caller.get(), POLLIN, 0}, {callee.get(), POLLIN, 0}}};
    while (rm::detail::poll_until(ends, soon()) || !stop.stop_requested()) {
      pass_on(ends[0], callee, recording_.up, changed_);
      pass_on(ends[1], caller, recording_.down, nowhere);
    }
  }

  static void pass_on(pollfd& from, const rm::detail::Descriptor& to, std::string& record, std::size_t changed) {
    if (from.revents == 0) {
      return;
    }
    std::array<char, 1 << 16> bytes{};
    const ssize_t got = ::recv(from.fd, bytes.data(), bytes.size(), 0);
    if (got <= 0) {
      from.fd = -1;
      ::shutdown(to.get(), SHUT_WR);
      return;
    }
    const std::size_t start = record.size();
    record.append(bytes.data(), static_cast<std::size_t>(got));
    if (changed >= start && changed < record.size()) {
      record[changed] ^= 1;
    }
    send_all(to, std::string_view(record).substr(start));
  }

  rm::detail::Endpoint target_;
  std::size_t changed_;
  rm::detail::Descriptor listener_ = listen_on_loopback();
  Recording recording_;
  std::jthread thread_;
};
