// Decides which group runs which task, and what becomes of it. It does no I/O, and is told the time.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/farm/detail/core/batch_sizes.hpp>
#include <rankmesh/farm/detail/core/roster.hpp>
#include <rankmesh/farm/detail/core/task_queue.hpp>
#include <rankmesh/farm/detail/layout.hpp>
#include <rankmesh/farm/detail/protocol.hpp>
#include <rankmesh/util/detail/clock.hpp>

namespace rankmesh::detail {

/// Ranks are those of the farm's communicator.
class Scheduler {
 public:
  class Output {
   public:
    /// Sends the group as many of the first tasks as suit one message, at least one, and gives their number.
    virtual std::size_t start(const RankGroup& group, std::span<const std::size_t> tasks, int attempt) = 0;
    /// Fails the operations of the group's attempt.
    virtual void interrupt(const RankGroup& group, int culprit, const std::string& reason) = 0;
    virtual void deliver(std::size_t task, ConstBytes result) = 0;
    virtual int world_rank(int rank) const = 0;
    /// Whether a report from the rank waits to be read, or is on its way.
    virtual bool expects_report(int rank) = 0;
    /// The rank's `TaskMark`, if it can be read.
    virtual std::optional<std::uint64_t> task_mark(int rank) = 0;

   protected:
    ~Output() = default;
  };

  /// The farm has had `earlier_tasks` in its earlier calls.
  Scheduler(const FarmLayout& layout, TaskQueue& queue, const FarmOptions& options, Output& output,
            std::size_t earlier_tasks = 0)
      : layout_(layout),
        queue_(queue),
        output_(output),
        timeout_(options.task_timeout ? to_time_limit(*options.task_timeout) : forever),
        longest_silence_(longest_silence(options)),
        earlier_tasks_(earlier_tasks),
        roster_(layout),
        batch_sizes_(layout.groups().size(), options),
        teams_(layout.groups().size()) {}

  const Roster& roster() const noexcept { return roster_; }
  RankState state(int rank) const noexcept { return roster_.state(rank); }
  bool finished() const noexcept { return queue_.closed() == queue_.size() && !roster_.awaits_anyone(); }
  /// No time limit passes before this.
  Clock::time_point next_deadline() const noexcept { return next_deadline_; }

  /// For a rank that an earlier call has left overdue or absent.
  void on_left_behind(int rank, RankState state) { roster_.set(rank, state); }

  void on_ready(int rank) {
    roster_.set(rank, RankState::ready);
    if (const int index = layout_.group_of(rank);
        index != FarmLayout::no_group && roster_.all_are(group(index), RankState::ready)) {
      idle_.push_back(index);
    }
  }

  /// Takes a rank's answer to START: an entry for each task that it began, labelled with its status.
  void on_done(int rank, std::span<const FarmEntry> attempts, Clock::duration took, bool leaving) {
    const int index = layout_.group_of(rank);
    if (index != FarmLayout::no_group && !team(index).batch.empty()) {
      if (attempts.size() > team(index).batch.size()) {
        throw Error(Errc::protocol, concat("rank ", output_.world_rank(rank), " ran tasks that it was not given"));
      }
      roster_.set(rank, RankState::ready);
      group(index).ranks.size() == 1 ? settle_batch(index, attempts, took) : hear_member(index, rank, attempts);
    }
    leaving ? roster_.set(rank, RankState::gone) : on_ready(rank);
  }

  void on_death(int rank) {
    roster_.set(rank, RankState::gone);
    const int index = layout_.group_of(rank);
    if (index == FarmLayout::no_group || team(index).batch.empty()) {
      return;
    }
    const int culprit = output_.world_rank(rank);
    output_.interrupt(group(index), culprit, concat("rank ", culprit, " died in task ", team(index).batch.front()));
    for (const std::size_t task : take_suspects(std::exchange(team(index).batch, {}), rank)) {
      queue_.lost_worker(task, culprit);
    }
  }

