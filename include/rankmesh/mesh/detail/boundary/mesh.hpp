// What the typed interface can ask of one rank's engine. It is abstract, so a file that only communicates compiles
// none of the engine, and links with it whether that is header-only or not.
#pragma once

#include <memory>
#include <string_view>

#include <rankmesh/mesh/detail/asio.hpp>
#include <rankmesh/mesh/detail/boundary/call_record.hpp>
#include <rankmesh/mesh/detail/boundary/operation.hpp>
#include <rankmesh/mesh/detail/boundary/request_state.hpp>
#include <rankmesh/mesh/detail/boundary/started_frame.hpp>
#include <rankmesh/transport/any_transport.hpp>

namespace rankmesh::detail {

class Mesh : public std::enable_shared_from_this<Mesh> {
 public:
  virtual ~Mesh() = default;

  virtual const asio::any_io_executor& executor() const = 0;
  virtual AnyTransport& transport() noexcept = 0;
  CallRecord& calls() const noexcept { return *calls_; }

  // There are three ways to see an operation through: a coroutine awaits it, it is started as a request, or a plain
  // function blocks on it.

  /// Polls for a short while. After false, the coroutine must await `suspend(operation)`.
  virtual bool try_inline(Operation& operation) = 0;
  /// Resumes once `operation` is done, and never inline.
  virtual asio::awaitable<void> suspend(Operation& operation) = 0;
  /// Begins `frame`, whose operation then advances whenever this rank waits for anything.
  virtual void start(StartedFrame& frame) = 0;
  /// Begins `frame`, and returns once its operation is done. Throws inside the event loop.
  virtual void block_on(StartedFrame& frame) = 0;

  /// Whether a caller that has nothing to wait for should still await an operation, to give the executor a turn.
  virtual bool turn_is_due() noexcept = 0;

  /// Runs a coroutine that is not one of the library's calls. Destroying the result cancels it.
  virtual OperationPtr spawn(asio::awaitable<void> coroutine) = 0;
  /// Polls for a request's operation for about as long as it takes to set up a `watch`; true if it is done then.
  virtual bool poll_briefly(Operation& operation) = 0;
  /// Waits for requests, which must outlive the result.
  virtual OperationPtr watch(AwaitedRequests& requests) = 0;
  /// Advances started operations as far as they go without waiting.
  virtual OperationPtr progress() = 0;

  /// Ends the whole job. It returns only on a rank that is a thread, whose operations have all failed by then.
  virtual void abort_job(int status, std::string_view text) = 0;

  /// These two bracket the life of a `BackgroundProgress`, in which the engine is lent to a thread.
  virtual void begin_guard() = 0;
  virtual void end_guard() noexcept = 0;
  /// Takes the engine back from that thread until `lend`, or the event loop's next turn. True if the thread had it.
  virtual bool recall() noexcept = 0;
  /// Does nothing unless a guard lives.
  virtual void lend() noexcept = 0;

 protected:
  void set_calls(CallRecord& calls) noexcept { calls_ = &calls; }

 private:
  CallRecord* calls_ = nullptr;
};

/// Keeps the engine on this thread, for what must touch it even while a guard lives, such as a destructor.
class [[nodiscard]] BackgroundPause {
 public:
  explicit BackgroundPause(Mesh& mesh) noexcept
      : recalled_(mesh.calls().is_guarded() && mesh.recall() ? &mesh : nullptr) {}
  BackgroundPause(const BackgroundPause&) = delete;

  ~BackgroundPause() {
    if (recalled_ != nullptr) [[unlikely]] {
      recalled_->lend();
    }
  }

 private:
  Mesh* recalled_;
};

/// Stands where the engine runs the program's code, which may come back with a guard still alive: a coroutine does when
/// it awaits a timer. The engine then has its own work to finish.
class [[nodiscard]] RecallOnReturn {
 public:
  explicit RecallOnReturn(Mesh& mesh) noexcept : mesh_(mesh) {}
  RecallOnReturn(const RecallOnReturn&) = delete;

  ~RecallOnReturn() {
    if (mesh_.calls().is_guarded()) [[unlikely]] {
      mesh_.recall();
    }
  }

 private:
  Mesh& mesh_;
};

/// Remembers the latest mesh on an execution context, for the calls that are given no communicator.
class MeshRegistry final : public asio::execution_context::service {
 public:
  static inline asio::execution_context::id id;

  explicit MeshRegistry(asio::execution_context& owner) : service(owner) {}

  static std::weak_ptr<Mesh>& mesh_on(const asio::any_io_executor& executor) {
    return asio::use_service<MeshRegistry>(asio::query(executor, asio::execution::context)).mesh_;
  }

 private:
  void shutdown() override {}

  std::weak_ptr<Mesh> mesh_;
};

}  // namespace rankmesh::detail
