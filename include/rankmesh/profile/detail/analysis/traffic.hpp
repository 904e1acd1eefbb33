// What went over each link, from one rank to another.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include <rankmesh/profile/detail/model.hpp>

namespace rankmesh::detail::profiling {

struct LinkTraffic {
  std::string_view transport;
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
  // Of the messages that carried bytes and whose two ends were recorded.
  std::uint64_t timed_bytes = 0;
  Nanos time = 0;

  /// In bytes a second.
  std::optional<double> bandwidth() const noexcept {
    return time > 0 ? std::optional(static_cast<double>(timed_bytes) * 1e9 / static_cast<double>(time)) : std::nullopt;
  }
};

/// To be filled after `Operations` is made.
class Traffic {
 public:
  /// A link is slow at or under this share of its transport's mean bandwidth.
  static constexpr double slow_share = 0.8;

  using Links = std::map<std::pair<int, int>, LinkTraffic>;  // by source and destination

  /// Which messages count towards a link's time. One in the background also lasts while a rank computes, and shared
  /// memory is no link that could be slow.
  enum class Timed { all, telling_of_link };

  explicit Traffic(const Traces& traces, Timed timed = Timed::all) noexcept : traces_(traces), timed_(timed) {}

  /// A message counts where it arrives, unless that rank has no trace. Its time runs from when both ends had begun.
  void add(const Exchange& end) {
    if (end.role == Role::collective || end.failed || end.peer < 0 ||
        (end.role == Role::send && traces_.has(end.peer))) {
      return;
    }
    LinkTraffic& link = end.role == Role::send ? links_[{end.rank, end.peer}] : links_[{end.peer, end.rank}];
    link.transport = traces_.names[end.name];
    ++link.messages;
    link.bytes += end.bytes;
    if (end.matched && end.bytes > 0 && (timed_ == Timed::all || (!end.unattended && link.transport != "shm"))) {
      link.timed_bytes += end.bytes;
      link.time += end.end - end.arrival;
    }
  }

  void add(int reader, const WindowRead& read) {
    for (int peer = read.first_peer; peer <= read.last_peer; ++peer) {
      LinkTraffic& link = links_[{peer, reader}];
      link.transport = "shm";
      ++link.messages;
      link.bytes += read.bytes;
    }
  }

  const Links& links() const noexcept { return links_; }

  /// Over the links that have a bandwidth, without those from a rank to itself.
  std::map<std::string_view, double> mean_bandwidths() const {
    std::map<std::string_view, double> means;
    std::map<std::string_view, double> counts;
    for (const auto& [ends, link] : links_) {
      if (link.bandwidth() && ends.first != ends.second) {
        double& average = means[link.transport];
        average += (*link.bandwidth() - average) / ++counts[link.transport];
      }
    }
    return means;
  }

  /// Each slow link's share of its transport's mean.
  std::map<std::pair<int, int>, double> slow_links() const {
    const std::map<std::string_view, double> means = mean_bandwidths();
    std::map<std::pair<int, int>, double> slow;
    for (const auto& [ends, link] : links_) {
      if (link.bandwidth() && ends.first != ends.second && *link.bandwidth() <= slow_share * means.at(link.transport)) {
        slow.emplace(ends, *link.bandwidth() / means.at(link.transport));
      }
    }
    return slow;
  }

 private:
  const Traces& traces_;
  Timed timed_;
  Links links_;
};

}  // namespace rankmesh::detail::profiling
