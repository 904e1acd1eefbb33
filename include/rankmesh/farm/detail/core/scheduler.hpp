// Decides which group runs which task, and what becomes of it. It does no I/O, and is told the time.
//
// A task normally goes out alone. But a lone worker that gets through tasks in microseconds would spend its time asking
// for more, so it gets batches worth a fraction of a millisecond. If they turn out slower, it hands the rest back.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/farm/detail/core/task_queue.hpp>
#include <rankmesh/farm/detail/layout.hpp>
#include <rankmesh/farm/detail/protocol.hpp>
#include <rankmesh/util/detail/clock.hpp>

namespace rankmesh::detail {

/// A batch is meant to take this long.
inline constexpr auto batch_time = std::chrono::microseconds(250);
/// After this long, a worker hands back the rest of one.
inline constexpr auto longest_batch_time = 4 * batch_time;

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
    virtual bool has_unread_report(int rank) = 0;

   protected:
    ~Output() = default;
  };

  enum class State {
    expected,  ///< has yet to enter the call
    ready,
    busy,
    overdue,  ///< stuck in a task of this call or an earlier one; nobody waits for it
    gone,     ///< has died, or left the call
  };

  Scheduler(const FarmLayout& layout, TaskQueue& queue, const FarmOptions& options, Output& output)
      : layout_(layout),
        queue_(queue),
        output_(output),
        timeout_(options.task_timeout ? to_time_limit(*options.task_timeout) : forever),
        // In a batch, the root cannot tell which task is stuck, or to blame for a first death.
        may_batch_(!options.task_timeout && options.max_worker_deaths > 1),
        states_(static_cast<std::size_t>(layout.ranks()), State::expected),
        teams_(layout.groups().size()),
        awaited_(layout.ranks()) {
    if (!layout.is_serial()) {
      set_state(0, State::gone);
    }
  }

  State state(int rank) const noexcept { return states_[static_cast<std::size_t>(rank)]; }
  bool finished() const noexcept { return queue_.closed() == queue_.size() && awaited_ == 0; }
  /// No time limit passes before this.
  Clock::time_point next_deadline() const noexcept { return next_deadline_; }

  void on_still_stuck(int rank) { set_state(rank, State::overdue); }

  void on_ready(int rank) {
    set_state(rank, State::ready);
    if (const int index = layout_.group_of(rank); index != FarmLayout::no_group && all_are(index, State::ready)) {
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
      set_state(rank, State::ready);
      group(index).ranks.size() == 1 ? settle_batch(index, attempts, took) : hear_member(index, rank, attempts);
    }
    leaving ? set_state(rank, State::gone) : on_ready(rank);
  }

  void on_death(int rank) {
    set_state(rank, State::gone);
    const int index = layout_.group_of(rank);
    if (index == FarmLayout::no_group || team(index).batch.empty()) {
      return;
    }
    const int culprit = output_.world_rank(rank);
    output_.interrupt(group(index), culprit, concat("rank ", culprit, " died in task ", team(index).batch.front()));
    for (const std::size_t task : std::exchange(team(index).batch, {})) {
      queue_.lost_worker(task, culprit);
    }
  }

  /// Applies the time limits, and gives tasks to the groups that have none.
  void advance(Clock::time_point now) {
    if (now >= next_deadline_) {
      expire(now);
    }
    for (; queue_.waiting() > 0 && !idle_.empty(); idle_.pop_front()) {
      if (all_are(idle_.front(), State::ready)) {
        start(idle_.front(), now);
      }
    }
    if (queue_.waiting() == 0 || has_team_without(State::overdue)) {
      last_hope_.reset();
      return;
    }
    // A group that was only slow, or that waited for a rank that was, gets one more chance to come back.
    if (!last_hope_) {
      last_hope_ = deadline_after(std::max<Clock::duration>(timeout_, std::chrono::seconds(1)), now);
    }
    next_deadline_ = std::min(next_deadline_, *last_hope_);
    if (now >= *last_hope_ || !has_team_without(State::gone)) {
      queue_.give_up_waiting();
    }
  }

 private:
  struct Team {
    std::vector<std::size_t> batch;  // empty once the fate of its tasks is known
    std::size_t batch_limit = 1;
    bool start_over = false;  // the time of its current batch says nothing about the next
    Clock::time_point deadline = Clock::time_point::max();
    // What the members of a larger group have said so far.
    std::optional<std::pair<int, std::string>> echo;
    ByteBuffer result;
    bool declined = false;
    bool left = false;
  };

  Team& team(int index) noexcept { return teams_[static_cast<std::size_t>(index)]; }
  const RankGroup& group(int index) const noexcept { return layout_.groups()[static_cast<std::size_t>(index)]; }
  static AttemptStatus status_of(const FarmEntry& attempt) noexcept {
    return static_cast<AttemptStatus>(attempt.label);
  }

  void set_state(int rank, State next) noexcept {
    const auto is_awaited = [](State state) { return state == State::expected || state == State::busy ? 1 : 0; };
    awaited_ += is_awaited(next) - is_awaited(std::exchange(states_[static_cast<std::size_t>(rank)], next));
  }

  bool all_are(int index, State wanted) const noexcept {
    return std::ranges::all_of(group(index).ranks, [&](int rank) { return state(rank) == wanted; });
  }

  /// Whether some group has no member that is gone or in this state.
  bool has_team_without(State unwanted) const noexcept {
    return std::ranges::any_of(layout_.groups(), [&](const RankGroup& candidate) {
      return std::ranges::none_of(candidate.ranks,
                                  [&](int rank) { return state(rank) == unwanted || state(rank) == State::gone; });
    });
  }

  void start(int index, Clock::time_point now) {
    Team& started = team(index);
    // Batches shrink towards the end, so that no group is left with much when the others have nothing.
    const std::size_t share = queue_.waiting() / (4 * teams_.size()) + 1;
    const int attempt = queue_.take(started.batch, std::min(started.batch_limit, share));
    const std::size_t sent = output_.start(group(index), started.batch, attempt);
    queue_.give_back(std::span(started.batch).subspan(sent));
    started.batch.resize(sent);
    started.start_over = false;
    started.echo.reset();
    started.declined = false;
    started.left = false;
    started.deadline = deadline_after(timeout_, now);
    next_deadline_ = std::min(next_deadline_, started.deadline);
    for (const int rank : group(index).ranks) {
      set_state(rank, State::busy);
    }
  }

  void settle_batch(int index, std::span<const FarmEntry> attempts, Clock::duration took) {
    constexpr std::size_t largest_batch = 4096;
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
    const bool handed_back = lone.batch.size() > attempts.size();
    lone.batch.clear();
    if (handed_back && took > longest_batch_time) {
      shrink_all_batches();
    } else if (may_batch_ && !lone.start_over) {
      const auto fitting = batch_time * std::ssize(attempts) / std::max(took, Clock::duration(1));
      lone.batch_limit =
          std::clamp<std::size_t>(static_cast<std::size_t>(fitting), 1, std::min(4 * lone.batch_limit, largest_batch));
    }
  }

  /// The neighbours of a slow task are likely slow too, and must not go to one group together.
  void shrink_all_batches() noexcept {
    for (Team& each : teams_) {
      each.batch_limit = 1;
      each.start_over = true;
    }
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
    if (std::ranges::none_of(group(index).ranks, [&](int member) { return state(member) == State::busy; })) {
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
    for (const RankGroup& candidate : layout_.groups()) {
      Team& late = team(candidate.index);
      // If the root was busy, an answer may have come in time and be waiting.
      if (now < late.deadline ||
          std::ranges::any_of(
              candidate.ranks,
              [&](int rank) { return state(rank) == State::busy && output_.has_unread_report(rank); })) {
        next_deadline_ = std::min(next_deadline_, late.deadline);
        continue;
      }
      std::vector<int> stuck;
      for (const int rank : candidate.ranks) {
        if (state(rank) == State::busy) {
          set_state(rank, State::overdue);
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
  }

  const FarmLayout& layout_;
  TaskQueue& queue_;
  Output& output_;
  Clock::duration timeout_;
  bool may_batch_;
  std::vector<State> states_;
  std::vector<Team> teams_;
  int awaited_;
  std::deque<int> idle_;
  Clock::time_point next_deadline_ = Clock::time_point::max();
  std::optional<Clock::time_point> last_hope_;
};

}  // namespace rankmesh::detail
