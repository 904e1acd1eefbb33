// Notices a host that has vanished without closing its connections, and tells that from a peer's death.
//
// Only the peer's kernel has to answer, so a rank may compute for hours with its socket full. TCP_USER_TIMEOUT would
// take that for a death. The kernel's keepalive covers an idle connection; one with bytes on their way is left to
// retransmit for a quarter of an hour, so those are looked at from here.
//
// A rank that gives up on a connection resets it and never closes it, so an orderly close shows that the peer is gone.
// A reset may also come from a dead peer, if it left bytes unread. It counts as a death only if the path has been seen
// to be sound for some time: a peer may give up just after the path has healed, and has answered this side's probes.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdint>

#include <rankmesh/transport/detail/options.hpp>
#include <rankmesh/transport/detail/socket/socket.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/settings.hpp>

namespace rankmesh::detail {

/// What is known of one connection's path.
struct PathRecord {
  /// The kernel reports an error only once, and after that an end of the stream.
  void note_ending(int error) noexcept { ending = ending != 0 ? ending : error; }

  int ending = 0;  // the first error, which is EPIPE if the peer has closed the connection
  Clock::time_point doubtful_until{};
};

class TcpLiveness {
 public:
  explicit TcpLiveness(const Bootstrap& bootstrap) {
    const std::optional<std::string> option = find_option(bootstrap, "keepalive");
    const Clock::duration wanted =
        option ? parse_time_limit("the option keepalive", *option)
               : parse_time_limit("RANKMESH_KEEPALIVE", environment_variable("RANKMESH_KEEPALIVE").value_or("60s"));
    if (wanted == forever) {
      return;
    }
    constexpr long kernel_limit_seconds = 32767;
    const long seconds = std::chrono::duration_cast<std::chrono::seconds>(wanted / (probes + 1)).count();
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

  int probe_seconds() const noexcept { return interval_seconds_; }

  /// A peer that gives up sooner than this rank does may do so after an outage that is too short to be seen here.
  PathRecord start_record(int peers_probe_seconds) const noexcept {
    const bool sees_outages = timer_ && (peers_probe_seconds == 0 || peers_probe_seconds >= interval_seconds_);
    return {.doubtful_until = sees_outages ? Clock::time_point::min() : Clock::time_point::max()};
  }

  /// Readable when it is time to `begin_round`, and to `inspect` each socket; -1 if it never is.
  int timer() const noexcept { return timer_.get(); }

  void begin_round() noexcept {
    std::uint64_t expirations = 0;
    [[maybe_unused]] const ssize_t got = ::read(timer_.get(), &expirations, sizeof(expirations));
    if (has_missed_a_round()) {
      all_doubtful_until_ = end_of_doubt();
    }
    last_round_ = Clock::now();
  }

  /// Notes any sign of an outage. False if the peer's kernel has been asked more than once, and has been silent for
  /// the whole limit.
  bool inspect(const Descriptor& socket, PathRecord& record) const noexcept {
    const Answers answers = answers_on(socket);
    if (answers.outstanding > 0 || answers.silence > 2 * interval()) {
      record.doubtful_until = std::max(record.doubtful_until, end_of_doubt());
    }
    return answers.outstanding <= 1 || answers.silence < limit();
  }

  /// Whether the connection has ended in a way that no outage explains.
  bool shows_death(const Descriptor& socket, const PathRecord& record) const noexcept {
    if (record.ending != ECONNRESET) {
      return record.ending == EPIPE;
    }
    // A reset leaves the kernel's counts as they were.
    return answers_on(socket).outstanding == 0 && !has_missed_a_round() &&
           Clock::now() > std::max(record.doubtful_until, all_doubtful_until_);
  }

 private:
  static constexpr int probes = 4;

  struct Answers {
    int outstanding = 0;  // probes or retransmissions since the last answer
    std::chrono::milliseconds silence{};
  };

  static Answers answers_on(const Descriptor& socket) noexcept {
    tcp_info info{};
    socklen_t size = sizeof(info);
    if (::getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size) != 0) {
      return {.outstanding = 1};
    }
    return {std::max(info.tcpi_retransmits, info.tcpi_probes),
            std::chrono::milliseconds(std::min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv))};
  }

  Clock::duration interval() const noexcept { return std::chrono::seconds(interval_seconds_); }
  Clock::duration limit() const noexcept { return interval() * (probes + 1); }
  bool has_missed_a_round() const noexcept { return Clock::now() - last_round_ > interval() * 3 / 2; }

  /// By then the peer has either given up because of an outage that lasts until now, or has had an answer.
  Clock::time_point end_of_doubt() const noexcept { return Clock::now() + 2 * limit(); }

  int interval_seconds_ = 0;
  Descriptor timer_;
  Clock::time_point last_round_ = Clock::now();
  Clock::time_point all_doubtful_until_ = Clock::time_point::min();
};

}  // namespace rankmesh::detail
