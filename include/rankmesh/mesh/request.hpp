// Operations that run while their caller computes.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/mesh/detail/runtime/engine.hpp>
#include <rankmesh/mesh/detail/runtime/job.hpp>

namespace rankmesh {
namespace detail {

/// Waits for a job. It has no timeout, since the operations in the job have their own.
class JobWait final : public Operation, private Listener {
 public:
  JobWait(Engine& engine, JobState& job) noexcept
      : Operation(engine.protocol().rank(), forever), engine_(engine), job_(job) {
    job.listener = this;
    if (job.done) {
      finish(nullptr);
    }
  }

  ~JobWait() { release(); }

 private:
  friend class Engine;

  void completed(const FailurePtr& failure) noexcept override { finish(failure); }
  bool poll() { return engine_.serve_others(); }
  std::string describe() const override { return "Request::wait"; }
  int awaited_peer() const noexcept override { return -1; }
  bool reports_long_waits() const noexcept override { return false; }
  void cancel() override { finish(cancellation()); }
  void release() override { job_.listener = nullptr; }
  void expire(const FailurePtr& timeout) override { finish(timeout); }

  Engine& engine_;
  JobState& job_;
};

/// An operation that is done from the start, so that awaiting it only gives the executor its turn when one is due.
class Pause final : public Operation {
 public:
  explicit Pause(Engine& engine) noexcept : Operation(engine.protocol().rank(), forever) { finish(nullptr); }

 private:
  friend class Engine;

  bool poll() { return false; }
  std::string describe() const override { return "progress"; }
  int awaited_peer() const noexcept override { return -1; }
  void cancel() override {}
  void release() override {}
  void expire(const FailurePtr& /*timeout*/) override {}
};

inline asio::awaitable<void> make_progress(std::shared_ptr<Engine> engine) {
  constexpr int most_passes = 64;
  const WaitTrace trace(engine->events(), engine->in_background());
  for (int pass = 0; pass < most_passes && engine->serve_others(); ++pass) {
  }
  Pause pause(*engine);
  if (!engine->complete_inline(pause)) {
    co_await engine->suspend(pause);
  }
}

/// Runs `operation` until it first has to wait.
template <class T>
Job<T> start_job(const std::shared_ptr<Engine>& engine, asio::awaitable<T> operation) {
  const auto no_spinning = engine->without_spinning();
  Job<T> job(engine->executor(), engine, std::move(operation));
  // Inside the event loop Asio has started it inline; a plain worker is outside.
  if (asio::io_context* io = job.outcome()->started ? nullptr : io_context_of(engine->executor())) {
    while (!job.outcome()->started) {
      io->restart();
      io->poll_one();
    }
  }
  return job;
}

}  // namespace detail

/// An operation that `Communicator::start` has started.
///
/// Once a request is destroyed, nothing touches the memory that it borrowed: an unfinished send goes on from a copy, a
/// receive is withdrawn, dropping a message that it had already matched, and a collective is cancelled.
template <class T>
class [[nodiscard]] Request {
 public:
  explicit Request(detail::Job<T> job) noexcept : job_(std::move(job)) {}

  /// Whether `wait()` would finish at once. It does not advance anything: `Communicator::progress` does.
  bool done() const noexcept { return job_.outcome() == nullptr || job_.outcome()->done; }

  /// Gives the result, or throws the failure, once. Cancelling the wait leaves the request running.
  asio::awaitable<T> wait() {
    if (job_.outcome() == nullptr || taken_ || job_.outcome()->listener != nullptr) {
      throw Error(Errc::invalid_argument, "Request::wait: the request is already awaited, or was moved from");
    }
    const auto engine = job_.engine();
    const auto outcome = job_.outcome();
    const detail::WaitTrace trace(engine->events(), engine->in_background());
    detail::JobWait operation(*engine, *outcome);
    if (!engine->complete_inline(operation)) {
      co_await engine->suspend(operation);
    }
    operation.check();
    taken_ = true;
    co_return outcome->take();
  }

 private:
  detail::Job<T> job_;
  bool taken_ = false;
};

}  // namespace rankmesh
