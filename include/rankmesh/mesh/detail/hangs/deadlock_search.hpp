// Looks for a deadlock that this rank is the first of, once in each period of a long wait.
//
// It explores first: it asks the ranks that it waits for, then those that they wait for, and so on. A rank that
// precedes this one is not asked, so in a healthy job most waits cost no frame at all. If this rank seems stuck, it
// canvasses the whole job for details, which also finds the ranks that wait for the cycle from outside.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/hangs/deadlock_proof.hpp>
#include <rankmesh/mesh/detail/hangs/wait_text.hpp>

namespace rankmesh::detail {

class DeadlockSearch {
 public:
  DeadlockSearch(InquirySender& sender, OwnWaits& own, DeadlockProof& proof, const Clock::duration& period) noexcept
      : sender_(sender), own_(own), proof_(proof), period_(period) {}

  void take_details(int peer, ConstBytes body) { canvassed_.take(peer, body); }

  /// A rank that waits for just one more leaves nothing to work out, which keeps a long chain cheap.
  void take_exploration(int peer, ConstBytes body) {
    const WaitReport& report = explored_.take(peer, body);
    const std::vector<Wait>& waits = report.state.waits;
    const bool has_one_peer = report.has_lasted && waits.size() == 1 && waits[0].size() == 1 && waits[0][0].size() == 1;
    const int next = has_one_peer ? waits[0][0][0] : sender_.rank();
    if (stage_ == Stage::exploring && precedes(sender_.rank(), next) && explored_.report_of(next, began_) == nullptr) {
      explored_.ask(next, began_);
    } else {
      has_news_ = true;
    }
  }

  /// A new wait has begun.
  void restart(Clock::time_point now) noexcept {
    enter(Stage::resting, now);
    canvasses_ = 0;
  }

  /// Gives the time at which to call it again, unless a frame comes first.
  [[gnu::cold]] Clock::time_point advance(Clock::time_point now) {
    if (stage_ != Stage::canvassing && now >= next_search()) {
      enter(Stage::exploring, now);
      explore(now);
    } else if (stage_ == Stage::exploring && has_news_) {
      explore(now);
    }
    return stage_ == Stage::canvassing ? canvass(now) : next_search();
  }

  Clock::time_point next_search() const noexcept {
    const Clock::time_point news = stage_ == Stage::exploring ? explored_.latest() : proof_.latest();
    return deadline_after(period_, std::max(began_, news));
  }

  bool is_resting() const noexcept { return stage_ == Stage::resting; }

 private:
  enum class Stage { resting, exploring, canvassing };

  void enter(Stage stage, Clock::time_point now) noexcept {
    stage_ = stage;
    began_ = now;
  }

  void explore(Clock::time_point now) {
    has_news_ = false;
    const int self = sender_.rank();
    const WaitReport own{own_.state()};
    WaitReports reports = explored_.all_since(began_);
    reports[self] = &own;
    WaitGraph graph(reports);
    for (const int rank : graph.unknown()) {
      if (precedes(rank, self)) {
        graph.set_free(rank);
      }
    }
    for (const auto& [rank, report] : reports) {
      if (!report->has_lasted) {
        graph.set_free(rank);
      }
    }
    if (!graph.is_stuck(self)) {
      stage_ = Stage::resting;
      return;
    }
    const Ranks unknown = graph.unknown();
    graph.free_unknown();
    if (graph.is_stuck(self)) {
      begin_canvass(now);
      return;
    }
    for (const int rank : unknown) {
      explored_.ask(rank, began_);
    }
  }

  void begin_canvass(Clock::time_point now) {
    enter(Stage::canvassing, now);
    ++canvasses_;
    for (int rank = 0; rank < sender_.size(); ++rank) {
      canvassed_.ask(rank, now);
    }
  }

  /// Those that have not answered after a part of the period are taken to be computing.
  Clock::time_point canvass(Clock::time_point now) {
    WaitReports reports = canvassed_.all_since(began_);
    const int others = sender_.size() - 1 - sender_.links().ended_count();
    if (const Clock::time_point end = std::max(began_, canvassed_.latest()) + period_ / 4;
        now < end && std::cmp_less(reports.size(), others)) {
      return end;
    }
    const std::optional<WaitReport> own = own_.detailed_report();
    if (!own) {
      return now;
    }
    reports[sender_.rank()] = &*own;
    const bool is_postponed = !judge(reports);
    enter(Stage::resting, is_postponed ? now - period_ / 2 : now);
    return next_search();
  }

  bool is_first_of(const Ranks& ranks) const {
    return !ranks.empty() && *std::ranges::min_element(ranks, precedes) == sender_.rank();
  }

  /// Ranks may be about to join the deadlock, or to make it certain. So unless it is plain, this gives false once.
  bool judge(WaitReports& reports) {
    const auto is_new = [&](int rank) { return !reports.at(rank)->has_lasted; };
    const Ranks plain = find_deadlocked(reports, true);
    if ((plain.empty() || std::ranges::any_of(plain, is_new)) && canvasses_ == 1) {
      return false;
    }
    std::erase_if(reports, [](const auto& entry) { return !entry.second->has_lasted; });
    // The first rank may have lost its link to another, and so never see the cycle.
    const Ranks certain = find_deadlocked(reports, true);
    if (is_first_of(certain) || (canvasses_ > 2 && std::ranges::binary_search(certain, sender_.rank()))) {
      proof_.propose({certain, describe_deadlock(reports, certain), true}, reports);
    } else if (const Ranks likely = find_deadlocked(reports, false); certain.empty() && is_first_of(likely)) {
      const std::string text = concat("possible ", describe_deadlock(reports, likely), "\n  The job goes on, since ",
                                      describe_doubt(reports, likely), ".");
      proof_.propose({likely, text, false}, reports);
    }
    return true;
  }

  InquirySender& sender_;
  OwnWaits& own_;
  DeadlockProof& proof_;
  const Clock::duration& period_;
  Answers explored_{sender_, Purpose::exploration};
  Answers canvassed_{sender_, Purpose::details};
  Stage stage_ = Stage::resting;
  Clock::time_point began_;
  bool has_news_ = false;
  int canvasses_ = 0;  // in this wait
};

}  // namespace rankmesh::detail
