// How one rank spent its time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include <rankmesh/profile/detail/model.hpp>

namespace rankmesh::detail::profiling {

/// The span is the sum of computation, unoverlapped communication, copies and idleness.
struct Breakdown {
  Nanos span = 0;
  Nanos computation = 0;
  Nanos communication = 0;
  Nanos unoverlapped = 0;
  Nanos idle = 0;
  Nanos awaiting_data = 0;  // of the idleness, or of communication in the background

  Nanos copies() const noexcept { return span - computation - unoverlapped - idle; }
};

struct Activity {
  /// Without device events, PyTorch's traces do not tell computing from waiting.
  static bool is_known(const RankTrace& trace) noexcept { return trace.is_ours || trace.on_device.exists(); }

  explicit Activity(const RankTrace& trace) : whole(trace.whole()), computation(computation_of(trace)) {
    std::vector<Interval> in_flight;
    in_flight.reserve(trace.exchanges.size());
    for (const Exchange& exchange : trace.exchanges) {
      if (!exchange.in_collective && !exchange.on_host) {
        in_flight.push_back(exchange);
      }
    }
    if (trace.unfinished) {
      in_flight.push_back(*trace.unfinished);
    }
    communication = IntervalSet(std::move(in_flight));
    unoverlapped = communication.without(computation);
    idle = whole.without(computation).without(communication).without(spans_of(trace, Work::device_copy));
    // A host that loads while its device works holds nothing up.
    awaiting_data = spans_of(trace, Work::loading).shared_with(trace.on_device.exists() ? idle : whole);
  }

  Breakdown within(const IntervalSet& windows) const noexcept {
    return {whole.length_within(windows),         computation.length_within(windows),
            communication.length_within(windows), unoverlapped.length_within(windows),
            idle.length_within(windows),          awaiting_data.length_within(windows)};
  }

  static IntervalSet computation_of(const RankTrace& trace) {
    return trace.is_ours ? IntervalSet(trace.life).without(pauses_of(trace)) : spans_of(trace, Work::kernel);
  }

  static IntervalSet spans_of(const RankTrace& trace, Work work) {
    std::vector<Interval> chosen;
    for (const Span& span : trace.spans) {
      if (span.work == work) {
        chosen.push_back(span);
      }
    }
    return IntervalSet(std::move(chosen));
  }

  IntervalSet whole;
  IntervalSet computation;
  IntervalSet communication;
  IntervalSet unoverlapped;
  IntervalSet idle;
  IntervalSet awaiting_data;

 private:
  /// A rank computes unless it awaits an operation or its data, or is between two steps and in no region.
  static IntervalSet pauses_of(const RankTrace& trace) {
    const IntervalSet steps(std::vector<Interval>(trace.steps.begin(), trace.steps.end()));
    const IntervalSet gaps = IntervalSet(steps.hull()).without(steps);
    std::vector<Interval> pauses;
    if (!gaps.pieces().empty()) {
      pauses = gaps.without(spans_of(trace, Work::region)).pieces();
    }
    pauses.reserve(pauses.size() + trace.exchanges.size());
    for (const Span& span : trace.spans) {
      if (span.work == Work::wait || span.work == Work::loading) {
        pauses.push_back(span);
      }
    }
    for (const Exchange& exchange : trace.exchanges) {
      if (!exchange.background && !exchange.in_collective) {
        pauses.push_back(exchange);
      }
    }
    return IntervalSet(std::move(pauses));
  }
};

/// Time by the name of what a rank was doing. The empty name is for time in nothing named.
using TimeByName = std::map<std::string_view, Nanos>;

/// The greatest entry; the empty name and zero if there is none.
inline std::pair<std::string_view, Nanos> greatest(const TimeByName& times) noexcept {
  std::pair<std::string_view, Nanos> best;
  for (const auto& entry : times) {
    best = entry.second > best.second ? std::pair(entry.first, entry.second) : best;
  }
  return best;
}

/// What a rank was doing at each moment: of its regions and operations, the one that began last.
class Labels {
 public:
  struct Label : Interval {
    NameId name;
  };

  Labels(const Traces& traces, const RankTrace& trace) : names_(traces.names) {
    labels_.reserve(2 * (trace.spans.size() + trace.exchanges.size()));
    auto span = trace.spans.begin();
    const auto enter_spans_until = [&](Nanos time) {
      for (; span != trace.spans.end() && span->start <= time; ++span) {
        enter({*span, span->name});
      }
    };
    for (const Exchange& exchange : trace.exchanges) {
      enter_spans_until(exchange.start);
      if (!exchange.background && !exchange.in_collective) {
        enter({exchange, exchange.call()});
      }
    }
    enter_spans_until(trace.life.end);
    advance_to(trace.life.end);
  }

  const std::vector<Label>& all() const noexcept { return labels_; }

  void add_up(Interval window, TimeByName& times) const {
    Nanos unnamed = window.length();
    for (const Label& label : touching(labels_, window)) {
      const Nanos shared = label.within(window).length();
      times[names_[label.name]] += shared;
      unnamed -= shared;
    }
    times[""] += unnamed;
  }

 private:
  void enter(const Label& label) {
    advance_to(label.start);
    open_.push_back(label);
  }

  void advance_to(Nanos time) {
    for (; !open_.empty(); open_.pop_back()) {
      const Label& inner = open_.back();
      if (const Nanos until = std::min(inner.end, time); until > now_) {
        labels_.push_back({{now_, until}, inner.name});
        now_ = until;
      }
      if (inner.end > time) {
        break;
      }
    }
    now_ = time;
  }

  const Names& names_;
  std::vector<Label> labels_;
  std::vector<Label> open_;
  Nanos now_ = 0;
};

}  // namespace rankmesh::detail::profiling
