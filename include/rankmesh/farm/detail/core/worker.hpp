// The part of any rank but the root in one call of a farm: it goes through the tasks that it is sent, and reports.
#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/collective/detail/engine_collectives.hpp>
#include <rankmesh/farm/detail/boundary.hpp>
#include <rankmesh/farm/detail/core/batch_sizes.hpp>
#include <rankmesh/farm/detail/core/kill_timer.hpp>
#include <rankmesh/farm/detail/core/task_mark.hpp>
#include <rankmesh/mesh/detail/group/side_channel.hpp>
#include <rankmesh/util/detail/events.hpp>
#include <rankmesh/util/detail/exceptions.hpp>

namespace rankmesh::detail {

/// Each attempt that `begin_attempt` begins is ended by one of `succeed`, `fail` and `leave_attempt`.
class FarmWorker final : public Attempt {
 public:
  FarmWorker(FarmState& farm, const SideChannel& channel, const FarmTerms& terms) : farm_(farm), channel_(channel) {
    if (const int index = farm.layout.group_of(farm.group->rank); index != FarmLayout::no_group) {
      ranks_ = farm.layout.group(index).ranks;
    }
    if (ranks_.size() == 1) {
      mark_.emplace(*farm.group);
    }
    begin_report(FarmTag::of<"READY">);
    encode(report_, terms);
  }

  FarmWorker(const FarmWorker&) = delete;
  ~FarmWorker() { farm_.attempt = nullptr; }

  bool in_attempt() const noexcept { return farm_.attempt != nullptr; }
  bool supplies_result() const noexcept { return farm_.group->rank == ranks_.front(); }
  const FarmEntry& task() const noexcept override { return task_; }

  /// A group of one is made only if the task asks for it.
  Communicator& group() override {
    if (!group_) {
      join(open_group(), {});
    }
    return *group_;
  }

  /// Sends READY the first time, and after that DONE, which hands back the tasks that were not begun.
  void report(bool leaving) {
    if (ranks_.size() > 1 && !leaving) {
      next_group_.reset();
      next_group_.emplace(open_group());  // now, since another member may use it before this rank hears of the task
    }
    const GroupPlace place =
        next_group_ ? next_group_->place() : GroupPlace{no_context, mark_ ? mark_->id() : AreaId()};
    const ReportHead head{std::chrono::nanoseconds(Clock::now() - order_time_).count(), place, leaving ? 1U : 0U};
    copy_bytes(report_.bytes().data() + sizeof(std::int64_t), bytes_of(head));
    channel_.post(0, report_.bytes());
    begin_report(FarmTag::of<"DONE">);
    tasks_ = ByteReader({});
    has_reported_ = true;
  }

  bool has_reported() const noexcept { return has_reported_; }

  /// Puts off `kill_after`, which also ends a rank that is stopped between attempts. Gives the time within which to
  /// call this again.
  Clock::duration show_life() {
    constexpr Clock::duration interval = std::chrono::milliseconds(500);
    set_kill_timer(interval);
    return kill_timer_ ? interval : forever;
  }

  /// Takes what follows START, which must stay where it is until the next report.
  void take_order(ByteReader order) {
    order_ = decode<OrderHead>(order);
    if (ranks_.empty() || order_.places.size() != (ranks_.size() > 1 ? ranks_.size() : 0)) {
      farm_.group->reject_at(channel_.site(), channel_.name(), "the root sent a task for another group",
                             Errc::protocol);
    }
    tasks_ = order;
    order_time_ = Clock::now();
    is_first_ = true;
  }

  /// False if it is time to report instead.
  bool begin_attempt() {
    constexpr std::size_t enough_bytes = 256 * kibibyte;
    const bool first = std::exchange(is_first_, false);
    if (tasks_.left() == 0 ||
        (!first && (report_.size() > enough_bytes || Clock::now() - order_time_ > longest_batch_time))) {
      return false;
    }
    task_ = FarmEntry::read(tasks_);
    if (next_group_) {
      join(std::move(*next_group_), order_.places);
      next_group_.reset();
    }
    if (mark_) {
      mark_->begin(task_.label);
    }
    set_kill_timer(Clock::duration::zero());
    farm_.attempt = this;
    started_ = event_start();
    return true;
  }

