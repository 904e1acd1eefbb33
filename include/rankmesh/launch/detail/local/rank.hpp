// What a rank started by run_on_local_network does, in its own process or thread.
#pragma once

#include <fcntl.h>

#include <cstdlib>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/channel.hpp>
#include <rankmesh/launch/worker.hpp>
#include <rankmesh/transport/factory.hpp>

namespace rankmesh::detail {

/// Everything that the ranks of one local job have in common.
struct LocalPlan {
  int size = 1;
  bool threads = false;
  AnyFactory factory;
  std::string address;
  std::vector<TransportOptions> rank_options;
  MeshSettings settings;
  Clock::duration grace{};
  bool tolerate_failures = false;
  /// Calls the worker, and gives its encoded result.
  std::function<ByteBuffer(RankSession&)> work;
};

inline std::vector<std::string> exchange_through(Channel& launcher, const std::string& mine) {
  launcher.send(NoteKind::exchange, bytes_of_text(mine));
  const std::optional<Note> answer = launcher.await(Clock::time_point::max());
  if (!answer) {
    throw Error(Errc::cancelled, "start-up was called off, because another rank failed");
  }
  return decode_payload<std::vector<std::string>>(bytes_of_text(answer->body));
}

/// A thread cannot be killed. When the launcher hangs up, this throws out of whatever the rank is waiting for.
class StopWatcher {
 public:
  StopWatcher(RankSession& session, const Channel& launcher)
      : hang_up_(session.io(),
                 Descriptor(::fcntl(launcher.descriptor(), F_DUPFD_CLOEXEC, 0), "duplicate a socket").release()) {
    hang_up_.async_wait(asio::posix::stream_descriptor::wait_read, [&session](std::error_code error) {
      if (!error) {
        session.abort("the launcher stopped it");
        throw Error(Errc::cancelled, "the launcher stopped this rank, because another one failed");
      }
    });
  }

 private:
  asio::posix::stream_descriptor hang_up_;
};

/// A failure note is the time, by which the launcher finds the first cause, and the text.
using FailureReport = std::pair<Clock::rep, std::string>;

/// Gives the status for the process to exit with.
inline int run_local_rank(const LocalPlan& plan, int rank, Channel launcher) {
  const LogRankScope log_rank(rank);
  std::optional<RankSession> session;
  try {
    Bootstrap bootstrap{.rank = rank,
                        .size = plan.size,
                        .exchange = [&](const std::string& mine) { return exchange_through(launcher, mine); },
                        .address = plan.address,
                        .deadline = deadline_after(plan.settings.startup_timeout)};
    if (!plan.rank_options.empty()) {
      bootstrap.options = plan.rank_options[static_cast<std::size_t>(rank)];
    }
    AnyTransport transport = make_transport(plan.factory, bootstrap);
    session.emplace();
    const auto watcher = plan.threads ? std::make_unique<StopWatcher>(*session, launcher) : nullptr;
    session->connect(std::move(transport), plan.settings);
    const ByteBuffer result = plan.work(*session);
    session->close();
    launcher.send(NoteKind::result, result.bytes());
    return EXIT_SUCCESS;
  } catch (...) {
    const std::exception_ptr error = std::current_exception();
    const FailureReport report{Clock::now().time_since_epoch().count(), describe_exception(error)};
    const bool echo = is_echo_of_another_failure(error) || (session && session->has_seen_a_death());
    launcher.send(echo ? NoteKind::echo : NoteKind::failure, Payload(report).bytes());
    if (session) {
      session->abort(report.second);
    }
    return EXIT_FAILURE;
  }
}

}  // namespace rankmesh::detail
