// Finds the failure that came first, from the ranks' reports and from how they ended.
#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include <rankmesh/launch/detail/local/child.hpp>
#include <rankmesh/launch/detail/rank_report.hpp>

namespace rankmesh::cli {

/// As a shell gives it.
inline int shell_status(const detail::ExitStatus& status) noexcept {
  constexpr int killed = 128;
  return status.signal != 0 ? killed + status.signal : status.code;
}

class Blame {
 public:
  struct Finding {
    std::string text;
    int status;
  };

  explicit Blame(std::string job)
      : job_(std::move(job)),
        socket_(::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "open a socket") {
    const detail::SocketAddress address = detail::report_address(job_);
    if (::bind(socket_.get(), address.get(), address.size) != 0) {
      detail::throw_system_error("listen for the ranks' reports");
    }
  }

  int descriptor() const noexcept { return socket_.get(); }

  void read_reports() {
    std::string datagram(2 * detail::max_reason_bytes, '\0');
    ssize_t size = 0;
    while ((size = ::recv(socket_.get(), datagram.data(), datagram.size(), 0)) >= 0) {
      if (const auto report = parse(detail::bytes_of_text(datagram).first(static_cast<std::size_t>(size)))) {
        note_report(*report);
      }
    }
  }

  /// `on_its_own` is false once the launcher has signalled the ranks: a death is then no news.
  void note_exit(int rank, const detail::ExitStatus& status, bool on_its_own) {
    if (on_its_own && shell_status(status) != 0) {
      first_status_ = first_status_.value_or(shell_status(status));
      suspects_.try_emplace(rank, Suspect{.time = detail::Clock::now().time_since_epoch().count()});
    }
    if (const auto found = suspects_.find(rank); found != suspects_.end()) {
      found->second.status = status;
    }
  }

  /// Nothing if no rank has ended badly on its own.
  std::optional<Finding> finding() const {
    if (!first_status_ || suspects_.empty()) {
      return std::nullopt;
    }
    const auto& [rank, suspect] = *std::ranges::min_element(
        suspects_, {}, [](const auto& entry) { return std::tuple(entry.second.is_echo, entry.second.time); });
    const int status = shell_status(suspect.status);
    return Finding{describe(rank, suspect), status != 0 ? status : *first_status_};
  }

  /// Clears a rank that has ended badly, and says how it did.
  std::string pardon(int rank, const detail::ExitStatus& status) {
    Suspect suspect = std::move(suspects_[rank]);
    suspects_.erase(rank);
    suspect.status = status;
    return describe(rank, suspect);
  }

 private:
  struct Suspect {
    bool is_echo = false;
    detail::Clock::rep time = 0;
    std::optional<std::string> thrown{};
    detail::ExitStatus status{};
  };

  static std::string describe(int rank, const Suspect& suspect) {
    return detail::concat("rank ", rank, " ", suspect.status.describe(),
                          suspect.thrown ? " after it threw: " + *suspect.thrown : "");
  }

  std::optional<detail::RankReport> parse(ConstBytes bytes) const {
    try {
      auto report = detail::decode_payload<detail::RankReport>(bytes);
      return report.job == job_ ? std::optional(std::move(report)) : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  void note_report(const detail::RankReport& report) {
    if (report.event == detail::RankEvent::joining) {
      suspects_.erase(report.rank);
    } else {
      suspects_.try_emplace(report.rank, Suspect{report.event == detail::RankEvent::echo, report.time, report.text});
    }
  }

  std::string job_;
  detail::Descriptor socket_;
  std::map<int, Suspect> suspects_;
  std::optional<int> first_status_;
};

}  // namespace rankmesh::cli
