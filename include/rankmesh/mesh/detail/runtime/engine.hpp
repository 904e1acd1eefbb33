// One rank's engine: joins the protocol to the event loop, and serves the typed interface.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include <rankmesh/mesh/detail/boundary/mesh.hpp>
#include <rankmesh/mesh/detail/protocol/protocol.hpp>
#include <rankmesh/mesh/detail/runtime/operation_trace.hpp>
#include <rankmesh/mesh/detail/runtime/progress_loop.hpp>
#include <rankmesh/mesh/detail/runtime/progress_operation.hpp>
#include <rankmesh/mesh/detail/runtime/progress_thread.hpp>
#include <rankmesh/mesh/detail/runtime/recovery.hpp>
#include <rankmesh/mesh/detail/runtime/request_wait.hpp>
#include <rankmesh/mesh/detail/runtime/shutdown.hpp>
#include <rankmesh/mesh/detail/runtime/spawned_coroutine.hpp>
#include <rankmesh/mesh/detail/runtime/wakeup.hpp>
#include <rankmesh/mesh/detail/settings.hpp>
#include <rankmesh/util/detail/override.hpp>

namespace rankmesh::detail {

class Engine final : public Mesh, public Wakeup::Owner, private RecoveryListener {
 public:
  [[gnu::cold]] static std::shared_ptr<Engine> make(const asio::any_io_executor& executor, AnyTransport connected,
                                                    const MeshSettings& settings) {
    auto engine = std::make_shared<Engine>(executor, std::move(connected), settings);
    engine->wakeup_.set_owner(engine);
    MeshRegistry::mesh_on(executor) = engine;
    return engine;
  }

  /// Every mesh is an engine.
  static Engine& of(Mesh& mesh) noexcept { return static_cast<Engine&>(mesh); }

  [[gnu::cold]] Engine(const asio::any_io_executor& first_executor, AnyTransport connected,
                       const MeshSettings& settings)
      : protocol_(std::move(connected), settings.buffer_bytes),
        wakeup_(first_executor, protocol_.links().transport().descriptor(), settings.launcher_descriptors),
        status_page_(protocol_.rank(), protocol_.links().size()),
        loop_(protocol_, wakeup_, status(), settings.wait_warning),
        shutdown_(protocol_, wakeup_, events_, status().calls, settings) {
    set_calls(status().calls);
    protocol_.set_recovery_listener(*this);
  }

  Protocol& protocol() noexcept { return protocol_; }
  Wakeup& wakeup() noexcept { return wakeup_; }
  ProgressLoop& loop() noexcept { return loop_; }
  MeshEvents& events() noexcept { return events_; }
  Shutdown& shutdown() noexcept { return shutdown_; }
  RankStatus& status() const noexcept { return status_page_.status(); }

  [[gnu::cold]] Recovery& recovery() {
    return recovery_ ? *recovery_ : recovery_.emplace(*this, protocol_, loop_, shutdown_);
  }

  /// After this, nothing here refers to the io_context.
  [[gnu::cold]] void disconnect() noexcept {
    recall();
    thread_.reset();
    wakeup_.disconnect();
  }

  /// Whether the operation that is being made is a request's.
  bool is_starting_request() const noexcept { return starting_request_; }

  /// Whether this rank has a core, and will only wait for the operation that is being made.
  bool has_idle_core() noexcept { return loop_.spin_policy().has_own_core() && loop_.spin_policy().may_spin(); }

  /// Whether a call that can finish at once may do so without an operation. If not, it is traced, or has to give the
  /// executor a turn.
  bool allows_short_way() noexcept { return !events_.are_heard() && !turn_is_due(); }

  const asio::any_io_executor& executor() const override { return wakeup_.executor(); }
  AnyTransport& transport() noexcept override { return protocol_.links().transport(); }

  bool try_inline(Operation& operation) override { return loop_.try_inline(EngineOperation::of(operation)); }

  asio::awaitable<void> suspend(Operation& operation) override {
    wakeup_.check_connected();
    return asio::async_initiate<const asio::use_awaitable_t<>&, void()>(
        Suspension{loop_, EngineOperation::of(operation)}, asio::use_awaitable);
  }

  void start(StartedFrame& frame) override {
    calls().check_unguarded("start");
    wakeup_.check_connected();
    const auto inline_only = loop_.spin_policy().without_spinning();
    const auto in_background = events_.in_background();
    const Override starting(starting_request_, true);
    if (Operation* operation = frame.begin(*this)) {
      of(operation->mesh()).loop_.adopt(EngineOperation::of(*operation));
    }
  }

