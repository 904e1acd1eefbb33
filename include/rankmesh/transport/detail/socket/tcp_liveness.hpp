// Notices a host that has vanished without closing its connections.
//
// Only the peer's kernel has to answer, so a rank may compute for hours with its socket full. TCP_USER_TIMEOUT would
// take that for a death. The kernel's keepalive covers an idle connection; one with bytes on their way is left to
// retransmit for a quarter of an hour, so those are looked at from here.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>

#include <rankmesh/transport/detail/options.hpp>
#include <rankmesh/transport/detail/socket/socket.hpp>
#include <rankmesh/util/detail/settings.hpp>

namespace rankmesh::detail {

class TcpLiveness {
 public:
  explicit TcpLiveness(const Bootstrap& bootstrap) {
    const std::optional<std::string> option = find_option(bootstrap, "keepalive");
    const Clock::duration limit =
        option ? parse_time_limit("the option keepalive", *option)
               : parse_time_limit("RANKMESH_KEEPALIVE", environment_variable("RANKMESH_KEEPALIVE").value_or("60s"));
    if (limit == forever) {
      return;
    }
    constexpr long kernel_limit_seconds = 32767;
    const long seconds = std::chrono::duration_cast<std::chrono::seconds>(limit / (probes + 1)).count();
    interval_seconds_ = static_cast<int>(std::clamp(seconds, 1L, kernel_limit_seconds));
    timer_ = Descriptor(::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC), "create a timer");
    const itimerspec every{.it_interval = {interval_seconds_, 0}, .it_value = {interval_seconds_, 0}};
    ::timerfd_settime(timer_.get(), 0, &every, nullptr);
  }

  void keep_alive(const Descriptor& socket) const {
    if (timer_) {
      set_socket_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
      set_socket_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, interval_seconds_);
      set_socket_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, interval_seconds_);
      set_socket_option(socket, IPPROTO_TCP, TCP_KEEPCNT, probes);
    }
  }

  /// Readable when it is time to ask `is_unanswered` of each socket; -1 if it never is.
  int timer() const noexcept { return timer_.get(); }

  void rewind_timer() const noexcept {
    std::uint64_t expirations = 0;
    [[maybe_unused]] const ssize_t got = ::read(timer_.get(), &expirations, sizeof(expirations));
  }

  /// Whether the peer's kernel has been asked more than once, and has been silent for the whole limit.
  bool is_unanswered(const Descriptor& socket) const noexcept {
    tcp_info info{};
    socklen_t size = sizeof(info);
    if (::getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size) != 0) {
      return false;
    }
    const std::chrono::milliseconds silence(std::min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv));
    return std::max(info.tcpi_retransmits, info.tcpi_probes) > 1 &&
           silence >= std::chrono::seconds(interval_seconds_) * (probes + 1);
  }

 private:
  static constexpr int probes = 4;

  int interval_seconds_ = 0;
  Descriptor timer_;
};

}  // namespace rankmesh::detail
