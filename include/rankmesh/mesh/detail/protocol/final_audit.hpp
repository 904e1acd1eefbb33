// Finds collectives on which the ranks disagreed although each finished them, such as a last broadcast with two roots.
//
// A rank that leaves a communicator sends a summary of its collectives to the members before and after it. Nobody waits
// for one: a rank that closes writes its own first and reads last, so of two neighbours at least one has both.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <map>
#include <utility>

#include <rankmesh/mesh/detail/protocol/context.hpp>
#include <rankmesh/mesh/detail/protocol/links.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

class FinalAudit {
 public:
  explicit FinalAudit(Links& links) noexcept : links_(links) {}

  /// The first that has been found, or null.
  const FailurePtr& mismatch() const noexcept { return mismatch_; }

  /// From now on a mismatch is not logged, since it is about to be thrown.
  void begin_closing() noexcept { is_closing_ = true; }

  /// This rank will call no more collectives in `context`.
  void leave(Context& context) {
    if (!std::exchange(context.was_left, true) && context.collective_log.latest_number() > 0) {
      const LogSummary summary = context.revoked ? LogSummary() : context.collective_log.summarize();
      const int rank = context.rank_of(links_.rank());
      for (const int neighbour : {rank - 1, rank + 1}) {
        if (neighbour >= 0 && std::cmp_less(neighbour, context.members.size())) {
          tell(context.id, context.member(neighbour), summary);
        }
      }
    }
    theirs_.erase(theirs_.lower_bound({context.id, 0}), theirs_.upper_bound({context.id, highest_rank}));
  }

  /// `context` has that `id`, or is null if it has been dropped.
  void on_summary(int peer, std::uint32_t id, const Context* context, const LogSummary& summary) {
    if (const Summaries::node_type own = ours_.extract({id, peer})) {
      compare(own.mapped(), peer, summary);
    } else if (context != nullptr && !context->was_left) {
      theirs_[{id, peer}] = summary;
    }
  }

  /// Calls `visit` with each peer whose summary is missing.
  template <std::invocable<int> Visit>
  void for_each_awaited_peer(Visit visit) const {
    for (auto next = ours_.begin(); next != ours_.end();) {
      const Neighbour awaited = next->first;
      visit(awaited.second);
      next = ours_.upper_bound(awaited);
    }
  }

 private:
  using Neighbour = std::pair<std::uint32_t, int>;  // this rank's context, and a world rank
  using Summaries = std::map<Neighbour, LogSummary>;

  static constexpr int highest_rank = std::numeric_limits<int>::max();

  void tell(std::uint32_t id, const Member& neighbour, const LogSummary& summary) {
    Link& link = links_[neighbour.world_rank];
    link.outbox.send_control({.kind = FrameKind::summary, .context = neighbour.context}, bytes_of(summary));
    if (const Summaries::node_type theirs = theirs_.extract({id, neighbour.world_rank})) {
      compare(summary, neighbour.world_rank, theirs.mapped());
    } else if (link.ending == Ending::none && summary.count > 0) {
      ours_[{id, neighbour.world_rank}] = summary;
    }
  }

  void compare(const LogSummary& ours, int peer, const LogSummary& theirs) {
    if (mismatch_) {
      return;
    }
    mismatch_ = mismatch_between(links_.rank(), ours, peer, theirs);
    if (mismatch_ && !is_closing_) {
      log_message(LogLevel::error, concat("the job will fail: ", mismatch_->text));
    }
  }

  Links& links_;
  // Each waits for the other of its pair.
  Summaries ours_;
  Summaries theirs_;
  FailurePtr mismatch_;
  bool is_closing_ = false;
};

}  // namespace rankmesh::detail
