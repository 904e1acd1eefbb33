// Says how a job ended, in the launcher's last line and its status, from the ranks' reports and exits.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "library.hpp"

namespace rankmesh::cli {

inline constexpr int killed_by_signal = 128;

/// As a shell gives it.
inline int shell_status(const ExitStatus& status) noexcept {
  return status.signal != 0 ? killed_by_signal + status.signal : status.code;
}

class JobOutcome {
 public:
  struct Finding {
    std::string text;
    int status;
  };

  explicit JobOutcome(std::string job) : inbox_(std::move(job)) {}

  int descriptor() const noexcept { return inbox_.descriptor(); }
  void read_reports() { inbox_.deliver_to(blame_); }
  const Blame& blame() const noexcept { return blame_; }

  /// `on_its_own` is false once the launcher has signalled the ranks: a death is then no news.
  void note_exit(int rank, const ExitStatus& status, bool on_its_own) {
    if (on_its_own && shell_status(status) != 0) {
      first_status_ = first_status_.value_or(shell_status(status));
      blame_.accuse({rank});
    }
    exits_[rank] = status;
  }

  /// Clears a rank that has ended badly, and says how it did.
  std::string pardon(int rank, const ExitStatus& status) {
    std::string text = describe(rank, status);
    blame_.pardon(rank);
    exits_[rank] = status;
    return text;
  }

  /// Whether another rank has begun to join a job that this one has not.
  bool is_awaited(int rank) const { return inbox_.joins_of(rank) < inbox_.most_joins(); }

  /// For an awaited rank that has ended. Says how it did.
  std::string excuse(int rank) {
    inbox_.excuse(rank);
    return exits_.at(rank).describe() + " before it joined the job";
  }

  /// Nothing if no rank has aborted the job, or ended badly on its own.
  std::optional<Finding> finding() const {
    if (const std::optional<JobAbort>& abort = blame_.abort()) {
      return Finding{describe_abort(*abort), abort->status};
    }
    const Suspect* cause = blame_.first_cause();
    if (!first_status_ || cause == nullptr) {
      return std::nullopt;
    }
    const ExitStatus exit = exits_.contains(cause->rank) ? exits_.at(cause->rank) : ExitStatus{};
    return Finding{describe(cause->rank, exit), shell_status(exit) != 0 ? shell_status(exit) : *first_status_};
  }

 private:
  std::string describe(int rank, const ExitStatus& status) const {
    const Suspect* suspect = blame_.find(rank);
    return concat(suspect != nullptr ? suspect->preface() : "", "rank ", rank, " ", status.describe(),
                  suspect != nullptr ? suspect->account : "");
  }

  ReportInbox inbox_;
  Blame blame_;
  std::map<int, ExitStatus> exits_;
  std::optional<int> first_status_;
};

}  // namespace rankmesh::cli
