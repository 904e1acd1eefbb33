// Says in plain words who was waiting for whom when a job hung or was killed.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <iterator>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/analysis/finding.hpp>
#include <rankmesh/profile/detail/analysis/standstill.hpp>
#include <rankmesh/util/detail/rank_list.hpp>

namespace rankmesh::detail::profiling {

/// The cycle and each chain get a sentence, which is followed by their ranks' calls.
class StandstillText {
 public:
  explicit StandstillText(const Traces& traces) : traces_(traces), standstill_(traces) {
    if (!standstill_.exists()) {
      return;
    }
    if (!standstill_.cycle.empty()) {
      tell_of_cycle();
    }
    const std::vector<Chain>& chains = standstill_.chains;
    for (std::size_t index = 0; index < std::min(chains.size(), most_chains); ++index) {
      tell_of(chains[index]);
    }
    if (chains.size() > most_chains) {
      findings.push_back({concat("and others waited for ", chains.size() - most_chains, " more of the ranks")});
    }
    if (!standstill_.losses.empty()) {
      const Chain& loss = standstill_.losses.front();
      findings.front().words += concat("; then rank ", loss.head, loss.holdup == Holdup::dead ? " died" : " failed");
      if (!standstill_.links.contains(loss.head)) {
        tell_of_head(loss);
      }
    }
  }

  /// None unless the job came to a standstill.
  std::vector<Finding> findings;

 private:
  using Chain = Standstill::Chain;
  using Group = std::vector<int>;

  static constexpr std::size_t most_chains = 3;
  static constexpr std::size_t most_groups = 8;
  static constexpr std::string_view opening = "the job did not finish: ";

  static std::string ranks_text(const std::vector<int>& ranks) {
    constexpr std::size_t most_runs = 8;
    return concat(ranks.size() == 1 ? "rank " : "ranks ", list_ranks(ranks, most_runs));
  }

  static std::string time_text(Nanos time) { return concat(std::chrono::milliseconds(time / millisecond)); }

  std::string call_text(std::string_view call, NameId site) const {
    return concat(call, site == Names::empty ? "" : " at ", traces_.names[site]);
  }

  std::string call_text(const Awaited& operation) const {
    return call_text(traces_.names[operation.call], operation.site);
  }

  const Awaited& operation_of(int waiter) const { return *standstill_.links.at(waiter).operation; }

  void tell_of_cycle() {
    constexpr std::size_t most_named = 6;
    const std::vector<int>& cycle = standstill_.cycle;
    const auto may_end = [&](int rank) { return operation_of(rank).may_end; };
    const bool is_certain = std::ranges::none_of(standstill_.deadlocked, may_end);
    std::string words =
        concat(is_certain ? "deadlock: " : opening, "the waits form a cycle, in which rank ", cycle.front());
    for (std::size_t index = 1; index < std::min(cycle.size(), most_named); ++index) {
      words += concat(" waited for rank ", cycle[index], index + 1 < most_named ? ", which" : ",");
    }
    words += cycle.size() == 1           ? std::string(" waited for itself")
             : cycle.size() < most_named ? concat(" waited for rank ", cycle.front())
                                         : concat(" and so on round ", cycle.size(), " ranks");
    findings.push_back({words});
    std::vector<int> waiters = cycle;
    std::ranges::copy_if(standstill_.deadlocked, std::back_inserter(waiters),
                         [&](int rank) { return std::ranges::count(cycle, rank) == 0; });
    tell_of_waiters(waiters);
  }

  void tell_of(const Chain& chain) {
    static constexpr auto holdups = std::to_array<std::string_view>(
        {"died", "was stopped", "failed", "has no trace here", "was computing", "had finished"});
    findings.push_back({concat(findings.empty() ? opening : "", ranks_text(chain.waiters), " waited for rank ",
                               chain.head, ", which ", holdups.at(static_cast<std::size_t>(chain.holdup)))});
    tell_of_waiters(chain.waiters);
    if (chain.holdup != Holdup::untraced) {
      tell_of_head(chain);
    }
  }