  /// Applies the time limits, and gives tasks to the groups that have none.
  void advance(Clock::time_point now) {
    if (now >= next_deadline_) {
      expire(now);
    }
    for (; queue_.waiting() > 0 && !idle_.empty(); idle_.pop_front()) {
      if (roster_.all_are(group(idle_.front()), RankState::ready)) {
        start(idle_.front(), now);
      }
    }
    if (queue_.waiting() == 0 || roster_.has_sound_group()) {
      last_hope_.reset();
      return;
    }
    // A group that was only slow, or that waited for a rank that was, gets one more chance to come back.
    if (!last_hope_) {
      last_hope_ = deadline_after(longest_silence_, now);
    }
    next_deadline_ = std::min(next_deadline_, *last_hope_);
    if (now >= *last_hope_ || roster_.groups_left() == 0) {
      queue_.give_up_waiting();
    }
  }

 private:
  struct Team {
    std::vector<std::size_t> batch;  // empty once the fate of its tasks is known
    Clock::time_point deadline = Clock::time_point::max();
    // What the members of a larger group have said so far.
    std::optional<std::pair<int, std::string>> echo;
    ByteBuffer result;
    bool declined = false;
    bool left = false;
  };

  Team& team(int index) noexcept { return teams_[static_cast<std::size_t>(index)]; }
  const RankGroup& group(int index) const noexcept { return layout_.group(index); }
  static AttemptStatus status_of(const FarmEntry& attempt) noexcept {
    return static_cast<AttemptStatus>(attempt.label);
  }

  /// Those of a dead worker's tasks that may have killed it. The others wait again.
  std::vector<std::size_t> take_suspects(std::vector<std::size_t> batch, int rank) {
    const std::optional<std::uint64_t> mark = batch.size() > 1 ? output_.task_mark(rank) : std::nullopt;
    if (!mark) {
      return batch;
    }
    const std::size_t last_begun = *mark - 1;
    const std::size_t suspect = std::ranges::count(batch, last_begun) > 0 ? last_begun : batch.front();
    std::erase(batch, suspect);
    queue_.give_back(batch);
    return {suspect};
  }

  /// If a worker dies where the root cannot read its mark, each task of its batch is a suspect. With two groups left,
  /// the culprit would then take the last one before some of the others have run. So those are kept few.
  std::size_t batch_limit(int index) {
    constexpr std::size_t tasks_for_each_at_risk = 1000;
    const std::size_t limit = batch_sizes_.begin_batch(index, queue_.waiting());
    if (limit == 1 || roster_.groups_left() != 2 || output_.task_mark(group(index).ranks.front())) {
      return limit;
    }
    return std::min(limit, 1 + (earlier_tasks_ + queue_.closed()) / tasks_for_each_at_risk);
  }

  void start(int index, Clock::time_point now) {
    Team& started = team(index);
    const int attempt = queue_.take(started.batch, batch_limit(index));
    const std::size_t sent = output_.start(group(index), started.batch, attempt);
    queue_.give_back(std::span(started.batch).subspan(sent));
    started.batch.resize(sent);
    started.echo.reset();
    started.declined = false;
    started.left = false;
    started.deadline = deadline_after(timeout_, now);
    next_deadline_ = std::min(next_deadline_, started.deadline);
    for (const int rank : group(index).ranks) {
      roster_.set(rank, RankState::busy);
    }
  }

  void settle_batch(int index, std::span<const FarmEntry> attempts, Clock::duration took) {
    Team& lone = team(index);
    for (std::size_t place = 0; place < attempts.size(); ++place) {
      const FarmEntry& attempt = attempts[place];
      if (status_of(attempt) == AttemptStatus::succeeded) {
        output_.deliver(lone.batch[place], attempt.bytes);
        queue_.close();
      } else if (status_of(attempt) == AttemptStatus::left) {
        queue_.close();
      } else {
        queue_.threw(lone.batch[place], output_.world_rank(group(index).ranks.front()),
                     std::string(text_of(attempt.bytes)));
      }
    }
    queue_.give_back(std::span(lone.batch).subspan(attempts.size()));
    batch_sizes_.end_batch(index, attempts.size(), took, lone.batch.size() > attempts.size());
    lone.batch.clear();
  }

