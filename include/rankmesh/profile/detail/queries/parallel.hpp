// The queries on how computation and communication share the time: parallel_data and parallel_tuning.
#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/analysis/activity.hpp>
#include <rankmesh/profile/detail/json.hpp>
#include <rankmesh/profile/detail/queries/question.hpp>

namespace rankmesh::detail::profiling {

/// Whether any listed rank has a breakdown. Warns of those that have none.
inline bool has_breakdowns(Question& question) {
  std::vector<int> lacking;
  bool any = false;
  for (const Selection& selection : question.selections) {
    if (selection.listed && !Activity::is_known(selection.trace)) {
      lacking.push_back(selection.trace.rank);
    }
    any = any || (selection.listed && Activity::is_known(selection.trace));
  }
  if (!lacking.empty()) {
    question.warn(
        concat("no device events on ", describe_ranks(lacking), ", so computation cannot be told from waiting"));
  }
  return any;
}

/// `whole` also covers the time before the device's first work, and after its last.
inline Json with_breakdown(Json row, const Breakdown& time, const Breakdown& whole) {
  row["span_us"] = microseconds(time.span);
  row["computation_us"] = microseconds(time.computation);
  row["communication_us"] = microseconds(time.communication);
  row["unoverlapped_communication_us"] = microseconds(time.unoverlapped);
  row["device_copy_us"] = microseconds(time.copies());
  row["idle_us"] = microseconds(time.idle);
  row["overlap_pct"] = percent(ratio(time.communication - time.unoverlapped, time.communication));
  row["whole_us"] = microseconds(whole.span);
  row["whole_idle_us"] = microseconds(whole.idle);
  row["data_wait_us"] = microseconds(whole.awaiting_data);
  return row;
}

inline Json parallel_data(Question& question) {
  if (!has_breakdowns(question)) {
    return {};
  }
  Json ranks = Json::array();
  Json steps = Json::array();
  for (const Selection& selection : question.selections) {
    if (!selection.listed || !Activity::is_known(selection.trace)) {
      continue;
    }
    const Activity activity(selection.trace);
    ranks.push_back(with_breakdown({{"rank", selection.trace.rank}}, activity.within(selection.at_work),
                                   activity.within(selection.whole)));
    const std::size_t rows = question.limit(selection.steps.size(), "steps a rank, the first");
    for (std::size_t index = 0; index < rows; ++index) {
      const Step& step = *selection.steps[index];
      steps.push_back(with_breakdown(
          {{"rank", selection.trace.rank}, {"iteration", step.iteration}, {"step_number", step.number}},
          activity.within(IntervalSet(selection.work_of(step))), activity.within(IntervalSet(step.whole))));
    }
  }
  return {{"ranks", std::move(ranks)}, {"steps", std::move(steps)}};
}

class Adviser {
 public:
  explicit Adviser(const Question& question) {
    for (const Selection& selection : question.selections) {
      mode_ = selection.trace.parallel_mode.empty() ? mode_ : selection.trace.parallel_mode;
      if (Activity::is_known(selection.trace) && selection.at_work.length() > 0) {
        add_stage(selection);
      }
    }
  }

  Json advise() {
    check({"data_loading", &Stage::data_wait, "the whole time", &Stage::whole, 0.1},
          "The ranks wait for their input. Load it ahead on more threads or processes, or keep it closer to them.");
    if (mode_ == "model") {
      check({"unoverlapped_communication", &Stage::unoverlapped, "itself plus computation", &Stage::working, 0.1},
            "Communication between the model's shards holds up computation. Shard so that less crosses between ranks, "
            "keep the ranks that exchange most on one host, or start transfers earlier.");
    } else if (mode_ == "pipeline") {
      check({"receive", &Stage::receiving, "the span", &Stage::span, 0.1},
            "Stages sit waiting for their input. Use more and smaller micro-batches, or start receives earlier.");
      check_balance();
    } else {
      check({"unoverlapped_communication", &Stage::unoverlapped, "communication", &Stage::communication, 0.4},
            "Little communication is hidden behind computation. Start each reduction as soon as its data is ready, and "
            "compute meanwhile.");
      check({"idle", &Stage::idle, "the span", &Stage::span, 0.3},
            "The ranks often neither compute nor communicate. Load data ahead, and cut the work between steps.");
    }
    return {{"mode", mode_}, {"advice", std::move(advice_)}};
  }

