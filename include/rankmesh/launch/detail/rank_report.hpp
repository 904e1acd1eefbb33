// How a rank tells `rankmesh run` why it failed, so that the launcher can tell the first cause from its echoes.
//
// A report is a datagram to an abstract socket. Unlike an inherited descriptor, that works through any wrapper script.
#pragma once

#include <sys/socket.h>
#include <sys/time.h>

#include <cstdint>
#include <string>
#include <string_view>

#include <rankmesh/transport/detail/socket/socket.hpp>
#include <rankmesh/util/hash64bits.hpp>
#include <rankmesh/wire/detail/frame.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

enum class RankEvent : std::uint32_t {
  joining,  ///< a call of run() begins, and earlier failures have been dealt with
  failure,
  echo,  ///< a failure that another rank's has caused
};

struct RankReport {
  std::string job;  // RANKMESH_JOB, which only the job's own processes know
  std::int32_t rank;
  RankEvent event;
  Clock::rep time;
  std::string text;
};

inline SocketAddress report_address(std::string_view job) {
  return abstract_address(concat("rankmesh-reports-", hash64bits(job)));
}

struct RankReporter {
  /// Empty under any other launcher.
  std::string job{};
  int rank = 0;

  void send(RankEvent event, std::string_view text = {}) const {
    if (job.empty()) {
      return;
    }
    const RankReport report{job, rank, event, Clock::now().time_since_epoch().count(),
                            std::string(text.substr(0, max_reason_bytes))};
    const Payload payload(report);
    const SocketAddress address = report_address(job);
    const Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    // If this fails, the launcher still has the exit status to go by.
    const timeval limit{.tv_sec = 1, .tv_usec = 0};
    ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
    retry_interrupted([&] {
      return ::sendto(socket.get(), payload.bytes().data(), payload.bytes().size(), MSG_NOSIGNAL, address.get(),
                      address.size);
    });
  }
};

}  // namespace rankmesh::detail
