// Runs an awaitable as a coroutine of its own, and keeps its outcome until someone takes it.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/mesh/detail/runtime/engine.hpp>

namespace rankmesh::detail {

/// A `T`, or something storable in place of void.
template <class T>
using Storable = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

struct JobState {
  bool started = false;
  bool done = false;
  std::exception_ptr error;
  asio::cancellation_signal cancellation;
  Listener* listener = nullptr;

  void finish() noexcept {
    done = true;
    if (listener != nullptr) {
      listener->completed(nullptr);
    }
  }
};

template <class T>
struct JobOutcome : JobState {
  std::optional<Storable<T>> value;

  T take() {
    if (error) {
      std::rethrow_exception(error);
    }
    if constexpr (!std::is_void_v<T>) {
      return std::move(*value);
    }
  }
};

template <class T>
asio::awaitable<void> run_job(std::shared_ptr<JobOutcome<T>> outcome, asio::awaitable<T> operation) {
  outcome->started = true;
  try {
    if constexpr (std::is_void_v<T>) {
      co_await std::move(operation);
    } else {
      T value = co_await std::move(operation);
      outcome->value.emplace(std::move(value));
    }
  } catch (...) {
    outcome->error = std::current_exception();
  }
  outcome->finish();
}

inline void spawn_job(const asio::any_io_executor& executor, const std::shared_ptr<JobState>& state,
                      asio::awaitable<void> body) {
  // The handler keeps the cancellation signal alive for as long as Asio refers to it.
  asio::co_spawn(executor, std::move(body),
                 asio::bind_cancellation_slot(state->cancellation.slot(), [state](const std::exception_ptr&) {}));
}

/// Owns a running job. Dropped early, it cancels the job, and the mesh operation in it lets go of all borrowed memory.
template <class T>
class Job {
 public:
  /// `engine` is null for a job that has none yet.
  Job(const asio::any_io_executor& executor, std::shared_ptr<Engine> engine, asio::awaitable<T> operation)
      : engine_(std::move(engine)) {
    if (!operation.valid()) {
      throw Error(Errc::invalid_argument, "the operation has already been started or moved from");
    }
    outcome_ = std::make_shared<JobOutcome<T>>();
    spawn_job(executor, outcome_, run_job(outcome_, std::move(operation)));
  }

  Job(Job&&) noexcept = default;
  Job& operator=(Job&& other) noexcept {
    Job taken(std::move(other));
    std::swap(engine_, taken.engine_);
    std::swap(outcome_, taken.outcome_);
    return *this;
  }

  ~Job() {
    if (outcome_ == nullptr || outcome_->done) {
      return;
    }
    outcome_->listener = nullptr;
    if (engine_ != nullptr) {
      engine_->abandon(outcome_->cancellation);
    } else {
      outcome_->cancellation.emit(asio::cancellation_type::terminal);
    }
  }

  const std::shared_ptr<Engine>& engine() const noexcept { return engine_; }
  const std::shared_ptr<JobOutcome<T>>& outcome() const noexcept { return outcome_; }

 private:
  std::shared_ptr<Engine> engine_;
  std::shared_ptr<JobOutcome<T>> outcome_;
};

/// The io_context that `executor` runs directly on, or null.
inline asio::io_context* io_context_of(const asio::any_io_executor& executor) noexcept {
  using Direct = asio::io_context::executor_type;
  // Asio 1.22 does not check the type in target().
  return executor.target_type() == typeid(Direct) ? &executor.target<Direct>()->context() : nullptr;
}

/// Runs `io`, from outside it, until `operation` is done.
template <class T>
T block_on(asio::io_context& io, std::shared_ptr<Engine> engine, asio::awaitable<T> operation) {
  struct Stopper final : Listener {
    explicit Stopper(asio::io_context& context) noexcept : stopped(context) {}
    void completed(const FailurePtr& /*failure*/) noexcept override { stopped.stop(); }
    asio::io_context& stopped;
  };

  Stopper stopper(io);
  const Job<T> job(io.get_executor(), std::move(engine), std::move(operation));
  job.outcome()->listener = &stopper;
  while (!job.outcome()->done) {
    io.restart();
    io.run();
  }
  io.restart();
  return job.outcome()->take();
}

}  // namespace rankmesh::detail
