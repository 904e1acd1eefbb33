// The root's part in one call of a farm: it connects the scheduler to the other ranks, the journal and the user.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/farm/detail/boundary.hpp>
#include <rankmesh/farm/detail/core/disagreement.hpp>
#include <rankmesh/farm/detail/core/results.hpp>
#include <rankmesh/farm/detail/core/scheduler.hpp>
#include <rankmesh/farm/detail/core/task_mark.hpp>
#include <rankmesh/farm/detail/core/verdict.hpp>
#include <rankmesh/mesh/detail/group/side_inbox.hpp>
#include <rankmesh/util/detail/exceptions.hpp>

namespace rankmesh::detail {

class FarmRoot final : private Scheduler::Output {
 public:
  FarmRoot(FarmState& farm, const SideChannel& channel, const FarmWork& work)
      : farm_(farm),
        channel_(channel),
        work_(work),
        results_(farm, work),
        places_(static_cast<std::size_t>(farm.layout.ranks())) {}

  FarmRoot(const FarmRoot&) = delete;

  /// Serves the other ranks until the call is over, or, giving false, until this rank has a task of its own.
  asio::awaitable<bool> serve(FarmOutcome& outcome) {
    std::exception_ptr error;
    try {
      if (!scheduler_) {
        begin();
      }
      while (step()) {
        const std::optional<int> sender = co_await reports_.next(patience(), ended_links_);
        if (sender) {
          take_report(*sender);
        }
      }
      if (std::exchange(has_own_task_, false)) {
        co_return false;
      }
      outcome = results_.finish();
    } catch (...) {
      error = std::current_exception();
    }
    if (error) {
      break_down(error);
    }
    dismissed_ = true;
    co_await deliver_outcome(channel_, farm_, scheduler_->roster(), outcome);
    co_return true;
  }

  /// Ends the call on the other ranks, unless it has ended already. Without a breakdown, it had no tasks.
  void dismiss(const std::optional<Breakdown>& breakdown) {
    if (std::exchange(dismissed_, true)) {
      return;
    }
    const FarmVerdict verdict{.terms = work_.terms, .breakdown = breakdown, .failures = {}};
    post_verdict(channel_, farm_, verdict);
    for (const RankGroup& group : farm_.layout.groups()) {
      if (breakdown && scheduler_ && scheduler_->roster().any_is(group, RankState::busy)) {
        interrupt(group, breakdown->peer, breakdown->text);
      }
    }
  }

 private:
  void begin() {
    scheduler_.emplace(farm_.layout, results_.begin(), farm_.options, static_cast<Scheduler::Output&>(*this),
                       std::exchange(farm_.tasks, farm_.tasks + work_.task_count));
    for (const int rank : farm_.history.absent_ranks) {
      scheduler_->on_left_behind(rank, RankState::absent);
    }
    for (const int rank : farm_.history.stuck_ranks) {
      scheduler_->on_left_behind(rank, RankState::overdue);
    }
  }

  /// Does what needs no message; true if there is more to wait for.
  bool step() {
    if (channel_.ended_links() != ended_links_) {
      notice_ended_links();
    }
    now_ = Clock::now();
    scheduler_->advance(now_);
    results_.show_progress();
    return !has_own_task_ && !(scheduler_->finished() && now_ >= linger_until_);
  }

  Clock::duration patience() const noexcept {
    constexpr auto between_redraws = std::chrono::milliseconds(500);
    const Clock::time_point until = scheduler_->finished() ? linger_until_ : scheduler_->next_deadline();
    return std::min<Clock::duration>(until - now_, between_redraws);
  }

  /// What a rank said before it ended comes first.
  void notice_ended_links() {
    bool all_noticed = true;
    for (int rank = 1; rank < farm_.layout.ranks(); ++rank) {
      const Ending ending = channel_.ending_of(rank);
      if (ending == Ending::none || (scheduler_->state(rank) == RankState::gone && ending != Ending::failed)) {
        continue;
      }
      if (reports_.expects_message_from(rank)) {
        all_noticed = false;
      } else if (ending != Ending::vanished) {
        throw Error(Errc::peer_lost, channel_.why_ended(rank), world_rank(rank));
      } else {
        farm_.note_death(rank, channel_.why_ended(rank));
        scheduler_->on_death(rank);
      }
    }
    ended_links_ = all_noticed ? channel_.ended_links() : ended_links_;
  }

