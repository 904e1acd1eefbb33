// Says in plain words where a job's time went.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/analysis/standstill_text.hpp>
#include <rankmesh/profile/detail/analysis/timeline.hpp>
#include <rankmesh/profile/detail/analysis/traffic.hpp>

namespace rankmesh::detail::profiling {

class Findings {
 public:
  Findings(const Traces& traces, const Waits& waits, const std::vector<Timeline>& timelines)
      : caused(traces.ranks.size()),
        traces_(traces),
        waits_(waits),
        timelines_(timelines),
        all_time_(traces.total_time()) {
    waits.blame([&](std::size_t waiter, std::size_t culprit, Interval time) {
      if (time.length() > 0) {
        caused[culprit] += time.length();
        waiting[{waiter, culprit}] += time.length();
      }
    });
    choose_culprits();
  }

  /// The share of the other ranks' time that they spent waiting for this one.
  double share_caused_by(std::size_t rank) const noexcept {
    const double others = all_time_ - static_cast<double>(traces_.ranks[rank].whole().length());
    return others > 0 ? static_cast<double>(caused[rank]) / others : 0;
  }

  /// At least one. What causes waiting comes before the waiting: a standstill, a slow link, or a lack of cores.
  std::vector<Finding> in_words(const Traffic& traffic) const {
    std::vector<Finding> findings = StandstillText(traces_).findings;
    const double without_core = share_without_core();
    tell_of_slow_link(traffic, without_core, findings);
    if (without_core >= crowded_share) {
      findings.push_back({concat("the ranks were ready to run but had no core for ", of_the_run(without_core),
                                 ": there are too many ranks, or other busy programs, for the cores")});
    }
    Losses losses;
    tell_of_waiting(losses, without_core >= crowded_share);
    tell_of_other_losses(losses);
    for (auto& [weight, loss] : losses) {
      findings.push_back(std::move(loss));
    }
    if (findings.empty()) {
      findings.push_back(without_losses());
    }
    return findings;
  }

  std::vector<Nanos> caused;                                     // by rank
  std::map<std::pair<std::size_t, std::size_t>, Nanos> waiting;  // by waiter and culprit
  std::vector<std::size_t> culprits;                             // the few that stand out, if any do

 private:
  using Losses = std::multimap<double, Finding, std::greater<>>;  // by weight

  static constexpr double notable_share = 0.1;
  static constexpr double crowded_share = 0.2;
  /// A loss whose cause is known weighs this much more than one of the same length that is only described.
  static constexpr double weight_of_cause = 2;
  static constexpr std::string_view no_region = "outside any named region";

  static std::string percent_text(double share) { return concat(std::lround(100 * share), "%"); }
  static std::string of_the_run(double share) { return concat(percent_text(share), " of the run"); }

  static Finding with_place(const std::string& words, const TimeByName& times, std::string_view unnamed = no_region) {
    constexpr std::size_t longest = 100;
    Nanos total = 0;
    for (const auto& [name, time] : times) {
      total += time;
    }
    const auto [name, time] = greatest(times);
    const std::string_view degree = 2 * time > total ? ", mostly " : ", most of all ";
    if (name.empty()) {
      return {concat(words, degree, unnamed)};
    }
    std::size_t cut = std::min(name.size(), longest);
    while (cut < name.size() && (name[cut] & 0xC0) == 0x80) {
      --cut;  // not inside a character
    }
    return {concat(words, degree, "in "), concat(name.substr(0, cut), cut < name.size() ? "..." : "")};
  }

  double share_in(State state) const noexcept {
    double time = 0;
    for (const Timeline& timeline : timelines_) {
      time += static_cast<double>(timeline.totals[static_cast<std::size_t>(state)]);
    }
    return all_time_ > 0 ? time / all_time_ : 0;
  }

  /// A rank that polls for another loses nothing by having no core, so its waits are taken off.
  double share_without_core() const noexcept {
    constexpr double percent = 100;
    double time = 0;
    for (std::size_t rank = 0; rank < traces_.ranks.size(); ++rank) {
      for (const Sample& sample : traces_.ranks[rank].samples) {
        const double queued = sample.without_core.value_or(0) / percent * static_cast<double>(sample.length());
        time += std::max(queued - static_cast<double>(waits_.waiting_within(rank, sample)), 0.0);
      }
    }
    return all_time_ > 0 ? std::min(time / all_time_, 1.0) : 0;
  }

  double share_unknown() const noexcept {
    double time = 0;
    for (std::size_t rank = 0; rank < timelines_.size(); ++rank) {
      time += static_cast<double>(waits_.unknown_of(rank).length());
    }
    return all_time_ > 0 ? time / all_time_ : 0;
  }

  TimeByName names_in(State state) const {
    TimeByName times;
    for (const Timeline& timeline : timelines_) {
      for (const auto& [name, time] : timeline.names_by_state[static_cast<std::size_t>(state)]) {
        times[name] += time;
      }
    }
    return times;
  }

