// One rank's part in one collective: its place in the order, its messages, and its failure.
#pragma once

#include <chrono>
#include <coroutine>
#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <rankmesh/collective/detail/runtime/resources.hpp>
#include <rankmesh/collective/detail/runtime/side_work.hpp>
#include <rankmesh/collective/detail/runtime/task.hpp>
#include <rankmesh/mesh/detail/group/messenger.hpp>

namespace rankmesh::detail {

/// Among more than these, it costs too much for every rank to have a link to every other, unless they share a window.
inline constexpr int most_ranks_in_a_small_team = 16;

/// Every buffer and sink given to it must outlive it. Ranks are those of the group, unless said otherwise.
class Call final : public EngineOperation, private Listener {
 public:
  /// Suspends a task until the call's condition holds.
  struct Awaiter {
    bool await_ready() const noexcept { return call.can_resume(); }
    void await_suspend(std::coroutine_handle<> task) const noexcept { call.suspended_task_ = task; }
    void await_resume() const noexcept {
      if (std::exchange(call.watch_.counter, nullptr) == nullptr) {
        call.messages_used_ = 0;
      }
    }

    Call& call;
  };

  /// It takes over from `begun`, which has just been entered in the log.
  [[gnu::flatten, gnu::noinline]] Call(CollectiveResources& resources, const CollectiveLog::Entry& begun)
      : EngineOperation(resources.group.engine, resources.group.timeout),
        resources_(resources),
        group_(resources.group),
        workspace_(&resources.workspaces.take()),
        entry_{.signature = begun.signature},
        rank_in_team_(group_.rank),
        on_one_host_(!resources.hosts),
        messenger_(group_.engine, group_.context, MessageUse::collective, *this) {
    collective_log().transfer(begun, entry_);
  }

  ~Call() override { release(); }

  /// Narrows the ranks that this call's algorithms see to `team`, in which this is `rank`.
  void join_team(std::span<const int> team, int rank, bool on_one_host) noexcept {
    team_ = team;
    on_one_host_ = on_one_host;
    rank_in_team_ = rank;
  }

  int rank() const noexcept { return rank_in_team_; }
  int size() const noexcept { return team_.empty() ? group_.size : static_cast<int>(team_.size()); }
  int world_rank(int rank) const noexcept { return member(rank).world_rank; }
  /// Whether ranks outnumber cores, so that all the messages count, and not only the longest chain of them.
  bool spares_messages() const noexcept { return group_.placement != nullptr && group_.placement->crowded; }
  EngineGroup& group() const noexcept { return group_; }
  const std::optional<HostGroups>& hosts() const noexcept { return resources_.hosts; }
  /// Whether the ranks of each host can read each other's memory, so that a long message among them is copied once.
  bool copies_once() const noexcept { return group_.placement != nullptr && group_.placement->single_copy; }
  /// Whether so few ranks can run at once that a root may as well combine everything itself.
  bool has_few_cores() const noexcept {
    constexpr int few = 3;
    return size() <= few || (spares_messages() && group_.placement->cores <= few);
  }
  bool shares_memory() const noexcept { return on_one_host_ && resources_.shares_memory; }
  bool is_large_team() const noexcept { return size() > most_ranks_in_a_small_team && !shares_memory(); }
  /// The window of the whole team, or null.
  Window* window() const noexcept { return on_one_host_ ? resources_.window.get() : nullptr; }
  const CollectiveLog::Entry& entry() const noexcept { return entry_; }
  OperationTrace& trace() noexcept { return messenger_.trace(); }
  Workspace& workspace() noexcept { return *workspace_; }

  /// Has `work` go on until this call ends, whatever its task awaits. To be called before `run`.
  void do_meanwhile(SideWork& work) noexcept { side_work_ = &work; }

  /// Runs `task` as far as it goes now, and has the engine drive it from there.
  [[gnu::flatten, gnu::noinline]] void run(Task task) {
    task_ = std::move(task);
    suspended_task_ = task_.handle();
    if (!fail_if_doomed()) {
      advance();
    }
    if (!done()) {
      group_.engine.loop().drive(*this);
    }
  }

  /// `is_alone` says that this rank has nothing else to do for the collective meanwhile.
  [[gnu::noinline]] void send(int to, const Body& body, bool is_alone = false) {
    Send& send = next_message().send;
    send.sender_is_idle = is_alone && group_.engine.has_idle_core();
    messenger_.start(send, member(to), entry_.number, entry_.signature, body);
  }

  void receive(int from, Sink& sink) { start_receive(next_message().receive, from, sink); }

  void receive(int from, Bytes target) {
    Workspace::Message& message = next_message();
    message.sink.target = target;
    start_receive(message.receive, from, message.sink);
  }

  /// Waits for every send and receive started so far.
  Awaiter messages() noexcept { return {*this}; }

