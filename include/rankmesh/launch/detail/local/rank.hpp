// What a rank started by run_on_local_network does, in its own process or thread.
#pragma once

#include <fcntl.h>

#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <rankmesh/launch/detail/channel.hpp>
#include <rankmesh/launch/detail/rank_failure.hpp>
#include <rankmesh/launch/detail/tolerance.hpp>
#include <rankmesh/launch/worker.hpp>
#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/mesh/detail/settings.hpp>
#include <rankmesh/transport/factory.hpp>
#include <rankmesh/util/detail/posix/threads.hpp>
#include <rankmesh/util/log.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

/// Everything that the ranks of one local job have in common.
struct LocalPlan {
  int size = 1;
  bool threads = false;
  AnyFactory factory;
  std::string address;
  std::string token;
  std::vector<TransportOptions> rank_options;
  MeshSettings settings;
  Clock::duration grace{};
  Tolerance tolerance;
  /// Calls the worker, and gives its encoded result.
  std::function<ByteBuffer(RankSession&)> work;
};

inline std::vector<std::string> exchange_through(Channel& launcher, const std::string& mine) {
  launcher.send(NoteKind::exchange, bytes_of_text(mine));
  const std::optional<Note> answer = launcher.await(Clock::time_point::max());
  if (!answer || answer->kind == NoteKind::failure) {
    throw Error(Errc::cancelled, "start-up was called off, because " + (answer ? answer->body : "another rank failed"));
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

/// A copy of a communicator may outlive its rank, and so the channel.
inline MeshSettings settings_for_rank(const LocalPlan& plan, const std::shared_ptr<Channel>& launcher) {
  MeshSettings settings = plan.settings;
  settings.owns_process = !plan.threads;
  settings.launcher_descriptors = plan.threads ? 1 : 0;
  settings.report_abort = [watched = std::weak_ptr(launcher)](const JobAbort& abort) {
    if (const std::shared_ptr<Channel> channel = watched.lock()) {
      channel->send(NoteKind::abort, Payload(abort).bytes());
    }
  };
  return settings;
}

/// Gives the status for the process to exit with.
inline int run_local_rank(const LocalPlan& plan, int rank, Channel channel) {
  const LogRankScope log_rank(rank);
  const LibraryThreads::Membership membership;
  const auto launcher = std::make_shared<Channel>(std::move(channel));
  std::optional<RankSession> session;
  try {
    Bootstrap bootstrap{.rank = rank,
                        .size = plan.size,
                        .exchange = [&](const std::string& mine) { return exchange_through(*launcher, mine); },
                        .address = plan.address,
                        .deadline = deadline_after(plan.settings.startup_timeout),
                        .token = plan.token};
    if (!plan.rank_options.empty()) {
      bootstrap.options = plan.rank_options[static_cast<std::size_t>(rank)];
    }
    AnyTransport transport = make_transport(plan.factory, bootstrap);
    launcher->send(NoteKind::greeting, {});
    session.emplace();
    const auto watcher = plan.threads ? std::make_unique<StopWatcher>(*session, *launcher) : nullptr;
    session->connect(std::move(transport), settings_for_rank(plan, launcher));
    const ByteBuffer result = plan.work(*session);
    session->close();
    launcher->send(NoteKind::result, result.bytes());
    return EXIT_SUCCESS;
  } catch (...) {
    const RankFailure failure = session ? session->current_failure() : current_failure();
    launcher->send(NoteKind::failure, Payload(failure).bytes());
    if (session) {
      session->abort(failure.summary);
    }
    return EXIT_FAILURE;
  }
}

}  // namespace rankmesh::detail
