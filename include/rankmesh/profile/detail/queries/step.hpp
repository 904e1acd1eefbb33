// The queries that go step by step: step_trace and data_preparation.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/analysis/matching.hpp>
#include <rankmesh/profile/detail/analysis/waits.hpp>
#include <rankmesh/profile/detail/json.hpp>
#include <rankmesh/profile/detail/queries/question.hpp>

namespace rankmesh::detail::profiling {

/// Calls `visit` for each span of one kind that starts in `window`.
template <std::invocable<const Span&> Visit>
void for_each_span(const RankTrace& trace, Work work, Interval window, Visit visit) {
  auto span = std::ranges::lower_bound(trace.spans, window.start, {}, &Span::start);
  for (; span != trace.spans.end() && span->start < window.end; ++span) {
    if (span->work == work) {
      visit(*span);
    }
  }
}

/// Warns if there are none.
inline bool has_steps(Question& question) {
  const bool any = std::ranges::any_of(
      question.selections, [](const Selection& selection) { return selection.listed && !selection.steps.empty(); });
  if (!any) {
    question.warn(concat("the traces have no steps of model 0: ", question.describe_steps()));
  }
  return any;
}

/// The last step before `step`, of its model or of any; null if there is none.
inline const Step* step_before(const RankTrace& trace, const Step& step, bool of_any_model) noexcept {
  for (const Step* other = &step; other != trace.steps.data();) {
    --other;
    if (of_any_model ? other->end <= step.start : other->model == step.model) {
      return other;
    }
  }
  return nullptr;
}

inline Json step_row(const RankTrace& trace, const Step& step, std::optional<Nanos> waiting) {
  Interval forward = Interval::none();
  Interval backward = Interval::none();
  for_each_span(trace, Work::forward, step, [&](const Span& span) { forward.widen(span); });
  for_each_span(trace, Work::backward, step, [&](const Span& span) { backward.widen(span); });
  const Interval passes{forward.start, backward.end};
  const Step* before = step_before(trace, step, false);
  return {{"rank", trace.rank},
          {"iteration", step.iteration},
          {"step_number", step.number},
          {"start_us", microseconds(step.start)},
          {"end_us", microseconds(step.end)},
          {"duration_us", microseconds(step.length())},
          {"interval_us", before != nullptr ? microseconds(step.start - before->end) : Json()},
          {"forward_to_backward_us", passes.exists() ? microseconds(passes.length()) : Json()},
          {"wait_us", microseconds(waiting)}};
}

/// The means of a rank's steps, or those of all ranks.
struct Pace {
  Mean duration;
  Mean wait;  // this and the next are of the steps whose wait is known
  Mean own;

  void add(Nanos length, std::optional<Nanos> waiting) noexcept {
    duration.add(static_cast<double>(length));
    if (waiting) {
      wait.add(static_cast<double>(*waiting));
      own.add(static_cast<double>(length - *waiting));
    }
  }
};

inline Json mean_time(const Mean& mean) {
  return mean.value() ? microseconds(static_cast<Nanos>(*mean.value())) : Json();
}

inline Json step_trace(Question& question) {
  if (!has_steps(question)) {
    return {};
  }
  const Operations matched(question.traces);
  const Waits waits(question.traces);
  std::map<int, Pace> paces;
  Pace all;
  Json steps = Json::array();
  for (std::size_t index = 0; index < question.selections.size(); ++index) {
    const Selection& selection = question.selections[index];
    std::size_t rows = selection.listed ? question.limit(selection.steps.size(), "steps a rank, the first") : 0;
    for (const Step* step : selection.steps) {
      const std::optional<Nanos> waiting = waits.waiting_in(index, *step);
      paces[selection.trace.rank].add(step->length(), waiting);
      if (rows > 0) {
        --rows;
        steps.push_back(step_row(selection.trace, *step, waiting));
      }
    }
  }
  for (const auto& [rank, pace] : paces) {
    all.duration.add(pace.duration.value());
    all.own.add(pace.own.value());
  }

  const auto is_slow = [](const Mean& own, const Mean& usual) {
    constexpr double slow_factor = 1.2;
    return ratio(own.value().value_or(0), usual.value().value_or(0)) > slow_factor;
  };
  Json answer{{"mean_duration_us", mean_time(all.duration)},
              {"slow_ranks", Json::array()},
              {"slow_ranks_without_waiting", Json::array()},
              {"ranks", Json::array()}};
  for (const auto& [rank, pace] : paces) {
    if (!question.lists(rank)) {
      continue;
    }
    answer["ranks"].push_back(
        {{"rank", rank}, {"mean_duration_us", mean_time(pace.duration)}, {"mean_wait_us", mean_time(pace.wait)}});
    if (is_slow(pace.duration, all.duration)) {
      answer["slow_ranks"].push_back(rank);
    }
    if (is_slow(pace.own, all.own)) {
      answer["slow_ranks_without_waiting"].push_back(rank);
    }
  }
  answer["steps"] = std::move(steps);
  return answer;
}

struct Loading {
  Nanos wait = 0;
  std::optional<double> queue_size;  // the least
  bool marked = false;

