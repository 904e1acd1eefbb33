// Looks up the name of rank 0's host, again and again: a container's name resolves only some time after it has started,
// and may lead to an earlier container's address until then.
#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/environment/meeting_place.hpp>
#include <rankmesh/transport/detail/socket/socket.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

class HostLookup {
 public:
  explicit HostLookup(const MeetingPlace& place) : place_(place) {}

  /// The latest addresses that the name has had, in numbers. Empty until it resolves.
  const std::vector<std::string>& addresses() {
    if (Clock::now() >= next_look_) {
      look();
      next_look_ = deadline_after(interval);
    }
    return addresses_;
  }

  /// Blocks until the name resolves.
  const std::vector<std::string>& await_addresses(Clock::time_point deadline) {
    while (addresses().empty()) {
      if (Clock::now() >= deadline) {
        throw Error(Errc::timeout, concat("start-up timed out; ", place_.origin, ": ", problem_));
      }
      std::this_thread::sleep_until(std::min(next_look_, deadline));
    }
    return addresses_;
  }

  /// Why there are no addresses.
  const std::string& problem() const noexcept { return problem_; }

 private:
  // Every rank asks the same name server.
  static constexpr std::chrono::milliseconds interval{500};

  void look() {
    try {
      std::vector<std::string> found;
      for (const SocketAddress& address : resolve({place_.host, "0"})) {
        found.push_back(numeric_host(address));
      }
      addresses_ = std::move(found);
    } catch (const Error& error) {
      if (problem_.empty()) {
        log_message(LogLevel::warning, concat(place_.origin, ": ", error.what(), "; start-up keeps trying"));
      }
      problem_ = error.what();
    }
  }

  const MeetingPlace& place_;
  Clock::time_point next_look_{};
  std::vector<std::string> addresses_;
  std::string problem_;
};

}  // namespace rankmesh::detail