  /// Ranks in the same call for the same rank always go together. If that leaves many groups, so do those whose calls
  /// differ only in their numbers.
  std::vector<Group> group_alike(const std::vector<int>& waiters, bool exactly) const {
    std::vector<Group> groups;
    std::map<std::pair<std::string, NameId>, std::size_t> places;
    for (const int waiter : waiters) {
      std::string key = wait_key(waiter);
      std::erase_if(key, [&](char letter) { return !exactly && letter >= '0' && letter <= '9'; });
      const std::size_t place = places.try_emplace({key, operation_of(waiter).site}, groups.size()).first->second;
      groups.resize(std::max(groups.size(), place + 1));
      groups[place].insert(std::ranges::upper_bound(groups[place], waiter), waiter);
    }
    return groups;
  }

  std::string wait_key(int waiter) const {
    const Awaited& operation = operation_of(waiter);
    return concat(traces_.names[operation.call], "\n", awaited_text(waiter), "\n", traces_.names[operation.queued]);
  }

  std::string awaited_text(int waiter) const {
    return operation_of(waiter).peer < 0 ? "any rank" : concat("rank ", standstill_.awaited_by(waiter));
  }

  void tell_of_waiters(const std::vector<int>& waiters) {
    std::vector<Group> groups = group_alike(waiters, true);
    if (groups.size() > most_groups) {
      groups = group_alike(waiters, false);
    }
    std::size_t left = waiters.size();
    for (std::size_t index = 0; index < std::min(groups.size(), most_groups); ++index) {
      tell_of_group(groups[index]);
      left -= groups[index].size();
    }
    if (left > 0) {
      findings.push_back({concat("and ", left, " more of the ranks waited in other calls")});
    }
  }

  void tell_of_group(const Group& group) {
    const int first = group.front();
    const std::string key = wait_key(first);
    const bool are_same = std::ranges::all_of(group, [&](int rank) { return wait_key(rank) == key; });
    const Group told = are_same ? group : Group{first};
    Nanos longest = 0;
    bool timed_out = false;
    for (const int rank : told) {
      const UnfinishedWait& wait = *traces_.of(rank).unfinished;
      longest = std::max(longest, wait.length());
      timed_out = timed_out || wait.cause == Cause::timeout;
    }
    const std::string time = longest < millisecond ? "" : concat(told.size() > 1 ? " up to " : " ", time_text(longest));
    const Awaited& operation = operation_of(first);
    findings.push_back(
        {concat(are_same ? "" : concat(ranks_text(group), " waited alike: "), ranks_text(told), " waited", time,
                " for ", awaited_text(first), timed_out ? ", until a timeout," : "", " in "),
         call_text(operation)});
    if (operation.queued != Names::empty) {
      findings.push_back({concat("but ", ranks_text(told), " had ", traces_.names[operation.queued])});
    }
  }

  void tell_of_head(const Chain& chain) {
    const RankTrace& trace = traces_.of(chain.head);
    if (chain.holdup == Holdup::failed) {
      const std::string& reason = traces_.names[trace.failure];
      findings.push_back({concat("rank ", chain.head, " failed with "), reason.substr(0, reason.find('\n'))});
      return;
    }
    const Exchange* last = nullptr;
    for (const Exchange& exchange : trace.exchanges) {
      last = !exchange.in_collective && exchange.start <= chain.until ? &exchange : last;
    }
    const Nanos computed = chain.until - (last != nullptr ? last->end : trace.life.start);
    const Nanos silent = chain.until - Holdups::last_sign_of(trace, chain.until);
    std::string words = concat("rank ", chain.head);
    if (chain.holdup == Holdup::computing) {
      words += concat(" had computed", computed < millisecond ? "" : concat(" for ", time_text(computed)));
    } else if (chain.holdup == Holdup::stopped) {
      words += concat(" had recorded nothing for ", time_text(silent), ", and was last seen");
    } else {
      words += chain.holdup == Holdup::dead ? " was last seen" : " finished";
    }
    if (chain.holdup <= Holdup::stopped && trace.unfinished) {
      findings.push_back({words + " in ", call_text(trace.unfinished->operations.front())});
    } else if (last != nullptr) {
      findings.push_back({words + " after ", call_text(traces_.name_of(*last), last->site)});
    } else {
      findings.push_back({words + " before any call"});
    }
  }

  const Traces& traces_;
  Standstill standstill_;
};

}  // namespace rankmesh::detail::profiling
