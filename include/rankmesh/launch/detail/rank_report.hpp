// How a rank tells `rankmesh run` why it failed, so that the launcher can tell the first cause from its echoes.
//
// A report is a datagram to an abstract socket. Unlike an inherited descriptor, that works through any wrapper script.
#pragma once

#include <sys/socket.h>
#include <sys/time.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <rankmesh/launch/detail/rank_failure.hpp>
#include <rankmesh/mesh/detail/settings.hpp>
#include <rankmesh/transport/detail/socket/socket.hpp>
#include <rankmesh/util/detail/settings.hpp>
#include <rankmesh/util/hash64bits.hpp>
#include <rankmesh/wire/detail/codec.hpp>
#include <rankmesh/wire/detail/frame.hpp>

namespace rankmesh::detail {

enum class RankEvent : std::uint32_t {
  joining,  ///< a call of run() begins, and earlier failures have been dealt with
  failure,  ///< this and the next may be followed by `RankFailure::culprit`
  echo,     ///< a failure that another rank's has caused
  abort,    ///< a call of `Communicator::abort`; the caller's rank and the status follow the report
};

/// The command and the program may be of different releases, so its layout never changes.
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

class RankReporter {
 public:
  /// For any other launcher. It reports nothing.
  RankReporter() = default;
  RankReporter(std::string job, int rank) : job_(std::move(job)), rank_(rank) {}

  /// For a program that has its transport already. It can report aborts, which name their own rank.
  static RankReporter from_environment() { return {environment_variable("RANKMESH_JOB").value_or(""), -1}; }

  void send_joining() const { send(report(RankEvent::joining, 0, "")); }

  void send_failure(const RankFailure& failure) const {
    ByteBuffer datagram = report(failure.is_echo ? RankEvent::echo : RankEvent::failure, failure.time, failure.summary);
    encode(datagram, failure.culprit);
    send(datagram);
  }

  /// Has a mesh with these settings tell the launcher of an abort.
  void hear_of_aborts(MeshSettings& settings) const {
    if (!job_.empty()) {
      settings.report_abort = [reporter = *this](const JobAbort& abort) { reporter.send_abort(abort); };
    }
  }

 private:
  ByteBuffer report(RankEvent event, Clock::rep time, std::string_view text) const {
    ByteBuffer datagram;
    encode(datagram, RankReport{job_, rank_, event, time, std::string(text.substr(0, max_reason_bytes))});
    return datagram;
  }

  void send_abort(const JobAbort& abort) const {
    ByteBuffer datagram = report(RankEvent::abort, 0, abort.text);
    encode(datagram, abort.rank);
    encode(datagram, abort.status);
    send(datagram);
  }

  void send(const ByteBuffer& datagram) const {
    if (job_.empty()) {
      return;
    }
    const SocketAddress address = report_address(job_);
    const Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    // If this fails, the launcher still has the exit status to go by.
    const timeval limit{.tv_sec = 1, .tv_usec = 0};
    ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
    retry_interrupted([&] {
      return ::sendto(socket.get(), datagram.bytes().data(), datagram.size(), MSG_NOSIGNAL, address.get(),
                      address.size);
    });
  }

  std::string job_;
  int rank_ = 0;
};

}  // namespace rankmesh::detail
