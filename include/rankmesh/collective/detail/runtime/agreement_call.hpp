// One rank's call of agree or shrink. Unlike a collective, it outlasts deaths, and works on a communicator that has
// failed.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <rankmesh/mesh/detail/group/engine_group.hpp>
#include <rankmesh/mesh/detail/runtime/operation_trace.hpp>

namespace rankmesh::detail {

/// It ends once `decision` is there. A shrink that has met another rank's agree tries again.
class AgreementCall : public EngineOperation {
 public:
  ~AgreementCall() override {
    release();
    table().forget_caller(name_);
  }

  bool poll() final {
    const bool has_read = group_.engine.protocol().poll_all();
    return advance() || has_read;
  }

 protected:
  /// The timeout does not end it, but is how long it waits before it questions a member, and then for the answer.
  AgreementCall(EngineGroup& group, Ballot own)
      : EngineOperation(group.engine, forever),
        group_(group),
        own_(std::move(own)),
        period_(group.timeout),
        next_check_(period_),
        trace_(group.engine.events(), group.context, MessageUse::collective) {
    mutable_traits().has_time_limit = period_ != forever;
    if (!group.engine.protocol().closed()) {
      begin();
    }
    group.engine.loop().drive(*this);
  }

  EngineGroup& group() const noexcept { return group_; }
  virtual void conclude_with(const Ballot& decision) = 0;

 private:
  AgreementTable& table() const { return group_.engine.recovery().agreements(); }

  void begin() {
    decision_.reset();
    name_ = table().begin(group_.context, own_, period_ != forever, decision_);
  }

  bool advance() final {
    const bool moved = group_.engine.recovery().poll();
    if (done()) {
      return moved;
    }
    if (const FailurePtr& closed = group_.engine.protocol().closed()) {
      end(closed);
    } else if (!decision_) {
      return moved;
    } else if (own_.all_shrink && !decision_->all_shrink) {
      begin();
    } else {
      conclude_with(*decision_);
      end(nullptr);
    }
    return true;
  }

  void end(const FailurePtr& failure) noexcept {
    trace_.end_collective(call_name(), name_.second, group_.size, failure);
    finish(failure);
  }

  /// It cannot be cancelled once the others count on this rank.
  void cancel() final {}
  void expire(const FailurePtr& cause) final { end(cause); }

  void release() final {
    if (!done()) {
      end(cancellation());
    }
  }

  std::string_view call_name() const noexcept { return own_.all_shrink ? "shrink" : "agree"; }
  std::string describe() const final { return std::string(call_name()); }
  int awaited_peer() const noexcept final { return table().awaited_peer(name_); }
  Dependence dependence() const noexcept final { return {.context = &group_.context, .is_collective = true}; }

  Clock::duration reminder() const noexcept final { return next_check_; }

  /// This rank may have been the one that was stopped, so it first reads the answers that have come.
  void remind(Clock::duration waited) final {
    constexpr int most_polls = 1000;
    for (int polls = 0; polls < most_polls && group_.engine.protocol().poll_all(); ++polls) {
    }
    advance();
    if (!done()) {
      table().give_up_on_silent(name_);
      next_check_ = waited + std::min(period_, forever - waited);
      advance();
    }
  }

  EngineGroup& group_;
  Ballot own_;
  Clock::duration period_;
  Clock::duration next_check_;
  OperationTrace trace_;
  AgreementTable::Name name_{};
  std::optional<Ballot> decision_;
};

class AgreeCall final : public AgreementCall {
 public:
  AgreeCall(EngineGroup& owner, bool flag, bool& result)
      : AgreementCall(owner, {.all_say_yes = flag, .all_shrink = false}), result_(result) {}

 private:
  void conclude_with(const Ballot& decision) override { result_ = decision.all_say_yes; }

  bool& result_;
};

}  // namespace rankmesh::detail
