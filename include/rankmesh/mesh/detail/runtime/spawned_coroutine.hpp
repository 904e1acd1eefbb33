// Runs a program's own coroutine through Asio, as an operation like any other.
#pragma once

#include <exception>
#include <memory>
#include <string>
#include <utility>

#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/mesh/detail/runtime/progress_loop.hpp>

namespace rankmesh::detail {

/// A coroutine that Asio runs. It may outlive whoever started it.
struct CoroutineRun {
  /// Inside the event loop, this runs `coroutine` until it first has to wait.
  [[gnu::noinline]] static std::shared_ptr<CoroutineRun> start(const asio::any_io_executor& executor,
                                                               asio::awaitable<void> coroutine) {
    auto run = std::make_shared<CoroutineRun>();
    // The handler keeps the signal alive for as long as Asio refers to it.
    asio::co_spawn(
        executor, follow(*run, std::move(coroutine)),
        asio::bind_cancellation_slot(run->cancellation.slot(), [run](const std::exception_ptr& /*error*/) {}));
    return run;
  }

  bool has_begun = false;
  bool has_ended = false;
  std::exception_ptr error;
  Watcher* watcher = nullptr;
  asio::cancellation_signal cancellation;

 private:
  static asio::awaitable<void> follow(CoroutineRun& run, asio::awaitable<void> coroutine) {
    run.has_begun = true;
    try {
      co_await std::move(coroutine);
    } catch (...) {
      run.error = std::current_exception();
    }
    run.has_ended = true;
    if (run.watcher != nullptr) {
      run.watcher->operation_ended();
    }
  }
};

/// Dropped early, it cancels the coroutine, and the operation in that lets go of all borrowed memory.
class SpawnedCoroutine final : public EngineOperation, private Watcher {
 public:
  SpawnedCoroutine(Mesh& owner, ProgressLoop& loop, asio::awaitable<void> coroutine)
      : EngineOperation(owner, forever),
        loop_(loop),
        run_(CoroutineRun::start(owner.executor(), std::move(coroutine))) {
    mutable_traits().needs_polling = false;
    mutable_traits().worth_spinning = false;
    owner.recall();  // the coroutine may have suspended with a guard alive
    run_->watcher = this;
    if (run_->has_ended) {
      operation_ended();
    }
  }

  ~SpawnedCoroutine() override {
    run_->watcher = nullptr;
    if (!done()) {
      const auto inline_only = loop_.spin_policy().without_spinning();
      loop_.waiters().abandon(run_->cancellation);
    }
  }

  bool has_begun() const noexcept { return run_->has_begun; }
  bool poll() override { return false; }

 private:
  void operation_ended() noexcept override {
    const BackgroundPause pause(mesh());
    finish(run_->error ? make_failure(Errc::cancelled, -1, "it threw") : nullptr);
  }

  void throw_failure() const override { std::rethrow_exception(run_->error); }
  std::string describe() const override { return "a coroutine"; }

  ProgressLoop& loop_;
  std::shared_ptr<CoroutineRun> run_;
};

}  // namespace rankmesh::detail