  void block_on(StartedFrame& frame) override {
    calls().check_unguarded();
    if (blocking_ || !wakeup_.is_outside_event_loop()) [[unlikely]] {
      refuse_to_block();
    }
    const Override blocking(blocking_, true);
    const Override no_turn_yet(owes_turn_, false);
    if (Operation* begun = frame.begin(*this)) {
      EngineOperation& operation = EngineOperation::of(*begun);
      ProgressLoop& own_loop = of(operation.mesh()).loop_;
      if (!own_loop.try_inline(operation) || owes_turn_) {
        own_loop.run_until_done(operation);
      }
    }
  }

  bool turn_is_due() noexcept override { return loop_.spin_policy().turn_is_due(); }

  OperationPtr spawn(asio::awaitable<void> coroutine) override {
    auto spawned = std::make_unique<SpawnedCoroutine>(*this, loop_, std::move(coroutine));
    if (!spawned->has_begun()) {
      loop_.hurry();
    }
    // A request begins at once, and a plain worker is outside the event loop.
    while (starting_request_ && !spawned->has_begun() && wakeup_.io() != nullptr) {
      const RecallOnReturn recall(*this);
      loop_.hurry();
      wakeup_.io()->restart();
      wakeup_.io()->poll_one();
    }
    return spawned;
  }

  /// A traced wait is left to `watch`, which records it.
  bool poll_briefly(Operation& operation) override {
    return &operation.mesh() == this && !events_.are_heard() && loop_.poll_briefly(EngineOperation::of(operation));
  }

  OperationPtr watch(AwaitedRequests& requests) override {
    return std::make_unique<RequestWait>(*this, loop_, events_, requests);
  }

  OperationPtr progress() override {
    calls().check_unguarded("progress");
    owes_turn_ = true;
    return std::make_unique<ProgressOperation>(*this, loop_, events_);
  }

  void abort_job(int status, std::string_view text) override {
    constexpr int highest_status = 255;
    recall();
    shutdown_.abort_job(protocol_.rank(), status < 0 || status > highest_status ? highest_status : status, text);
  }

  void begin_guard() override {
    wakeup_.check_connected();
    transport().check_second_thread();
    if (thread_ == nullptr) {
      thread_ = std::make_unique<ProgressThread>(protocol_.rank(), loop_, wakeup_, shutdown_);
    }
    calls().set_guarded(true);
    lend();
  }

  void end_guard() noexcept override {
    recall();
    calls().set_guarded(false);
    wakeup_.ring();  // for the turns that were passed over
  }

  bool recall() noexcept override { return thread_ != nullptr && thread_->recall(); }

  void lend() noexcept override {
    if (thread_ != nullptr && calls().is_guarded()) {
      thread_->lend();
    }
  }

 private:
  [[gnu::cold]] void on_recovery_frame(int peer, const FrameHeader& header, ConstBytes body) override {
    recovery().on_frame(peer, header, body);
  }

  [[gnu::cold]] void on_left_out(int peer) override {
    shutdown_.fail_soon(concat("it was silent or unreachable, so rank ", peer, " and others go on without it"));
  }

  void take_turn() override {
    if (calls().is_guarded()) [[unlikely]] {
      lend();
      return;
    }
    shutdown_.finish_failing();
    loop_.take_turn();
  }

  void turns_ended() noexcept override {
    recall();
    wakeup_.stop_ringing();
    loop_.waiters().destroy_all();
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse_to_block() const {
    wakeup_.check_connected();
    throw Error(Errc::invalid_argument,
                concat("rank ", protocol_.rank(), ": wait: ",
                       wakeup_.io() == nullptr
                           ? "the communicator's executor is not an io_context's own; use co_await"
                           : "it would block the event loop that it is called from; use co_await in a coroutine"));
  }

  Protocol protocol_;
  Wakeup wakeup_;
  StatusPage status_page_;
  ProgressLoop loop_;
  MeshEvents events_;
  Shutdown shutdown_;
  std::optional<Recovery> recovery_;
  std::unique_ptr<ProgressThread> thread_;  // from the first guard on
  bool starting_request_ = false;
  bool blocking_ = false;
  bool owes_turn_ = false;  // to the program's own handlers, since a plain function has asked for progress
};

}  // namespace rankmesh::detail
