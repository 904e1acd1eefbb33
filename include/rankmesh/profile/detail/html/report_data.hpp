// Gathers what the report's page shows.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/analysis/findings.hpp>
#include <rankmesh/profile/detail/html/tables.hpp>
#include <rankmesh/profile/detail/queries/communication.hpp>
#include <rankmesh/profile/detail/queries/parallel.hpp>
#include <rankmesh/profile/detail/queries/resource.hpp>
#include <rankmesh/profile/detail/read/load.hpp>

namespace rankmesh::detail::profiling {

/// Everything that the page's scripts draw. Times count from the start of the run, and ranks are places in `ranks`.
class ReportData {
 public:
  explicit ReportData(Question& question) : traces_(question.traces), matched_(question.traces), waits_(traces_) {
    std::vector<Interval> extents;
    for (const RankTrace& trace : traces_.ranks) {
      extents.push_back(trace.whole().hull());
      run_.widen(extents.back());
    }
    if (run_.length() == 0) {
      refuse(traces_.ranks.front().path, " has no events to report on");
    }
    const std::size_t slices_each = std::max(most_slices / traces_.ranks.size(), least_slices_each);
    std::vector<Timeline> timelines;
    timelines.reserve(traces_.ranks.size());
    for (std::size_t rank = 0; rank < traces_.ranks.size(); ++rank) {
      timelines.emplace_back(traces_, waits_, rank, run_.length(), slices_each);
    }
    const Findings found(traces_, waits_, timelines);
    findings = found.in_words(all_traffic(question, Traffic::Timed::telling_of_link));

    json = {{"run", microseconds(run_.length())},
            {"coarse", std::ranges::any_of(timelines, &Timeline::is_coarse)},
            {"culprits", found.culprits},
            {"path", path_rows(waits_.critical_path(extents))},
            {"links", link_rows(all_traffic(question))},
            {"waits", Json::array()}};
    json["advice"] = advice_rows(question);
    json["steps"] = step_rows(traces_, waits_);
    json["regions"] = region_rows(traces_);
    json["collectives"] = collective_rows(traces_, matched_);
    for (const auto& [pair, time] : found.waiting) {
      json["waits"].push_back({pair.second, pair.first, microseconds(time)});
    }
    for (std::size_t rank = 0; rank < timelines.size(); ++rank) {
      json["ranks"].push_back(rank_row(traces_.ranks[rank], timelines[rank], found.share_caused_by(rank)));
    }
    for (NameId name = 0; name < names_.size(); ++name) {
      json["names"].push_back(names_[name]);
    }
  }

  std::vector<Finding> findings;
  Json json;

 private:
  static constexpr std::size_t most_slices = 80'000;
  static constexpr std::size_t least_slices_each = 200;
  static constexpr std::size_t most_legs = 4000;
  static constexpr std::size_t most_samples = 300;

  Json since_start(Nanos time) const { return microseconds(time - run_.start); }

  /// Without that whose subject took too little of the run to be worth following.
  Json advice_rows(const Question& question) const {
    constexpr double least_share = 0.05;
    const double all_time = traces_.total_time() / nanos_per_microsecond;
    const Json answer = Adviser(question).advise();
    Json rows = Json::array();
    for (const Json& advice : answer["advice"]) {
      if (advice["evidence"].value("time_us", all_time) >= least_share * all_time) {
        rows.push_back(advice);
      }
    }
    return rows;
  }

  Json path_rows(const std::vector<Leg>& path) const {
    const Nanos grain = path.size() > most_legs ? 2 * run_.length() / static_cast<Nanos>(most_legs) : 0;
    Json rows = Json::array();
    for (const Leg& leg : coarsen(path, grain)) {
      rows.push_back({leg.rank, since_start(leg.start), since_start(leg.end)});
    }
    return rows;
  }

  Json link_rows(const Traffic& traffic) const {
    Json rows = Json::array();
    for (const auto& [ends, link] : traffic.links()) {
      if (traces_.has(ends.first) && traces_.has(ends.second)) {
        rows.push_back({traces_.index_of(ends.first), traces_.index_of(ends.second), link.bytes, link.messages,
                        microseconds(link.time), rounded(link.bandwidth()), link.transport});
      }
    }
    return rows;
  }

  /// A slice is its start, its end, its name, the rank that it awaited, and its state or each state's percentage.
  Json slice_row(const Slice& slice) {
    const NameId name = names_.intern(slice.name);
    const auto greatest_time = std::ranges::max_element(slice.times);
    Json state = greatest_time - slice.times.begin();
    if (*greatest_time < slice.length()) {
      state = Json::array();
      for (const Nanos time : slice.times) {
        state.push_back(count_or_null(100 * *ratio(time, slice.length())));
      }
    }
    return {since_start(slice.start), since_start(slice.end), name, slice.awaited, std::move(state)};
  }

  Json rank_row(const RankTrace& trace, const Timeline& timeline, double caused) {
    Json row{{"rank", trace.rank}, {"host", trace.host}, {"caused", caused}, {"slices", Json::array()}};
    for (const Nanos time : timeline.totals) {
      row["times"].push_back(microseconds(time));
    }
    for (const Slice& slice : timeline.slices()) {
      row["slices"].push_back(slice_row(slice));
    }
    row["samples"] = Json::array();
    for (Json& sample : usage_series(trace.samples, std::min(trace.samples.size(), most_samples))) {
      row["samples"].push_back({sample["time_us"].get<double>() - since_zero(), sample["process_cpu_pct"],
                                sample["process_memory_bytes"], sample["system_cpu_pct"],
                                sample["system_memory_bytes"]});
    }
    return row;
  }

  double since_zero() const noexcept { return static_cast<double>(run_.start) / nanos_per_microsecond; }

  const Traces& traces_;
  Operations matched_;
  Waits waits_;
  Interval run_ = Interval::none();
  Names names_;
};

/// JSON that cannot end its script element, or open a comment in it. `<` occurs only in strings.
inline std::string for_script(const Json& value) {
  std::string safe;
  for (const char letter : to_text(value)) {
    safe += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  }
  return safe;
}

/// Control characters become blanks.
inline std::string for_html(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool is_control = static_cast<unsigned char>(letter) < ' ';
    safe += letter == '<' ? "&lt;" : letter == '&' ? "&amp;" : std::string(1, is_control ? ' ' : letter);
  }
  return safe;
}

/// The findings are in the markup, so that they can be read without running a script.
inline std::string page_heading(const std::vector<Finding>& findings, const std::vector<std::string>& warnings) {
  std::string html;
  for (const Finding& finding : findings) {
    const std::string name = finding.name.empty() ? "" : concat("<code>", for_html(finding.name), "</code>");
    html += html.empty() ? concat("<h1>", for_html(finding.words), name, "</h1>\n")
                         : concat("<p class=\"finding\">", for_html(finding.words), name, "</p>\n");
  }
  for (const std::string& warning : warnings) {
    html += concat("<p class=\"warning\">Warning: ", for_html(warning), "</p>\n");
  }
  return html;
}

}  // namespace rankmesh::detail::profiling