 private:
  struct Stage : Breakdown {
    int rank = 0;
    bool listed = false;
    Nanos receiving = 0;
    Nanos working = 0;  // computation and unoverlapped communication
    Nanos whole = 0;
    Nanos data_wait = 0;  // in the whole
  };

  /// The share that `part` may have of `whole`.
  struct Rule {
    std::string_view topic;
    Nanos Stage::* part;
    std::string_view basis;
    Nanos Stage::* whole;
    double threshold;
  };

  void add_stage(const Selection& selection) {
    const Activity activity(selection.trace);
    std::vector<Interval> receives;
    for (const Exchange& exchange : selection.trace.exchanges) {
      if (exchange.role == Role::receive && !exchange.in_collective) {
        receives.push_back(exchange);
      }
    }
    const Breakdown time = activity.within(selection.at_work);
    const IntervalSet receiving = IntervalSet(std::move(receives)).without(activity.computation);
    const Breakdown whole = activity.within(selection.whole);
    stages_.push_back({time, selection.trace.rank, selection.listed, receiving.length_within(selection.at_work),
                       time.computation + time.unoverlapped, whole.span, whole.awaiting_data});
  }

  /// Advises if all listed ranks together break the rule.
  void check(const Rule& rule, std::string_view text) {
    Nanos part = 0;
    Nanos whole = 0;
    Json ranks = Json::array();
    for (const Stage& stage : stages_) {
      if (stage.listed) {
        part += stage.*rule.part;
        whole += stage.*rule.whole;
      }
      if (stage.listed && ratio(stage.*rule.part, stage.*rule.whole) > rule.threshold) {
        ranks.push_back(stage.rank);
      }
    }
    if (ratio(part, whole) > rule.threshold) {
      add(rule.topic, text,
          {{"share_pct", percent(ratio(part, whole))},
           {"basis", rule.basis},
           {"threshold_pct", percent(rule.threshold)},
           {"time_us", microseconds(part)},
           {"basis_us", microseconds(whole)},
           {"ranks", std::move(ranks)}});
    }
  }

  void check_balance() {
    constexpr double leeway = 0.2;
    Mean average;
    for (const Stage& stage : stages_) {
      average.add(static_cast<double>(stage.computation));
    }
    Json uneven = Json::array();
    for (const Stage& stage : stages_) {
      const double deviation = ratio(stage.computation, *average.value()).value_or(1) - 1;
      if (stage.listed && std::abs(deviation) > leeway) {
        uneven.push_back({{"rank", stage.rank},
                          {"computation_us", microseconds(stage.computation)},
                          {"deviation_pct", percent(deviation)}});
      }
    }
    if (!uneven.empty()) {
      add("stage_balance", "The stages are uneven. Move work from the longest to the shortest.",
          {{"mean_computation_us", microseconds(std::llround(*average.value()))},
           {"threshold_pct", percent(leeway)},
           {"stages", std::move(uneven)}});
    }
  }

  void add(std::string_view topic, std::string_view text, Json evidence) {
    advice_.push_back({{"topic", topic}, {"text", text}, {"evidence", std::move(evidence)}});
  }

  std::string mode_ = "data";
  std::vector<Stage> stages_;
  Json advice_ = Json::array();
};

inline Json parallel_tuning(Question& question) {
  return has_breakdowns(question) ? Adviser(question).advise() : Json();
}

}  // namespace rankmesh::detail::profiling
