// One call of a farm on one rank, whatever its role and whatever the types of its tasks and results.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <rankmesh/farm/detail/core/disagreement.hpp>
#include <rankmesh/farm/detail/core/root.hpp>
#include <rankmesh/farm/detail/core/worker.hpp>
#include <rankmesh/mesh/detail/group/side_inbox.hpp>

namespace rankmesh::detail {

class CoreFarmCall final : public FarmCall {
 public:
  CoreFarmCall(std::shared_ptr<FarmState> farm, FarmWork work)
      : farm_(entered(std::move(farm), work)),
        work_(std::move(work)),
        channel_(farm_->group, work_.terms.form.name(), ++farm_->history.calls, work_.site.place) {
    if (farm_->group->rank == 0) {
      root_.emplace(*farm_, channel_, work_);
    }
    if (farm_->group->rank != 0 || farm_->layout.is_serial()) {
      worker_.emplace(*farm_, channel_, work_.terms);
    }
    farm_->history.in_call = true;
  }

  CoreFarmCall(const CoreFarmCall&) = delete;

  ~CoreFarmCall() override {
    farm_->history.in_call = false;
    try {
      if (!over_ && !channel_.is_closed()) {
        leave(std::uncaught_exceptions() > exceptions_before_);
      }
    } catch (const std::exception& error) {
      fail_rank_soon(*farm_->group, concat("it could not leave its farm: ", error.what()));
    }
  }

  Attempt* begin_attempt() override { return worker_ && worker_->begin_attempt() ? &*worker_ : nullptr; }

  asio::awaitable<bool> fetch() override {
    if (worker_) {
      worker_->report(false);
    }
    if (root_) {
      const bool served_all = co_await root_->serve(outcome_);
      over_ = served_all;
    }
    if (!over_) {
      co_await receive_order();
      ByteReader in(orders_.message().bytes());
      if (decode<FarmTag>(in) == FarmTag::of<"START">) {
        worker_->take_order(in);
        co_return true;
      }
      over_ = true;
      take_verdict(in);
      if (outcome_.verdict.results_follow) {
        co_await receive_order();
        outcome_.results = std::make_shared<ByteBuffer>(std::move(orders_.message()));
      }
    }
    co_return false;
  }

  FarmOutcome take_outcome() override {
    const std::vector<TaskFailure>& failures = outcome_.verdict.failures;
    if (!failures.empty() && work_.terms.form != FarmForm::of<"try_map">) {
      // A task that never ran only echoes the loss of the workers.
      const auto ran = std::ranges::find_if(failures, [](const TaskFailure& failure) { return failure.rank >= 0; });
      const TaskFailure& first = ran != failures.end() ? *ran : failures.front();
      const std::string others = failures.size() == 1 ? "" : concat(" (", failures.size(), " tasks failed in all)");
      farm_->throw_everywhere(TaskError(first, with_site(concat("rank ", farm_->group->own_world_rank, ": ",
                                                                channel_.name(), ": ", describe_failure(first), others),
                                                         channel_.site())));
    }
    return std::move(outcome_);
  }

 private:
  static std::shared_ptr<FarmState> entered(std::shared_ptr<FarmState> farm, const FarmWork& work) {
    if (farm->history.in_call) {
      farm->group->reject_at(work.site.place, work.terms.form.name(),
                             "a farm on this communicator is still in another call, or in a loop");
    }
    return farm;
  }

  asio::awaitable<void> receive_order() {
    std::optional<int> sender;
    while (!sender) {
      sender = co_await orders_.next(worker_->show_life());
    }
  }

  void take_verdict(ByteReader& in) {
    outcome_.verdict = decode<FarmVerdict>(in);
    const FarmVerdict& verdict = outcome_.verdict;
    if (verdict.breakdown) {
      farm_->raise(channel_.name(), channel_.site(), *verdict.breakdown);
    }
    if (verdict.terms != work_.terms) {  // the root did not wait to hear from this rank
      farm_->group->reject_at(channel_.site(), channel_.name(),
                              describe_disagreement("the root", verdict.terms, "this rank", work_.terms),
                              Errc::mismatch);
    }
  }

  void leave(bool unwinding) {
    const bool quietly = !unwinding && work_.terms.form == FarmForm::of<"iterate">;
    if (worker_ && worker_->in_attempt()) {
      quietly ? worker_->leave_attempt() : worker_->fail_with("an exception left its loop");
    }
    if (root_) {
      const int rank = channel_.world_rank(0);
      const Breakdown gone{Errc::cancelled, rank, concat("rank ", rank, " has left the call")};
      root_->dismiss(quietly ? std::nullopt : std::optional(gone));
      return;
    }
    if (!worker_->has_reported()) {
      worker_->report(false);
    }
    worker_->report(true);
  }

  std::shared_ptr<FarmState> farm_;
  FarmWork work_;
  SideChannel channel_;
  std::optional<FarmRoot> root_;
  std::optional<FarmWorker> worker_;
  SideInbox orders_{channel_, 0};
  FarmOutcome outcome_;
  bool over_ = false;
  int exceptions_before_ = std::uncaught_exceptions();
};

}  // namespace rankmesh::detail
