// Follows a wait from rank to rank, to the one that holds them all up.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include <rankmesh/mesh/detail/hangs/inquiry.hpp>
#include <rankmesh/mesh/detail/protocol/context.hpp>

namespace rankmesh::detail {

/// `peer`, or if that is -1, the members of `context` that are still there. `context` may be null.
[[gnu::cold]] inline Need ranks_awaited(int peer, const Context* context, const Links& links) {
  if (peer >= 0 || context == nullptr) {
    return peer >= 0 ? Need{peer} : Need();
  }
  Need ranks;
  for (const Member& member : context->members) {
    if (links.ending_of(member.world_rank) == Ending::none) {
      ranks.push_back(member.world_rank);
    }
  }
  std::ranges::sort(ranks);
  return ranks;
}

/// Where a wait leads.
struct ChainHead {
  int rank = -1;     // the one that is stopped, dead or computing; -1 if there is no single such rank
  std::string text;  // to follow "waiting for rank 1"; empty if the chain ends there
};

/// The ranks are asked some time before the result is needed, so that no timeout is late for it.
class WaitChain {
 public:
  explicit WaitChain(InquirySender& sender) noexcept : sender_(sender) {}

  /// Begins to follow a wait for `peer`, or for any member. Answers from before `fresh_since` are renewed.
  [[gnu::cold]] void follow(int peer, const Context* context, Clock::time_point fresh_since) {
    fresh_since_ = std::max(fresh_since_, fresh_since);
    ask(ranks_awaited(peer, context, sender_.links()));
  }

  void take_answer(int peer, ConstBytes body) { ask(next_in_chain(answers_.take(peer, body).state)); }

  /// For a wait that began at `since`. An answer holds until a question from before `overdue` goes without one.
  [[gnu::cold]] ChainHead head_of(int peer, const Context* context, Clock::time_point since,
                                  Clock::time_point overdue) const {
    Walk walk(sender_.rank());
    walk.step(sender_.rank(), ranks_awaited(peer, context, sender_.links()));
    std::vector<int> heads;
    for (std::size_t index = 0; index < walk.reached.size(); ++index) {
      const int rank = walk.reached[index];
      const WaitReport* report = answers_.is_silent_since(rank, overdue) ? nullptr : answers_.report_of(rank, since);
      const FailurePtr ended = sender_.links().failure_of(rank);
      if (report != nullptr && !report->state.waits.empty()) {
        walk.step(rank, next_in_chain(report->state));
      } else if (ended && ended->culprit >= 0 && ended->culprit != rank) {
        walk.step(rank, {ended->culprit});
      } else {
        heads.push_back(rank);
      }
    }
    if (heads.empty()) {
      return {-1, walk.reached.empty() ? "" : ", and no rank along that chain can go on"};
    }
    if (heads.size() > 1) {
      return {-1, peer < 0 ? "" : ", which waits for any of several others"};
    }
    return {heads.front(), heads.front() == peer ? "" : describe(walk, peer, heads.front())};
  }

 private:
  /// Breadth first, so that it finds the shortest way to each.
  struct Walk {
    explicit Walk(int start) : waiter_of{{start, start}} {}

    void step(int waiter, const Need& need) {
      for (const int rank : need) {
        if (waiter_of.emplace(rank, waiter).second) {
          reached.push_back(rank);
        }
      }
    }

    std::vector<int> reached;
    std::map<int, int> waiter_of;
  };

  /// A wait for one rank says more than a wait for any, which may be only that of a listener in the background.
  static Need next_in_chain(const WaitState& state) {
    const bool has_plain_wait =
        std::ranges::any_of(state.waits, [](const Wait& wait) { return wait.front().size() == 1; });
    Need ranks;
    for (const Wait& wait : state.waits) {
      if (!has_plain_wait || wait.front().size() == 1) {
        ranks.insert(ranks.end(), wait.front().begin(), wait.front().end());
      }
    }
    return ranks;
  }

  void ask(const Need& ranks) {
    for (const int rank : ranks) {
      answers_.ask(rank, fresh_since_);
    }
  }

  std::string describe(const Walk& walk, int peer, int head) const {
    const char* const state = sender_.links().failure_of(head) ? "gone" : "stopped or still computing";
    if (peer < 0) {
      return concat(", and rank ", head, " is ", state);
    }
    int between = 0;
    for (int rank = walk.waiter_of.at(head); rank != peer; rank = walk.waiter_of.at(rank)) {
      ++between;
    }
    const std::string through = between > 1    ? concat("through ", between, " others ")
                                : between == 1 ? concat("through rank ", walk.waiter_of.at(head), " ")
                                               : "";
    return concat(", which waits ", through, "for rank ", head, ", which is ", state);
  }

  InquirySender& sender_;
  Answers answers_{sender_, Purpose::blame};
  Clock::time_point fresh_since_;
};

}  // namespace rankmesh::detail
