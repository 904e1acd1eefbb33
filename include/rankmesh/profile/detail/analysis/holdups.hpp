// What an awaited rank was doing when another's wait for it came to an end.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

#include <rankmesh/profile/detail/model.hpp>

namespace rankmesh::detail::profiling {

/// Those that explain a wait best come first.
enum class Holdup : std::uint8_t { dead, stopped, failed, untraced, computing, finished, waiting };

class Holdups {
 public:
  explicit Holdups(const Traces& traces) : traces_(traces) {
    for (const RankTrace& trace : traces.ranks) {
      if (trace.unfinished && trace.unfinished->cause == Cause::loss) {
        Nanos& noticed = missed_.try_emplace(trace.unfinished->blamed, trace.unfinished->end).first->second;
        noticed = std::min(noticed, trace.unfinished->end);
      }
    }
  }

  /// The ranks whose loss has ended a wait, and when it first did.
  const std::map<int, Nanos>& missed() const noexcept { return missed_; }

  Holdup of(int rank, const UnfinishedWait& wait) const {
    if (!traces_.has(rank)) {
      return Holdup::untraced;
    }
    const RankTrace& trace = traces_.of(rank);
    const bool is_missed = was_missed(rank, wait);
    const bool said_goodbye = trace.failed_at || !trace.ends_early;
    if (said_goodbye && (is_missed || trace.failed_at.value_or(trace.life.end) <= wait.end)) {
      const bool had_waited = trace.unfinished && trace.unfinished->start <= wait.end;
      return had_waited ? Holdup::waiting : trace.failed_at ? Holdup::failed : Holdup::finished;
    }
    // A death is noticed soon, so a rank that was long silent during the wait had been stopped first.
    const Nanos last_sign = last_sign_of(trace, wait.end);
    if (is_missed ? wait.end - std::max(last_sign, wait.start) > time_to_miss : wait.end - last_sign > silence) {
      return Holdup::stopped;
    }
    if (trace.unfinished && was_still_in(*trace.unfinished, wait, is_missed)) {
      return Holdup::waiting;
    }
    return is_missed ? Holdup::dead : Holdup::computing;
  }

  /// When, up to `time`, the rank's process was last seen to run. It is sampled whatever the program does.
  static Nanos last_sign_of(const RankTrace& trace, Nanos time) noexcept {
    const auto later = std::ranges::upper_bound(trace.samples, time, {}, &Sample::end);
    const Nanos sampled = later == trace.samples.begin() ? trace.life.start : later[-1].end;
    return trace.life.end <= time ? trace.life.end : sampled;
  }

 private:
  static constexpr Nanos between_flushes = 100 * millisecond;
  static constexpr Nanos silence = 4 * between_flushes;
  static constexpr Nanos time_to_miss = 10 * between_flushes;

  bool was_missed(int rank, const UnfinishedWait& wait) const {
    const auto found = missed_.find(rank);
    return found != missed_.end() && found->second <= wait.end + between_flushes && wait.cause != Cause::timeout;
  }

  /// A rank may have died of the very message that ended its wait, before that was flushed. So the wait of a dead rank
  /// counts only if it was recorded to go on well into the other's.
  static bool was_still_in(const UnfinishedWait& own, const UnfinishedWait& other, bool is_dead) noexcept {
    if (own.start > other.end) {
      return false;
    }
    if (own.cause != Cause::none) {
      return is_dead || own.end + silence >= other.end;
    }
    return !is_dead || own.end >= other.start + between_flushes / 2;
  }

  const Traces& traces_;
  std::map<int, Nanos> missed_;
};

}  // namespace rankmesh::detail::profiling
