// The words for what ranks wait for, and for a deadlock.
#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <rankmesh/mesh/detail/hangs/wait_graph.hpp>
#include <rankmesh/util/detail/rank_list.hpp>
#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail {

/// The same for texts that differ only in ranks, tags, counts and the numbers of collectives, but not in their lines.
[[gnu::cold]] inline std::string pattern_of(std::string_view text) {
  std::string pattern;
  bool in_line_number = false;
  for (const char character : text) {
    const bool is_digit = character >= '0' && character <= '9';
    in_line_number = character == ':' || (in_line_number && is_digit);
    if (!is_digit || in_line_number) {
      pattern += character;
    }
  }
  return pattern;
}

/// Like "waits in recv from rank 1 at solver.cpp:12", with further lines for other operations and for queued messages.
[[gnu::cold]] inline std::string describe_wait(const WaitReport& report) {
  std::string text;
  for (const AwaitedOperation& operation : report.operations) {
    const bool names_peer = operation.peer < 0 || operation.call.find(" rank ") != std::string::npos;
    text += concat(text.empty() ? "waits " : "\n    and ", names_peer ? "" : concat("for rank ", operation.peer, " "),
                   "in ", operation.call);
    for (const std::string& message : operation.near_misses) {
      text += concat("\n      but has ", message);
    }
  }
  if (report.operations_left_out > 0) {
    text += concat("\n    and in ", report.operations_left_out, " more");
  }
  return text;
}

[[gnu::cold]] inline std::string describe_cycle(const std::vector<int>& cycle) {
  constexpr std::size_t most_named = 6;
  if (cycle.size() == 1) {
    return concat("rank ", cycle.front(), " waits for itself");
  }
  std::string text = concat("rank ", cycle.front(), " waits for rank ", cycle[1]);
  for (std::size_t index = 2; index < std::min(cycle.size(), most_named); ++index) {
    text += concat(", which waits for rank ", cycle[index]);
  }
  return cycle.size() <= most_named ? concat(text, ", which waits for rank ", cycle.front())
                                    : concat(text, ", and so on round ", cycle.size(), " ranks");
}

/// Why the ranks might yet go on.
[[gnu::cold]] inline std::string describe_doubt(const WaitReports& reports, const Ranks& deadlocked) {
  for (const int rank : deadlocked) {
    switch (reports.at(rank)->doubt) {
      case Doubt::timeout:
        return concat("rank ", rank, " has a timeout");
      case Doubt::asio_work:
        return concat("rank ", rank, " has other Asio work");
      case Doubt::thread:
        return concat("rank ", rank, " has a thread of the program's own");
      case Doubt::own_event_loop:
        return concat("rank ", rank, " runs its own event loop");
      case Doubt::none:
        break;
    }
  }
  return "a rank outside it could still end one of these operations";
}

/// Puts together the ranks that wait alike, with those of the cycle first. A few ranks, and a short cycle, stay apart.
[[gnu::cold]] inline std::vector<Ranks> group_alike(const WaitReports& reports, const Ranks& deadlocked,
                                                    const std::vector<int>& cycle) {
  constexpr std::size_t most_apart = 8;
  std::vector<int> ordered = cycle;
  Ranks in_cycle = cycle;
  std::ranges::sort(in_cycle);
  std::ranges::set_difference(deadlocked, in_cycle, std::back_inserter(ordered));
  const std::size_t apart = ordered.size() <= most_apart ? ordered.size()
                            : cycle.size() <= most_apart ? cycle.size()
                                                         : 0;
  std::vector<Ranks> groups;
  std::map<std::string, std::size_t> places;
  for (const int rank : ordered) {
    const std::size_t place =
        groups.size() < apart
            ? groups.size()
            : places.try_emplace(pattern_of(describe_wait(*reports.at(rank))), groups.size()).first->second;
    groups.resize(std::max(groups.size(), place + 1));
    groups[place].insert(std::ranges::upper_bound(groups[place], rank), rank);
  }
  return groups;
}

/// The first line gives a cycle, and the others what each rank waits for.
[[gnu::cold]] inline std::string describe_deadlock(const WaitReports& reports, const Ranks& deadlocked) {
  constexpr std::size_t long_enough = 2500;
  constexpr std::size_t most_runs = 8;
  const std::vector<int> cycle = find_cycle(reports, deadlocked);
  std::string text = "deadlock: " + describe_cycle(cycle);
  std::size_t ranks_left = deadlocked.size();
  for (const Ranks& group : group_alike(reports, deadlocked, cycle)) {
    if (text.size() > long_enough) {
      return concat(text, "\n  and ", ranks_left, " more ranks wait too");
    }
    text += concat("\n  ", group.size() > 1 ? concat("ranks ", list_ranks(group, most_runs), " wait alike: ") : "",
                   "rank ", group.front(), " ", describe_wait(*reports.at(group.front())));
    ranks_left -= group.size();
  }
  return text;
}

}  // namespace rankmesh::detail