  void succeed(const std::function<void(ByteBuffer&)>& encode_result) override {
    FarmEntry::write(report_, static_cast<std::uint64_t>(AttemptStatus::succeeded), [&] {
      if (supplies_result()) {
        encode_result(report_);
      }
    });
    end_attempt(TaskOutcome::done);
  }

  void fail(const std::exception_ptr& error) override {
    fail_with(describe_exception(error), is_echo_of_another_failure(error));
  }

  /// `is_echo` says that the exception is of a kind that another rank's failure causes.
  void fail_with(std::string_view message, bool is_echo = false) {
    AttemptStatus status = AttemptStatus::threw;
    if (group_) {
      const Context& context = joined_->context;
      if (is_echo || channel_.is_doomed(*joined_)) {
        status = AttemptStatus::echo;
      }
      const int rank = farm_.group->own_world_rank;
      if (!context.revoked) {
        channel_.revoke(context.members, rank, concat("task ", task_.label, " failed on rank ", rank, ": ", message));
      }
    }
    FarmEntry{static_cast<std::uint64_t>(status), bytes_of_text(message)}.write(report_);
    end_attempt(status == AttemptStatus::threw ? TaskOutcome::failed : TaskOutcome::cancelled);
  }

  /// The other members may be about to leave too, so only their waits for more from this rank fail.
  void leave_attempt() {
    if (group_) {
      channel_.depart(joined_->context.members,
                      concat("rank ", farm_.group->own_world_rank, " has left its loop in task ", task_.label));
    }
    FarmEntry{static_cast<std::uint64_t>(AttemptStatus::left), {}}.write(report_);
    end_attempt(TaskOutcome::cancelled);
  }

 private:
  static constexpr std::uint32_t no_context = ~std::uint32_t{0};

  /// A group that has no members yet.
  struct OpenGroup {
    GroupPlace place() const noexcept { return {group->context.id, lease.id()}; }

    std::shared_ptr<EngineGroup> group;
    AreaPool::Lease lease;
  };

  void begin_report(FarmTag tag) {
    report_.reset();
    encode(report_, tag);
    encode(report_, ReportHead());
  }

  void set_kill_timer(Clock::duration extra) {
    const FarmOptions& options = farm_.options;
    if (!options.kill_after || ranks_.empty() || farm_.layout.is_serial()) {
      return;
    }
    if (!kill_timer_) {
      kill_timer_.emplace();
    }
    kill_timer_->set(to_time_limit(std::chrono::duration<double>(*options.task_timeout) + *options.kill_after + extra));
  }

  OpenGroup open_group() const {
    return {channel_.open_attempt(farm_.options.task_timeout.has_value()), EngineCollectives::lease_area(*farm_.group)};
  }

  void join(OpenGroup opened, const std::vector<GroupPlace>& places) {
    std::vector<Member> members;
    std::vector<AreaId> areas;
    for (const int rank : ranks_) {
      const GroupPlace place = places.empty() ? opened.place() : places[members.size()];
      members.push_back({channel_.world_rank(rank), place.context});
      areas.push_back(place.area);
    }
    opened.group->set_members(std::move(members), farm_.group->placement);
    EngineCollectives::attach_to(*opened.group, std::move(opened.lease), areas);
    joined_ = std::move(opened.group);
    group_ = Access::make<AnyTransport>(joined_);
  }

  void end_attempt(TaskOutcome outcome) {
    report_event(started_, TaskEvent{.index = task_.label, .attempt = order_.attempt, .outcome = outcome});
    farm_.attempt = nullptr;
    show_life();
    group_.reset();
    joined_ = nullptr;
  }

  FarmState& farm_;
  const SideChannel& channel_;
  std::ranges::iota_view<int, int> ranks_;  // of this rank's group; none if it is left over
  ByteBuffer report_;
  OrderHead order_;
  ByteReader tasks_{{}};
  Clock::time_point order_time_ = Clock::now();
  FarmEntry task_;
  std::optional<OpenGroup> next_group_;
  std::shared_ptr<EngineGroup> joined_;
  std::optional<Communicator> group_;
  std::optional<TaskMark> mark_;  // in a group of one
  std::optional<KillTimer> kill_timer_;
  EventTime started_;
  bool is_first_ = false;
  bool has_reported_ = false;
};

}  // namespace rankmesh::detail
