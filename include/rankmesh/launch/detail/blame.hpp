// Decides, for every launcher, which rank's failure or abort is the one that ended a job.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/settings.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/util/detail/settings.hpp>
#include <rankmesh/util/detail/text.hpp>

namespace rankmesh::detail {

/// A rank that has failed.
struct Suspect {
  int rank = 0;
  /// In the launcher's own words.
  std::string account{};
  /// Whether it failed only because another had.
  bool is_echo = false;
  Clock::time_point time = Clock::now();
  /// The rank that was stopped, dead or computing, if that is why this one failed.
  int culprit = -1;

  int blamed() const noexcept { return culprit >= 0 ? culprit : rank; }

  /// What comes before the launcher's words on this rank.
  std::string preface() const {
    if (culprit < 0) {
      return "";
    }
    return is_echo ? concat("because of rank ", culprit, ", ")
                   : concat("rank ", culprit, " was stopped or still computing, and so ");
  }
};

class Blame {
 public:
  /// Only a rank's first failure counts.
  void accuse(Suspect suspect) {
    if (find(suspect.rank) == nullptr) {
      suspects_.push_back(std::move(suspect));
    }
  }

  void pardon(int rank) {
    std::erase_if(suspects_, [rank](const Suspect& suspect) { return suspect.rank == rank; });
  }

  /// Null if the rank is not accused.
  const Suspect* find(int rank) const noexcept {
    const auto found = std::ranges::find(suspects_, rank, &Suspect::rank);
    return found != suspects_.end() ? &*found : nullptr;
  }

  /// The earliest failure that is no echo, or else the earliest echo; null if there is none.
  const Suspect* first_cause() const noexcept {
    const Suspect* first = nullptr;
    for (const Suspect& suspect : suspects_) {
      if (first == nullptr || std::tie(suspect.is_echo, suspect.time) < std::tie(first->is_echo, first->time)) {
        first = &suspect;
      }
    }
    return first;
  }

  /// Every rank that hears of an abort reports it, and two ranks may each make one. The first report counts.
  void note_abort(JobAbort abort) {
    if (!abort_) {
      abort_ = std::move(abort);
    }
  }

  /// An abort is the program's own verdict, and so comes before any failure.
  const std::optional<JobAbort>& abort() const noexcept { return abort_; }

 private:
  std::vector<Suspect> suspects_;
  std::optional<JobAbort> abort_;
};

inline std::string describe_abort(const JobAbort& abort) {
  const std::string_view text = trim_blanks(abort.text);
  return concat("rank ", abort.rank, " aborted the job with status ", abort.status, text.empty() ? "" : ": ", text);
}

/// The latest time at which to stop the ranks, as it looks now. The caller of an abort has yet to tell its peers, and
/// each that hears has yet to write out what it has buffered.
inline Clock::time_point stop_time_after_abort(bool caller_is_running) noexcept {
  constexpr std::chrono::seconds for_the_caller(1);
  constexpr std::chrono::milliseconds for_its_peers(100);
  return caller_is_running ? deadline_after(for_the_caller) : deadline_after(for_its_peers);
}

}  // namespace rankmesh::detail