  /// Collectives have the window one at a time, in their order, each until it ends. So one that may come to use it must
  /// await this before anything else.
  Awaiter window_turn() noexcept {
    if (window_turn_.counter == nullptr && resources_.window != nullptr) {
      window_turn_ = resources_.window->ask_for_turn();
      if (!window_turn_.met()) {
        resources_.turn_waiters.push_back(turn_waiter_);
      }
    }
    return until(window_turn_);
  }

  /// Waits for a counter in shared memory, while any messages go on. The watch's rank is a world rank.
  Awaiter until(const Watch& watch) noexcept {
    watch_ = watch;
    return {*this};
  }

  /// Fails this collective, or an earlier one, and with it this one. The task must then end.
  void report(std::uint64_t number, const FailurePtr& cause) {
    protocol().contexts().fail_collectives(group_.context, number, cause);
    message_failure_ = cause;
  }

 private:
  Clock::duration probe_after() const noexcept { return group_.engine.loop().long_waits().period(); }
  Clock::duration check_interval() const noexcept { return probe_after() / 4; }

  const Member& member(int rank) const noexcept {
    return group_.context.member(team_.empty() ? rank : team_[static_cast<std::size_t>(rank)]);
  }

  Protocol& protocol() const noexcept { return messenger_.protocol(); }
  CollectiveLog& collective_log() const noexcept { return group_.context.collective_log; }

  std::span<const std::unique_ptr<Workspace::Message>> started_messages() const noexcept {
    return {messages_used_ > 0 ? workspace_->messages.data() : nullptr, messages_used_};
  }

  Workspace::Message& next_message() {
    if (messages_used_ == workspace_->messages.size()) {
      workspace_->messages.push_back(std::make_unique<Workspace::Message>());
    }
    ++pending_;
    return *workspace_->messages[messages_used_++];
  }

  [[gnu::noinline]] void start_receive(Receive& receive, int from, Sink& sink) {
    messenger_.start(receive, group_.context, {entry_.number, group_.context.id, Lane::collectives}, world_rank(from),
                     sink);
  }

  void completed(const FailurePtr& failure) noexcept override {
    --pending_;
    message_failure_ = message_failure_ ? message_failure_ : failure;
    group_.engine.loop().wake(*this);
  }

  bool can_rest() const noexcept override {
    return side_work_ == nullptr && (watch_.counter == nullptr || turn_waiter_.hook.linked());
  }

  bool can_resume() const noexcept {
    return !message_failure_ && (watch_.counter != nullptr ? watch_.met() : pending_ == 0);
  }

  // A step that can be taken is taken before failures are looked at: a rank whose part is over may be gone.
  [[gnu::flatten, gnu::noinline]] bool advance() override {
    bool moved = side_work_ != nullptr && advance_side_work();
    while (!done() && can_resume()) {
      stop_watching();
      suspended_task_.resume();
      moved = true;
      if (task_.handle().done()) {
        conclude_task();
      }
    }
    if (done()) {
      return moved;
    }
    if (message_failure_) {
      fail(message_failure_);
    } else if (!fail_if_doomed() && watch_.counter != nullptr) {
      if (const FailurePtr obstacle = protocol().links().obstacle_to(group_.context, watch_.rank)) {
        fail(obstacle);
      }
    }
    return moved || done();
  }

  [[gnu::noinline]] bool advance_side_work() {
    SideWork& work = *side_work_;
    const bool moved = work.advance();
    if (work.failure && !done()) {
      thrown_ = work.thrown;
      fail(work.failure);
    }
    return moved || done();
  }

  void stop_watching() noexcept {
    if (resources_.window != nullptr) {
      resources_.window->unwatch_for(this);
    }
  }

  bool fail_if_doomed() {
    if (protocol().closed()) {
      fail(protocol().closed());
    } else if (collective_log().has_failed(entry_.number)) {
      fail(collective_log().failure());
    }
    return done();
  }

  void conclude_task() {
    if (const std::exception_ptr error = task_.handle().promise().error) {
      fail(failure_of(error));
    } else if (message_failure_) {
      fail(message_failure_);
    } else {
      end(nullptr);
    }
  }

  [[gnu::cold, gnu::noinline]] FailurePtr failure_of(const std::exception_ptr& error) {
    std::string text = "an exception of unknown type";
    try {
      std::rethrow_exception(error);
    } catch (const Error& ours) {
      return failure_from(ours, -1);
    } catch (const std::exception& theirs) {
      text = theirs.what();
      thrown_ = error;
    } catch (...) {
      thrown_ = error;
    }
    return make_failure(Errc::cancelled, world_rank(rank()),
                        concat("rank ", world_rank(rank()), " threw in ", describe(), ": ", text));
  }

