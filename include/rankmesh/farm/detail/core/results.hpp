// What the root does with the results of one call: journals them, keeps or streams them, and says how it is going.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <rankmesh/farm/detail/boundary.hpp>
#include <rankmesh/farm/detail/core/task_queue.hpp>
#include <rankmesh/farm/detail/journal/calls.hpp>
#include <rankmesh/util/detail/progress_bar.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

class FarmResults {
 public:
  FarmResults(FarmState& farm, const FarmWork& work) : farm_(farm), work_(work), number_(farm.unnamed_calls) {
    farm.unnamed_calls += work.terms.name.empty() ? 1U : 0U;
    farm.has_named_calls = farm.has_named_calls || !work.terms.name.empty();
    if (!work.stream && work.terms.form != FarmForm::of<"iterate">) {
      kept_ = std::make_shared<ByteBuffer>();
    }
  }

  /// Takes what the journal has, and gives the queue of the rest.
  TaskQueue& begin() {
    const FarmOptions& options = farm_.options;
    std::vector<bool> done(work_.task_count);
    if (!options.journal.empty()) {
      resume(done);
    }
    const bool may_retry = work_.terms.form != FarmForm::of<"iterate">;
    queue_.emplace(std::move(done), may_retry ? options.retries : 0, options.max_worker_deaths);
    if (options.progress) {
      bar_.emplace("tasks", queue_->size(), queue_->closed());
    }
    return *queue_;
  }

  TaskQueue& queue() noexcept { return *queue_; }
  /// After an exception, whether it came from the user's callback.
  bool is_in_callback() const noexcept { return in_callback_; }

  void note_start(std::size_t task, const RankGroup& group, int attempt) const {
    if (farm_.options.debug) {
      logging::emit(LogLevel::debug, concat("task ", task, ", attempt ", attempt, ", goes to group ", group.index,
                                            " (ranks ", group.ranks.front(), " to ", group.ranks.back(), ")"));
    }
  }

  void note_attempt(int rank, const FarmEntry& attempt) const {
    if (farm_.options.debug && static_cast<AttemptStatus>(attempt.label) == AttemptStatus::threw) {
      logging::emit(LogLevel::debug, concat("an attempt on rank ", rank, " threw: ", text_of(attempt.bytes)));
    }
  }

  void take(std::size_t task, ConstBytes result) {
    if (farm_.options.debug) {
      logging::emit(LogLevel::debug, concat("task ", task, " is done"));
    }
    if (journal_) {
      journal_->add(task, result);
      if (work_.stream) {
        save();  // the callback may take long, or throw
      }
    }
    pass_on(task, result);
  }

  void save() {
    if (journal_) {
      farm_.journal->file().flush();
    }
  }

  /// Failures are logged as they happen, since the call may go on for hours before it reports them.
  void show_progress() {
    constexpr std::size_t most_logged = 10;
    const std::vector<TaskFailure>& failures = queue_->failures();
    for (; logged_ < failures.size() && (logged_ < most_logged || farm_.options.debug); ++logged_) {
      const bool last = logged_ + 1 == most_logged && !farm_.options.debug;
      log_message(LogLevel::warning,
                  concat(describe_failure(failures[logged_]), last ? "; further failures are not logged" : ""));
    }
    if (bar_) {
      bar_->update(queue_->closed(), failures.size());
    }
  }

  FarmOutcome finish() {
    bar_.reset();
    if (journal_) {
      farm_.journal->file().sync();
    }
    FarmVerdict verdict{
        .terms = work_.terms, .breakdown = {}, .task_count = work_.task_count, .failures = queue_->failures()};
    if (work_.terms.form == FarmForm::of<"iterate">) {
      // Tasks that are left when every worker has left its loop were not wanted.
      std::erase_if(verdict.failures,
                    [&](const TaskFailure& failure) { return failure.rank < 0 && farm_.dead_ranks.empty(); });
    }
    std::ranges::sort(verdict.failures, {}, &TaskFailure::index);
    const bool will_throw = !verdict.failures.empty() && work_.terms.form != FarmForm::of<"try_map">;
    verdict.results_follow = kept_ && !will_throw && !farm_.options.results_on_root;
    return {std::move(verdict), std::move(kept_)};
  }

 private:
  void resume(std::vector<bool>& done) {
    if (!farm_.journal) {
      farm_.journal = std::make_shared<JournalSession>(farm_.options.journal, farm_.options.label);
    }
    if (work_.terms.name.empty()) {
      journal_ = std::make_unique<UnnamedCall>(*farm_.journal, work_, number_, farm_.has_named_calls);
    } else {
      journal_ = std::make_unique<NamedCall>(*farm_.journal, work_);
    }
    journal_->resume([&](std::size_t task, ConstBytes result) {
      done[task] = true;
      pass_on(task, result);
    });
  }

  void pass_on(std::size_t task, ConstBytes result) {
    if (kept_) {
      FarmEntry{task, result}.write(*kept_);
    } else if (work_.stream) {
      in_callback_ = true;
      work_.stream(task, result);
      in_callback_ = false;
    }
  }

  FarmState& farm_;
  const FarmWork& work_;
  std::uint32_t number_;  // among the calls that have no name
  std::unique_ptr<JournalCall> journal_;
  std::optional<TaskQueue> queue_;
  std::shared_ptr<ByteBuffer> kept_;
  std::optional<ProgressBar> bar_;
  std::size_t logged_ = 0;
  bool in_callback_ = false;
};

}  // namespace rankmesh::detail
