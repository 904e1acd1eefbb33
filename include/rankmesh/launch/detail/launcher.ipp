// The launcher's ends of the ranks' environment and reports.
#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include <rankmesh/launch/detail/environment/meeting_place.hpp>
#include <rankmesh/launch/detail/job_plan.hpp>
#include <rankmesh/launch/detail/launcher.hpp>
#include <rankmesh/launch/detail/rank_report.hpp>
#include <rankmesh/launch/join.hpp>
#include <rankmesh/transport/detail/socket/handshake.hpp>

namespace rankmesh::detail::launching {

RANKMESH_DECL std::string make_secret() {
  return random_text();
}

RANKMESH_DECL MasterAddress parse_master_address(std::string_view name, std::string_view text) {
  HostAndPort address = parse_host_and_port(name, text);
  return {std::move(address.host), address.port};
}

RANKMESH_DECL std::string_view launcher_name() {
  return name_of(detect_launch().launcher);
}

RANKMESH_DECL JobSummary summarize(const JobConfig& config) {
  const JobPlan& plan = plan_of(config);
  return {plan.transport_name, plan.ticket.place.describe(),
          !plan.ticket.token.empty() || plan.ticket.place.exchange != nullptr};
}

RANKMESH_DECL void call_off_start_up(const std::string& reason) {
  const auto refuse = [&reason](Bootstrap& /*bootstrap*/) -> AnyTransport { throw Error(Errc::peer_lost, reason); };
  try {
    join_job(JobConfig({.transport = refuse, .mesh = {.startup_timeout = std::chrono::milliseconds::max()}}));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the refusal, or the same news of another rank
  }
}

RANKMESH_DECL void ReportInbox::deliver(ConstBytes datagram, Blame& blame) {
  ByteReader in(datagram);
  const auto report = decode<RankReport>(in);
  if (report.job != job_ || excused_.contains(report.rank)) {
    return;
  }
  if (report.event == RankEvent::joining) {
    blame.pardon(report.rank);
    most_joins_ = std::max(most_joins_, ++joins_[report.rank]);
  } else if (report.event == RankEvent::abort) {
    const int caller = decode<int>(in);
    const int status = decode<int>(in);
    blame.note_abort({caller, status, report.text});
  } else {
    blame.accuse({report.rank, " after it threw: " + report.text, report.event == RankEvent::echo,
                  Clock::time_point(Clock::duration(report.time)), in.left() > 0 ? decode<int>(in) : -1});
  }
}

RANKMESH_DECL ReportInbox::ReportInbox(std::string job)
    : job_(std::move(job)), socket_(::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "open a socket") {
  const SocketAddress address = report_address(job_);
  if (::bind(socket_.get(), address.get(), address.size) != 0) {
    throw_system_error("listen for the ranks' reports");
  }
}

RANKMESH_DECL void ReportInbox::deliver_to(Blame& blame) {
  std::string datagram(2 * max_reason_bytes, '\0');
  ssize_t size = 0;
  while ((size = ::recv(socket_.get(), datagram.data(), datagram.size(), 0)) >= 0) {
    try {
      deliver(bytes_of_text(datagram).first(static_cast<std::size_t>(size)), blame);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): any process of this host may send anything
    }
  }
}

}  // namespace rankmesh::detail::launching
