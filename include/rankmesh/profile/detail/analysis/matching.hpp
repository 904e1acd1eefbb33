// Finds the parts that different ranks played in the same operation, and so whom each of them waited for.
#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/analysis/pairing.hpp>
#include <rankmesh/profile/detail/model.hpp>

namespace rankmesh::detail::profiling {

/// A collective's parts in the order of their ranks, or a send and its receive, or one part that found no other.
using Parts = std::span<const Exchange* const>;

/// The operations that the program called. It points into the traces, in which it fills in each part's arrival.
class Operations {
 public:
  explicit Operations(Traces& traces) : traces_(traces) {
    std::size_t count = 0;
    for (const RankTrace& trace : traces.ranks) {
      // Two ranks' errors add up.
      tolerance_ = std::max(tolerance_, 2 * trace.clock_uncertainty);
      count += trace.exchanges.size();
    }
    parts_.reserve(count);
    ends_.reserve(count);
    const bool are_numbered = traces.ranks.front().is_ours;
    if (!are_numbered) {
      pair_collectives(traces, [this](std::span<Exchange*> parts) { match_collective(parts); });
    }
    std::vector<Exchange*> all;
    all.reserve(count);
    for (RankTrace& trace : traces.ranks) {
      for (Exchange& exchange : trace.exchanges) {
        if (are_numbered || exchange.role != Role::collective) {
          all.push_back(&exchange);
        }
      }
    }
    std::sort(all.begin(), all.end(), [](const Exchange* left, const Exchange* right) {
      const std::strong_ordering order = key_of(*left) <=> key_of(*right);
      return std::is_neq(order) ? std::is_lt(order)
                                : std::pair(left->rank, left->start) < std::pair(right->rank, right->start);
    });
    for (auto first = all.begin(); first != all.end();) {
      const Key key = key_of(**first);
      const auto last = std::find_if(first, all.end(), [&](const Exchange* next) { return key_of(*next) != key; });
      (*first)->role == Role::collective ? match_collective({first, last}) : match_messages({first, last});
      first = last;
    }
    for (RankTrace& trace : traces.ranks) {
      account_for_failures(trace);
    }
  }

  std::size_t size() const noexcept { return ends_.size(); }

  Parts operator[](std::size_t index) const noexcept {
    const std::size_t first = index == 0 ? 0 : ends_[index - 1];
    return Parts(parts_).subspan(first, ends_[index] - first);
  }

 private:
  using Key = std::tuple<NameId, std::uint64_t, bool, bool, NameId, int, int>;

  /// Equal for the parts of one collective, and for the ends of all messages that keep their order.
  static Key key_of(const Exchange& exchange) noexcept {
    if (exchange.role == Role::collective) {
      return {exchange.group, exchange.number, false, false, exchange.name, -1, -1};
    }
    const bool sends = exchange.role == Role::send;
    const int source = sends ? exchange.rank : exchange.peer;
    const int destination = sends ? exchange.peer : exchange.rank;
    return {exchange.group, exchange.number, exchange.in_collective, exchange.in_farm, 0, source, destination};
  }

  static void set_arrival(Exchange& exchange, Nanos arrival) noexcept {
    exchange.matched = true;
    exchange.arrival = std::clamp(arrival, exchange.start, exchange.end);
  }

  void match_collective(std::span<Exchange*> parts) {
    add(parts);
    if (parts.size() < 2) {
      return;
    }
    std::ranges::sort(parts, {}, [](const Exchange* part) { return std::pair(part->start, part->rank); });
    const bool rooted = can_leave_early(traces_.name_of(*parts.front()));
    for (Exchange* part : parts) {
      if (part->failed) {
        continue;
      }
      const auto came_in_time = [&](const Exchange* other) {
        return !rooted || other->start <= part->end + tolerance_;
      };
      const Exchange& last = *std::partition_point(parts.begin(), parts.end(), came_in_time)[-1];
      set_arrival(*part, last.start);
      part->peer = last.rank;
    }
  }

  /// Messages of one sender, receiver and tag arrive in the order that they were sent.
  void match_messages(std::span<Exchange*> ends) {
    const auto next = [&](auto from, Role role) {
      return std::find_if(from, ends.end(), [&](const Exchange* end) { return end->role == role && !end->failed; });
    };
    auto send = next(ends.begin(), Role::send);
    for (auto receive = next(ends.begin(), Role::receive); receive != ends.end() && send != ends.end();
         receive = next(receive + 1, Role::receive)) {
      // A send that was dropped unfinished may still have arrived, and then this receive is not the next send's.
      if ((*send)->start <= (*receive)->end + tolerance_ + clock_drift(**receive)) {
        match_pair(**send, **receive);
        send = next(send + 1, Role::send);
      }
    }
    for (Exchange*& end : ends) {
      if (!end->matched && !end->in_collective) {
        add({&end, 1});
      }
    }
  }

  /// Offsets are measured at time zero, and a quartz clock may be off by a part in ten thousand.
  Nanos clock_drift(const Exchange& exchange) const noexcept { return tolerance_ > 0 ? exchange.end / 10'000 : 0; }

  void match_pair(Exchange& send, Exchange& receive) {
    set_arrival(receive, send.start);
    receive.unattended = send.background || receive.background;
    // A send that ended before its receive began did not need it.
    set_arrival(send, receive.start <= send.end ? receive.start : send.start);
    if (!send.in_collective) {
      Exchange* pair[] = {&send, &receive};
      add(pair);
    }
  }

  /// What failed or gave up had waited for its peer throughout. A receive from anyone had waited for the next sender.
  void account_for_failures(RankTrace& trace) const {
    std::map<std::tuple<NameId, std::uint64_t, bool>, int> next_senders;
    const bool any_failed = std::ranges::any_of(trace.exchanges, [](const Exchange& part) { return part.failed; });
    for (auto part = trace.exchanges.rbegin(); any_failed && part != trace.exchanges.rend(); ++part) {
      if (part->role == Role::receive && !part->in_collective) {
        int& sender = next_senders.try_emplace({part->group, part->number, bool{part->in_farm}}, -1).first->second;
        part->peer = part->peer >= 0 ? part->peer : sender;
        sender = part->peer;
      }
      if (part->failed && traces_.has(part->peer)) {
        set_arrival(*part, part->end);
      }
    }
  }

  void add(std::span<Exchange*> parts) {
    parts_.insert(parts_.end(), parts.begin(), parts.end());
    ends_.push_back(parts_.size());
  }

  Traces& traces_;
  Nanos tolerance_ = 0;
  std::vector<const Exchange*> parts_;
  std::vector<std::size_t> ends_;
};

}  // namespace rankmesh::detail::profiling