  [[gnu::cold, gnu::noinline]] void fail(FailurePtr cause) {
    if (const FailurePtr death = protocol().links().death_among(group_.context);
        death && cause->code == Errc::peer_lost) {
      cause = death;
    }
    if (cause->text_for_others.empty() && (cause->code == Errc::mismatch || cause->code == Errc::protocol)) {
      cause = make_failure(cause->code, cause->peer, cause->text,
                           concat("rank ", world_rank(rank()), " found in its ", describe(), " that ", cause->text));
    }
    const bool failed_before = collective_log().has_failed(entry_.number);
    protocol().contexts().fail_collectives(group_.context, entry_.number, cause);
    end(failed_before ? collective_log().failure() : cause);
  }

  /// A request may be awaited much later, so the workspace is given back here.
  [[gnu::noinline]] void end(const FailurePtr& failure) {
    for (const auto& message : started_messages()) {
      messenger_.withdraw(message->receive);
      messenger_.withdraw(message->send);
    }
    messages_used_ = 0;
    stop_watching();
    if (window_turn_.counter != nullptr && !failure) {
      pass_turn_on();
    }
    turn_waiter_.hook.unlink();
    task_ = Task();
    if (side_work_ != nullptr) {
      std::exchange(side_work_, nullptr)->stop(!failure);
    }
    collective_log().end(entry_, !failure);
    workspace_->trim();
    resources_.workspaces.give_back(*std::exchange(workspace_, nullptr));
    trace().end_collective(name_of(entry_.signature.call), entry_.number, group_.size, failure);
    finish(failure);
  }

  void pass_turn_on() const noexcept {
    resources_.window->end_turn();
    if (TurnWaiter* next = resources_.turn_waiters.front()) {
      next->hook.unlink();
      group_.engine.loop().wake(next->operation);
    }
  }

  bool poll() override {
    bool moved = false;
    if (pending_ > 2 || side_work_ != nullptr) {
      moved = protocol().poll_all();
    } else {
      for (const auto& message : started_messages()) {
        moved = messenger_.poll(message->send, message->receive) || moved;
      }
    }
    return advance() || moved;
  }

  void before_sleep() noexcept override {
    if (watch_.counter != nullptr && watch_.rank != world_rank(rank())) {
      resources_.window->watch_for(this, watch_.rank);
    }
  }

  std::string describe() const override { return concat(name_of(entry_.signature.call), " #", entry_.number); }

  int awaited_peer() const noexcept override {
    if (const int peer = side_work_ != nullptr ? side_work_->awaited_peer() : -1; peer >= 0) {
      return peer;
    }
    int receiver = -1;
    for (const auto& message : started_messages()) {
      if (message->receive.in_progress()) {
        return message->receive.source;
      }
      receiver = message->send.outgoing != nullptr ? message->send.peer : receiver;
    }
    return watch_.counter != nullptr && watch_.rank != world_rank(rank()) ? watch_.rank : receiver;
  }

  [[gnu::cold]] Dependence dependence() const noexcept override {
    return {.context = &group_.context, .is_collective = true, .is_unaudited = awaited_peer() != probed_peer_};
  }

  /// What the user's own function threw comes through as it is.
  [[gnu::cold]] void throw_failure() const override {
    if (thrown_) {
      std::rethrow_exception(thrown_);
    }
    EngineOperation::throw_failure();
  }

  void expire(const FailurePtr& timeout) override { fail(timeout); }

  void release() override {
    if (!done()) {
      fail(cancellation(mesh().calls().culprit()));
    }
  }

  Clock::duration reminder() const noexcept override { return next_reminder_; }

  /// Ranks that disagree can all be waiting with nothing sent. Telling the awaited rank what this one called shows it.
  [[gnu::cold]] void remind(Clock::duration waited) override {
    next_reminder_ = waited + check_interval();
    const int peer = awaited_peer();
    if (const FailurePtr death = protocol().links().death_among(group_.context)) {
      fail(death);
    } else if (waited >= probe_after() && peer >= 0 && std::exchange(probed_peer_, peer) != peer) {
      const std::uint32_t context = group_.context.member(group_.context.rank_of(peer)).context;
      protocol().links()[peer].outbox.send_control(
          {.kind = FrameKind::probe, .context = context, .tag = entry_.number, .signature = entry_.signature});
    }
  }

  CollectiveResources& resources_;
  EngineGroup& group_;
  Workspace* workspace_;  // until the end
  CollectiveLog::Entry entry_;
  std::span<const int> team_;  // empty for the whole group
  int rank_in_team_;
  bool on_one_host_;  // the team
  Watch window_turn_;
  TurnWaiter turn_waiter_{*this};
  Messenger messenger_;
  SideWork* side_work_ = nullptr;
  Task task_;
  std::coroutine_handle<> suspended_task_;
  Watch watch_;
  std::size_t messages_used_ = 0;
  int pending_ = 0;
  int probed_peer_ = -1;
  FailurePtr message_failure_;
  std::exception_ptr thrown_;
  Clock::duration next_reminder_ = check_interval();
};

}  // namespace rankmesh::detail
