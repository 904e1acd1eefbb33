// The ways in which a rank's mesh ends before it is closed: this rank fails, or some rank aborts the whole job.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include <rankmesh/mesh/detail/boundary/call_record.hpp>
#include <rankmesh/mesh/detail/protocol/protocol.hpp>
#include <rankmesh/mesh/detail/runtime/linger.hpp>
#include <rankmesh/mesh/detail/runtime/operation_trace.hpp>
#include <rankmesh/mesh/detail/runtime/wakeup.hpp>
#include <rankmesh/mesh/detail/settings.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

class Shutdown final : private JobAbortListener {
 public:
  Shutdown(Protocol& protocol, Wakeup& wakeup, MeshEvents& events, const CallRecord& calls,
           const MeshSettings& settings)
      : protocol_(protocol),
        wakeup_(wakeup),
        events_(events),
        calls_(calls),
        report_abort_(settings.report_abort),
        owns_process_(settings.owns_process),
        linger_time_(std::min(settings.linger, settings.timeout)) {
    protocol.set_job_abort_listener(*this);
  }

  Shutdown(const Shutdown&) = delete;

  /// A program that has called `connect` itself has nobody else to do this.
  ~Shutdown() {
    if (was_unwound_ && !protocol_.closed()) {
      pass_blame_on();
      constexpr std::string_view reason = "an exception left the scope of its communicator";
      protocol_.abort(reason);
      events_.detach_after_failure(reason);
      deliver_last_words();
    }
  }

  /// The engine may outlive the communicator of all ranks, and with that the exception which has destroyed it.
  void on_world_destroyed() noexcept { was_unwound_ = std::uncaught_exceptions() > exceptions_before_; }

  /// If this rank's latest call has failed because of another rank, its last frames will name that one.
  void pass_blame_on() const noexcept { protocol_.links().pass_blame_on(calls_.culprit()); }

  /// Fails this rank's mesh, and every operation in it.
  [[gnu::cold]] void fail(std::string_view reason) {
    unsent_reason_.clear();
    pass_blame_on();
    protocol_.abort(reason);
    events_.detach_after_failure(reason);
    wakeup_.ring();
  }

  /// After `fail`, blocks until the peers have what this rank has sent, for a limited time in all.
  [[gnu::cold]] void deliver_last_words() noexcept {
    try {
      linger_until(protocol_, deadline_after(std::exchange(linger_time_, {})));
    } catch (const std::exception& error) {
      log_message(LogLevel::warning, concat("the transport failed to close: ", error.what()));
    }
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
    events_.detach_after_failure(reason);
    linger_time_ = {};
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
  const CallRecord& calls_;
  std::function<void(const JobAbort&)> report_abort_;
  bool owns_process_;
  Clock::duration linger_time_;
  std::string unsent_reason_;
  int exceptions_before_ = std::uncaught_exceptions();
  bool was_unwound_ = false;
};

}  // namespace rankmesh::detail