  /// A batch is often fetched just before its step begins, so the gap counts too.
  static Loading of(const RankTrace& trace, const Step& step) {
    const Step* before = step_before(trace, step, true);
    Loading loading;
    for_each_span(trace, Work::loading, {before != nullptr ? before->end : trace.life.start, step.end},
                  [&](const Span& span) {
                    loading.marked = true;
                    loading.wait += span.length();
                    if (span.amount >= 0) {
                      loading.queue_size = std::min(span.amount, loading.queue_size.value_or(span.amount));
                    }
                  });
    return loading;
  }
};

struct LoadingAverages {
  Mean wait;
  Mean queue_size;
  std::size_t empty = 0;

  void add(const Loading& loading) noexcept {
    wait.add(static_cast<double>(loading.wait) / nanos_per_microsecond);
    queue_size.add(loading.queue_size);
    empty += loading.queue_size == 0 ? 1U : 0U;
  }

  Json added_to(Json row) const {
    row["mean_wait_us"] = rounded(wait.value());
    row["mean_queue_size"] = rounded(queue_size.value());
    row["empty_queue_count"] = queue_size.value() ? Json(empty) : Json();
    return row;
  }
};

inline Json data_preparation(Question& question) {
  if (!has_steps(question)) {
    return {};
  }
  LoadingAverages overall;
  Json ranks = Json::array();
  Json steps = Json::array();
  Json empty_steps = Json::array();
  for (const Selection& selection : question.selections) {
    LoadingAverages averages;
    const std::size_t rows = question.limit(selection.steps.size(), "steps a rank, the first");
    for (std::size_t index = 0; selection.listed && index < selection.steps.size(); ++index) {
      const Loading loading = Loading::of(selection.trace, *selection.steps[index]);
      if (!loading.marked) {
        continue;
      }
      overall.add(loading);
      averages.add(loading);
      Json row{{"rank", selection.trace.rank}, {"iteration", selection.steps[index]->iteration}};
      if (loading.queue_size == 0 && averages.empty <= rows) {
        empty_steps.push_back(row);
      }
      if (index < rows) {
        row["step_number"] = selection.steps[index]->number;
        row["wait_us"] = microseconds(loading.wait);
        row["queue_size"] = count_or_null(loading.queue_size);
        steps.push_back(std::move(row));
      }
    }
    if (averages.wait.value()) {
      ranks.push_back(averages.added_to({{"rank", selection.trace.rank}}));
    }
  }
  if (ranks.empty()) {
    question.warn("no data loading is marked in these steps; see trace::data_loading");
    return {};
  }
  if (!overall.queue_size.value()) {
    question.warn("the traces give no queue sizes");
  }
  Json answer = overall.added_to(Json::object());
  answer["empty_queue_steps"] = std::move(empty_steps);
  answer["ranks"] = std::move(ranks);
  answer["steps"] = std::move(steps);
  return answer;
}

}  // namespace rankmesh::detail::profiling