  void take_report(int rank) {
    ByteReader in(reports_.message().bytes());
    const auto tag = decode<FarmTag>(in);
    const auto head = decode<ReportHead>(in);
    places_[static_cast<std::size_t>(rank)].next = head.next_place;
    if (tag == FarmTag::of<"READY">) {
      check_terms(rank, decode<FarmTerms>(in));
      scheduler_->on_ready(rank);
      return;
    }
    attempts_.clear();
    while (in.left() > 0) {
      attempts_.push_back(FarmEntry::read(in));
      results_.note_attempt(rank, attempts_.back());
    }
    const std::size_t failures_before = results_.queue().failures().size();
    scheduler_->on_done(rank, attempts_, std::chrono::nanoseconds(head.nanoseconds), head.leaving != 0);
    results_.save();
    if (head.leaving != 0 && results_.queue().failures().size() > failures_before) {
      // An exception has left that rank's loop. If it goes on to end the rank, the link will bring its text.
      linger_until_ = Clock::now() + std::chrono::milliseconds(500);
    }
  }

  void check_terms(int rank, const FarmTerms& theirs) const {
    if (theirs != work_.terms) {
      throw Error(
          Errc::mismatch,
          describe_disagreement(concat("rank ", world_rank(rank)), theirs, concat("rank ", world_rank(0)), work_.terms),
          world_rank(rank));
    }
  }

  std::size_t start(const RankGroup& group, std::span<const std::size_t> tasks, int attempt) override {
    constexpr std::size_t enough_bytes = 64 * kibibyte;
    OrderHead head{attempt, {}};
    for (const int rank : group.ranks) {
      Places& places = places_[static_cast<std::size_t>(rank)];
      places.current = places.next;
      if (group.ranks.size() > 1) {
        head.places.push_back(places.current);
      }
    }
    message_.reset();
    encode(message_, FarmTag::of<"START">);
    encode(message_, head);
    std::size_t count = 0;
    do {
      FarmEntry::write(message_, tasks[count], [&] { work_.encode_task(tasks[count], message_); });
      results_.note_start(tasks[count], group, attempt);
    } while (++count < tasks.size() && message_.size() < enough_bytes);
    for (const int rank : group.ranks) {
      channel_.post(rank, message_.bytes());
    }
    has_own_task_ = farm_.layout.is_serial();
    return count;
  }

  void interrupt(const RankGroup& group, int culprit, const std::string& reason) override {
    std::vector<Member> members;
    for (const int rank : group.ranks) {
      members.push_back({world_rank(rank), places_[static_cast<std::size_t>(rank)].current.context});
    }
    channel_.revoke(members, culprit < 0 ? world_rank(0) : culprit, reason);
  }

  void deliver(std::size_t task, ConstBytes result) override { results_.take(task, result); }
  int world_rank(int rank) const override { return channel_.world_rank(rank); }

  bool expects_report(int rank) override {
    if (rank != 0) {
      channel_.catch_up_with(rank);
    }
    return reports_.expects_message_from(rank, longest_silence(farm_.options));
  }

  std::optional<std::uint64_t> task_mark(int rank) override {
    return TaskMark::read(*farm_.group, rank, places_[static_cast<std::size_t>(rank)].next.area);
  }

  /// The farm's own errors are thrown alike on every rank. What the user's code threw comes through here as it is.
  [[noreturn]] void break_down(const std::exception_ptr& error) {
    const Breakdown breakdown = breakdown_from(error);
    dismiss(breakdown);
    if (breakdown.code == Errc::cancelled) {
      std::rethrow_exception(error);
    }
    farm_.raise(channel_.name(), channel_.site(), breakdown);
  }

  Breakdown breakdown_from(const std::exception_ptr& error) const {
    try {
      std::rethrow_exception(error);
    } catch (const Error& ours) {
      if (!results_.is_in_callback() && !channel_.is_closed() &&
          ours.code().category() == make_error_code(Errc::system).category()) {
        return {static_cast<Errc>(ours.code().value()), ours.peer(), ours.what()};
      }
    } catch (...) {  // NOLINT(bugprone-empty-catch): described below
    }
    return {Errc::cancelled, world_rank(0), concat("rank ", world_rank(0), " threw: ", describe_exception(error))};
  }

  struct Places {
    GroupPlace current;
    GroupPlace next;
  };

  FarmState& farm_;
  const SideChannel& channel_;
  const FarmWork& work_;
  FarmResults results_;
  std::optional<Scheduler> scheduler_;
  std::vector<Places> places_;
  SideInbox reports_{channel_, any_source};
  std::vector<FarmEntry> attempts_;
  ByteBuffer message_;
  Clock::time_point now_;
  Clock::time_point linger_until_;
  int ended_links_ = 0;
  bool has_own_task_ = false;
  bool dismissed_ = false;
};

}  // namespace rankmesh::detail