  /// A first cause settles the attempt at once. Anything else has to wait for what the other members say.
  void hear_member(int index, int rank, std::span<const FarmEntry> attempts) {
    Team& heard = team(index);
    const int culprit = output_.world_rank(rank);
    if (attempts.empty()) {
      heard.declined = true;
      output_.interrupt(group(index), culprit, concat("rank ", culprit, " has left the farm"));
    } else if (status_of(attempts.front()) == AttemptStatus::threw) {
      queue_.threw(std::exchange(heard.batch, {}).front(), culprit, std::string(text_of(attempts.front().bytes)));
      return;
    } else if (status_of(attempts.front()) == AttemptStatus::echo) {
      heard.echo = heard.echo.value_or(std::pair(culprit, std::string(text_of(attempts.front().bytes))));
    } else if (status_of(attempts.front()) == AttemptStatus::left) {
      heard.left = true;
    } else if (rank == group(index).ranks.front()) {
      heard.result.reset();
      heard.result.append(attempts.front().bytes);
    }
    if (!roster_.any_is(group(index), RankState::busy)) {
      settle_group(heard);
    }
  }

  void settle_group(Team& heard) {
    if (heard.declined) {
      queue_.give_back(heard.batch);
    } else if (heard.echo) {
      queue_.threw(heard.batch.front(), heard.echo->first, std::move(heard.echo->second));
    } else {
      if (!heard.left) {
        output_.deliver(heard.batch.front(), heard.result.bytes());
      }
      queue_.close();
    }
    heard.batch.clear();
  }

  void expire(Clock::time_point now) {
    next_deadline_ = Clock::time_point::max();
    expire_entries(now);
    for (const RankGroup& candidate : layout_.groups()) {
      expire_attempt(candidate, now);
    }
  }

  void expire_entries(Clock::time_point now) {
    if (!entry_deadline_) {
      entry_deadline_ = deadline_after(longest_silence_, now);
    }
    if (now < *entry_deadline_) {
      next_deadline_ = *entry_deadline_;
      return;
    }
    entry_deadline_ = Clock::time_point::max();
    for (int rank = 1; rank < layout_.ranks(); ++rank) {
      if (state(rank) == RankState::expected && !output_.expects_report(rank)) {
        roster_.set(rank, RankState::absent);
      }
    }
  }

  void expire_attempt(const RankGroup& candidate, Clock::time_point now) {
    constexpr auto time_to_next_look = std::chrono::milliseconds(100);
    Team& late = team(candidate.index);
    const auto is_answering = [&](int rank) { return state(rank) == RankState::busy && output_.expects_report(rank); };
    // An answer may have begun in time, and be long, or wait for a root that was busy.
    if (now >= late.deadline && std::ranges::any_of(candidate.ranks, is_answering)) {
      late.deadline = now + time_to_next_look;
    }
    if (now < late.deadline) {
      next_deadline_ = std::min(next_deadline_, late.deadline);
      return;
    }
    std::vector<int> stuck;
    for (const int rank : candidate.ranks) {
      if (state(rank) == RankState::busy) {
        roster_.set(rank, RankState::overdue);
        stuck.push_back(output_.world_rank(rank));
      }
    }
    if (!stuck.empty() && !late.batch.empty()) {
      const std::size_t task = std::exchange(late.batch, {}).front();
      output_.interrupt(candidate, stuck.front(), concat("task ", task, " timed out after ", timeout_));
      queue_.give_up(
          {task, stuck.front(), Errc::timeout,
           concat("timed out after ", timeout_, "; still in it: rank", stuck.size() == 1 ? " " : "s ", stuck)});
    }
  }

  const FarmLayout& layout_;
  TaskQueue& queue_;
  Output& output_;
  Clock::duration timeout_;
  Clock::duration longest_silence_;
  std::size_t earlier_tasks_;
  Roster roster_;
  BatchSizes batch_sizes_;
  std::vector<Team> teams_;
  std::deque<int> idle_;
  Clock::time_point next_deadline_ = Clock::time_point::min();
  std::optional<Clock::time_point> entry_deadline_;
  std::optional<Clock::time_point> last_hope_;
};

}  // namespace rankmesh::detail