  /// Those that caused at least half as much waiting as the worst, if they are few.
  void choose_culprits() {
    constexpr std::size_t most_named = 3;
    const Nanos worst = *std::ranges::max_element(caused);
    double share = 0;
    for (std::size_t rank = 0; rank < caused.size(); ++rank) {
      if (caused[rank] >= worst / 2) {
        culprits.push_back(rank);
        share += share_caused_by(rank);
      }
    }
    if (share < notable_share || culprits.size() > std::min(most_named, caused.size() / 2)) {
      culprits.clear();
    }
  }

  Finding without_losses() const {
    if (!std::ranges::all_of(traces_.ranks, Activity::is_known)) {
      return {"these traces have no device events and show little waiting, so they do not tell where the time went"};
    }
    const bool is_cleared = traces_.ranks.size() > 1 && !traces_.lacks_ranks();
    return with_place(concat(is_cleared ? "no rank held the others up: " : "", "computation took ",
                             of_the_run(share_in(State::computing))),
                      names_in(State::computing));
  }

  void tell_of_other_losses(Losses& losses) const {
    const auto tell = [&](State state, std::string_view words, double weight = 1) {
      if (const double share = share_in(state); share >= notable_share) {
        losses.emplace(weight * share, with_place(concat(words, of_the_run(share)), names_in(state)));
      }
    };
    const bool is_unexplained = 2 * share_unknown() >= share_in(State::communicating);
    tell(State::awaiting_data, "the ranks waited for their input data ", weight_of_cause);
    tell(State::communicating,
         is_unexplained ? "the traces cannot tell whether a rank was late or the network slow: communication took "
                        : "communication took ");
    tell(State::idle, traces_.ranks.front().is_ours ? "the ranks were idle for " : "the devices were idle for ");
    if (traces_.ranks.front().on_device.exists()) {
      tell(State::other, "the devices copied memory for ");
    }
  }

  void tell_of_waiting(Losses& losses, bool is_crowded) const {
    if (culprits.empty()) {
      if (const double share = share_in(State::waiting); share >= notable_share) {
        losses.emplace(share, with_place(concat("no one rank stands out, but the ranks waited for one another ",
                                                of_the_run(share)),
                                         names_in(State::waiting)));
      }
      return;
    }
    std::vector<int> ranks;
    TimeByName times;
    Nanos unrecorded = 0;
    double share = 0;
    for (const std::size_t rank : culprits) {
      const Labels labels(traces_, traces_.ranks[rank]);
      waits_.blame([&](std::size_t /*waiter*/, std::size_t culprit, Interval time) {
        if (culprit == rank && time.length() > 0) {
          labels.add_up(time, times);
          unrecorded += time.length() - time.within(traces_.ranks[rank].life).length();
        }
      });
      ranks.push_back(traces_.ranks[rank].rank);
      share += share_caused_by(rank);
    }
    const std::string words = concat(is_crowded ? "perhaps only for lack of a core, " : "", describe_ranks(ranks),
                                     " made the others wait ", of_the_run(share));
    const bool ends_early = traces_.ranks[culprits.front()].ends_early;
    const std::string_view unnamed = 2 * unrecorded <= times[""] ? no_region
                                     : ends_early                ? "after its trace ends"
                                                                 : "before its trace begins";
    losses.emplace(weight_of_cause * share, with_place(words, times, unnamed));
  }

  /// Only one that took a quarter of the run more than the median link, since short messages always have a low
  /// bandwidth, and more than its two ends can have spent without a core.
  void tell_of_slow_link(const Traffic& traffic, double without_core, std::vector<Finding>& findings) const {
    constexpr double far_below = 0.5;
    const double run = all_time_ / static_cast<double>(traces_.ranks.size());
    std::vector<Nanos> times;
    for (const auto& [ends, link] : traffic.links()) {
      if (link.time > 0) {
        times.push_back(link.time);
      }
    }
    std::sort(times.begin(), times.end());
    std::optional<Finding> worst;
    Nanos longest =
        times.empty() ? 0 : times[(times.size() - 1) / 2] + std::llround(run * std::max(0.25, 2 * without_core));
    for (const auto& [ends, share] : traffic.slow_links()) {
      if (const LinkTraffic& link = traffic.links().at(ends); link.time > longest && share <= far_below) {
        longest = link.time;
        worst = {concat("the link from rank ", ends.first, " to rank ", ends.second, " is slow: it was busy for ",
                        of_the_run(std::min(1.0, static_cast<double>(link.time) / run)), ", at ",
                        share < 0.01 ? "under 1%" : percent_text(share), " of the mean bandwidth of "),
                 std::string(link.transport)};
      }
    }
    if (worst) {
      findings.push_back(*worst);
    }
  }

  const Traces& traces_;
  const Waits& waits_;
  const std::vector<Timeline>& timelines_;
  double all_time_;
};

}  // namespace rankmesh::detail::profiling
