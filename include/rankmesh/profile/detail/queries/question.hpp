// One query as it is being answered: the ranks and the time that it is about, and its remarks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/model.hpp>
#include <rankmesh/profile/question.hpp>

namespace rankmesh::detail::profiling {

/// The part of one rank's trace that a question is about.
struct Selection {
  const RankTrace& trace;
  bool listed = true;
  std::vector<const Step*> steps{};
  IntervalSet on_host{};
  IntervalSet at_work{};  // the same, but for a device, which lags behind

  /// The time that a step's breakdown covers.
  Interval work_of(const Step& step) const noexcept { return trace.on_device.exists() ? step.on_device : step; }
};

class Question {
 public:
  /// Throws if the options name what is not there.
  Question(Traces& loaded, const profile::QueryOptions& options, std::string_view folder)
      : traces(loaded), options_(options) {
    std::vector<int> present;
    std::vector<int> without_step;
    for (const RankTrace& trace : traces.ranks) {
      present.push_back(trace.rank);
      selections.push_back(select(trace));
      if (is_about_steps() && selections.back().listed && selections.back().steps.empty()) {
        without_step.push_back(trace.rank);
        selections.back().listed = false;
      }
    }
    if (options.rank && !traces.has(*options.rank)) {
      refuse("no rank ", *options.rank, " in ", folder, ", which has ", describe_ranks(present));
    }
    const std::string what = concat(options.iteration ? concat("step ", *options.iteration) : "step", " of model ",
                                    options.model.value_or(0));
    if (std::ranges::none_of(selections, &Selection::listed)) {
      refuse("no ", what, " in ", options.rank ? traces.ranks[traces.index_of(*options.rank)].path : folder, ": ",
             describe_steps());
    }
    if (!without_step.empty()) {
      warn(concat("no ", what, " on ", describe_ranks(without_step)));
    }
  }

  void warn(std::string text) { traces.warnings.push_back(std::move(text)); }

  /// Whether it is about some steps, rather than the whole run.
  bool is_about_steps() const noexcept { return options_.iteration || options_.model; }

  bool lists(int rank) const noexcept { return !options_.rank || rank == *options_.rank; }

  /// Whether something that `rank` began at `time` is part of the question.
  bool covers(int rank, Nanos time, bool on_host) const noexcept {
    const Selection& selection = selections[traces.index_of(rank)];
    return !is_about_steps() || (on_host ? selection.on_host : selection.at_work).contains(time);
  }

  bool covers(const Exchange& exchange) const noexcept {
    return covers(exchange.rank, exchange.start, exchange.on_host);
  }

  /// How many of `count` rows to list. If that is not all, the answer says so.
  std::size_t limit(std::size_t count, std::string_view which) {
    if (options_.limit == 0 || count <= options_.limit) {
      return count;
    }
    notes.insert(concat("lists only ", options_.limit, " ", which, "; a limit of 0 lists all"));
    return options_.limit;
  }

  /// Like "model 0 has steps up to 4".
  std::string describe_steps() const {
    std::vector<std::pair<int, std::int64_t>> counts;
    for (const RankTrace& trace : traces.ranks) {
      for (std::size_t index = 0; lists(trace.rank) && index < trace.steps.size(); ++index) {
        counts.emplace_back(trace.steps[index].model, trace.steps[index].iteration);
      }
    }
    std::sort(counts.begin(), counts.end());
    std::vector<std::string> models;
    for (std::size_t index = 0; index < counts.size(); ++index) {
      if (index + 1 == counts.size() || counts[index + 1].first != counts[index].first) {
        models.push_back(concat("model ", counts[index].first, " has steps up to ", counts[index].second));
      }
    }
    return models.empty() ? "no steps are marked; see trace::step" : concat(models);
  }

  Traces& traces;
  std::vector<Selection> selections;  // one for each trace
  std::set<std::string> notes;        // which are no warnings

 private:
  Selection select(const RankTrace& trace) const {
    Selection selection{.trace = trace, .listed = lists(trace.rank)};
    std::vector<Interval> on_host;
    std::vector<Interval> at_work;
    for (const Step& step : trace.steps) {
      if (step.model == options_.model.value_or(0) && step.iteration == options_.iteration.value_or(step.iteration)) {
        selection.steps.push_back(&step);
        on_host.push_back(step);
        at_work.push_back(selection.work_of(step));
      }
    }
    selection.on_host = is_about_steps() ? IntervalSet(std::move(on_host)) : IntervalSet(trace.life);
    selection.at_work = is_about_steps() ? IntervalSet(std::move(at_work)) : IntervalSet(trace.extent());
    return selection;
  }

  profile::QueryOptions options_;
};

}  // namespace rankmesh::detail::profiling
