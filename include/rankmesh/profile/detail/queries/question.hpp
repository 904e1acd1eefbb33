// One query as it is being answered: the ranks and the time that it is about, and its remarks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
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
  IntervalSet whole{};    // both together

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
    const std::string what = concat("step", options.iteration ? concat(" ", *options.iteration) : "",
                                    options.step_number ? concat(" numbered ", *options.step_number) : "", " of model ",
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
  bool is_about_steps() const noexcept { return options_.iteration || options_.step_number || options_.model; }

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
    std::map<int, std::map<std::int64_t, std::int64_t>> numbers;  // by model and iteration
    for (const RankTrace& trace : traces.ranks) {
      for (std::size_t index = 0; lists(trace.rank) && index < trace.steps.size(); ++index) {
        numbers[trace.steps[index].model][trace.steps[index].iteration] = trace.steps[index].number;
      }
    }
    std::vector<std::string> models;
    for (const auto& [model, steps] : numbers) {
      const auto [last, last_number] = *steps.rbegin();
      models.push_back(
          concat("model ", model, " has steps up to ", last,
                 last_number == last ? "" : concat(", numbered ", steps.begin()->second, " to ", last_number)));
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
    std::vector<Interval> whole;
    for (const Step& step : trace.steps) {
      if (step.model == options_.model.value_or(0) && step.iteration == options_.iteration.value_or(step.iteration) &&
          step.number == options_.step_number.value_or(step.number)) {
        selection.steps.push_back(&step);
        on_host.push_back(step);
        at_work.push_back(selection.work_of(step));
        whole.push_back(step.whole);
      }
    }
    selection.on_host = is_about_steps() ? IntervalSet(std::move(on_host)) : trace.in_cycles(&Cycle::life);
    selection.at_work = is_about_steps() ? IntervalSet(std::move(at_work)) : trace.in_cycles(&Cycle::extent);
    selection.whole = is_about_steps() ? IntervalSet(std::move(whole)) : trace.whole();
    return selection;
  }

  profile::QueryOptions options_;
};

}  // namespace rankmesh::detail::profiling
