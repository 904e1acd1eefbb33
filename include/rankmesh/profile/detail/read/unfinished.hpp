// Finds the wait that each rank never got past: the one in which its trace ends, or one whose error it did not outlive.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include <rankmesh/profile/detail/model.hpp>

namespace rankmesh::detail::profiling {

/// The most that lies between the records of a wait that has given up and of its repetition.
inline constexpr Nanos time_to_retry = 20 * millisecond;

/// When the rank last got something from others. A send proves nothing, since it may only have been buffered.
inline Nanos last_progress_of(const RankTrace& trace) noexcept {
  Nanos last = trace.life.start;
  for (const Exchange& exchange : trace.exchanges) {
    if (!exchange.failed && !exchange.in_collective && exchange.role != Role::send) {
      last = std::max(last, exchange.background ? exchange.start : exchange.end);
    }
  }
  return last;
}

/// A wait is recorded in pieces if it comes to be for another rank, if another coroutine runs meanwhile, or if the
/// program gives up and tries again. This joins `last` to those before it.
inline LongWait whole_of(std::vector<LongWait>::const_iterator last, const RankTrace& trace) {
  const Nanos last_progress = last_progress_of(trace);
  LongWait whole = *last;
  Awaited& operation = whole.operations.front();
  const auto is_same = [&](const Awaited& other) {
    return other.call == operation.call && other.site == operation.site;
  };
  for (auto piece = last; piece != trace.long_waits.begin();) {
    --piece;
    const bool was_retried =
        operation.may_end && piece->end + time_to_retry >= whole.start && piece->end > last_progress;
    if (std::ranges::none_of(piece->operations, is_same) || (piece->end < whole.start && !was_retried)) {
      break;
    }
    operation.may_end = operation.may_end || piece->end == whole.start;  // by the other coroutine's doing
    whole.start = std::min(whole.start, piece->start);
  }
  return whole;
}

/// Nothing if the error names no rank, and came too soon for the wait to be recorded.
inline std::optional<LongWait> wait_ended_by(const RaisedError& error, const RankTrace& trace) {
  constexpr Nanos time_to_raise = 100 * millisecond;
  const auto later = std::ranges::upper_bound(trace.long_waits, error.time, {}, &LongWait::end);
  if (later != trace.long_waits.begin() && later[-1].end + time_to_raise >= error.time &&
      std::ranges::count(later[-1].operations, error.site, &Awaited::site) > 0) {
    return whole_of(later - 1, trace);
  }
  if (error.peer < 0) {
    return std::nullopt;
  }
  LongWait wait{{error.time, error.time}, {{.call = error.call, .site = error.site, .peer = error.peer}}};
  for (const Exchange& exchange : trace.exchanges) {
    if (exchange.failed && !exchange.background && exchange.site == error.site && exchange.start <= error.time) {
      wait.start = exchange.start;
    }
  }
  return wait;
}

/// The last flush may have come just as the wait was about to be repeated.
inline bool ends_in_wait(const RankTrace& trace) noexcept {
  if (trace.long_waits.empty()) {
    return false;
  }
  const LongWait& last = trace.long_waits.back();
  return !last.is_over || (trace.ends_early && last.operations.front().may_end &&
                           last.end + time_to_retry >= trace.life.end && last_progress_of(trace) <= last.start);
}

inline std::optional<UnfinishedWait> unfinished_wait_of(const RankTrace& trace) {
  if (ends_in_wait(trace)) {
    UnfinishedWait open{whole_of(trace.long_waits.end() - 1, trace)};
    open.end = trace.failed_at.value_or(trace.life.end);
    return open;
  }
  const Nanos last_progress = trace.errors.empty() ? 0 : last_progress_of(trace);
  for (const RaisedError& error : trace.errors) {
    if (error.time < last_progress) {
      continue;
    }
    if (const std::optional<LongWait> wait = wait_ended_by(error, trace)) {
      return UnfinishedWait{*wait, error.cause, error.peer};
    }
  }
  return std::nullopt;
}

/// The wait also becomes a span, named after its call, so that it does not count as computation.
inline void find_unfinished_wait(RankTrace& trace, Names& names) {
  trace.unfinished = unfinished_wait_of(trace);
  if (trace.unfinished) {
    const std::string_view call = names[trace.unfinished->operations.front().call];
    trace.spans.push_back({*trace.unfinished, -1, names.intern(call.substr(0, call.find_first_of(" ,"))), Work::wait});
    sort_by_start(trace.spans);
  }
}

}  // namespace rankmesh::detail::profiling
