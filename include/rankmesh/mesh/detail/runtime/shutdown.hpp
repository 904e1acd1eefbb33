// The ways in which a rank's mesh ends before it is closed: this rank fails, or some rank aborts the whole job.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include <rankmesh/mesh/detail/protocol/protocol.hpp>
#include <rankmesh/mesh/detail/runtime/operation_trace.hpp>
#include <rankmesh/mesh/detail/runtime/wakeup.hpp>
#include <rankmesh/mesh/detail/settings.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

class Shutdown final : private JobAbortListener {
 public:
  Shutdown(Protocol& protocol, Wakeup& wakeup, MeshEvents& events, const MeshSettings& settings)
      : protocol_(protocol),
        wakeup_(wakeup),
        events_(events),
        report_abort_(settings.report_abort),
        owns_process_(settings.owns_process) {
    protocol.set_job_abort_listener(*this);
  }

  /// Fails this rank's mesh, and every operation in it.
  [[gnu::cold]] void fail(std::string_view reason) {
    unsent_reason_.clear();
    protocol_.abort(reason);
    events_.detach();
    wakeup_.ring();
  }

  /// Fails every operation now, but tells the peers only at the next turn. An exception on its way out of the worker
  /// gets to `fail` before that, with a better reason.
  [[gnu::cold]] void fail_soon(const std::string& reason) {
    if (!protocol_.closed()) {
      protocol_.stop(make_failure(Errc::closed, -1, concat("this rank has failed: ", reason)));
      unsent_reason_ = reason;
      wakeup_.ring();
    }
  }

  void finish_failing() {
    if (!unsent_reason_.empty()) {
      fail(std::exchange(unsent_reason_, {}));
    }
  }

  /// Each rank that hears of it passes it on, so that none takes the exit of another for a death.
  [[gnu::cold]] void abort_job(int rank, int status, std::string_view text) override {
    const std::string reason = concat("rank ", rank, " aborted the job with status ", status, ": ", text);
    if (report_abort_) {
      report_abort_({rank, status, std::string(text)});
    } else if (rank == protocol_.rank()) {
      log_message(LogLevel::error, reason);
    }
    // What this rank has written must be out before a launcher sees any rank exit.
    std::fflush(nullptr);
    events_.detach();
    protocol_.abort_job(rank, status, text, make_failure(Errc::closed, rank, reason));
    if (owns_process_) {
      ::_exit(status);
    }
    wakeup_.ring();
  }

 private:
  Protocol& protocol_;
  Wakeup& wakeup_;
  MeshEvents& events_;
  std::function<void(const JobAbort&)> report_abort_;
  bool owns_process_;
  std::string unsent_reason_;
};

}  // namespace rankmesh::detail
