// The frames in which ranks ask each other about their waits, and what one rank has been told.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include <rankmesh/mesh/detail/hangs/wait_report.hpp>
#include <rankmesh/mesh/detail/protocol/links.hpp>
#include <rankmesh/util/detail/clock.hpp>
#include <rankmesh/wire/detail/payload.hpp>

namespace rankmesh::detail {

/// The `tag` of a frame of the kind `inquiry`.
enum class Inquiry : std::uint8_t {
  question,      ///< what do you wait for? `count` is the `Purpose`
  answer,        ///< the body is a `WaitReport`
  proposal,      ///< attempt `count` of rank `root` to prove a deadlock; the body is a `Proposal`
  marker,        ///< everything that the sender had sent when it got that proposal came before this
  confirmation,  ///< the sender has all markers; the body is its `WaitState`
  verdict,       ///< the proposal holds
};

/// Each has its own questions and answers.
enum class Purpose : std::uint8_t { blame, exploration, details };

class InquirySender {
 public:
  explicit InquirySender(Links& links) noexcept : links_(links) {}

  int rank() const noexcept { return links_.rank(); }
  int size() const noexcept { return links_.size(); }
  Links& links() const noexcept { return links_; }
  std::uint64_t frames_sent() const noexcept { return frames_sent_; }

  /// A body past the limit of a frame is never sent, which its reader takes as it takes any rank's silence.
  void send(int peer, Inquiry kind, const Signature& subject, ConstBytes body = {}) {
    if (body.size() <= max_chunk_bytes) {
      ++frames_sent_;
      links_[peer].outbox.send_control(
          {.kind = FrameKind::inquiry, .tag = static_cast<std::uint64_t>(kind), .signature = subject}, body);
    }
  }

  /// Throws unless a peer has given ranks of this job, in order.
  void check(const Ranks& ranks) const {
    if (!std::ranges::is_sorted(ranks) || (!ranks.empty() && (ranks.front() < 0 || ranks.back() >= size()))) {
      throw Error(Errc::protocol, "it named ranks that this job does not have");
    }
  }

 private:
  Links& links_;
  std::uint64_t frames_sent_ = 0;
};

/// A rank answers only when it has nothing else to do. One that computes is asked once, however long that takes.
class Answers {
 public:
  Answers(InquirySender& sender, Purpose purpose) noexcept : sender_(sender), purpose_(purpose) {}

  /// Asks another rank, unless it has answered since that time or has yet to.
  void ask(int peer, Clock::time_point since) {
    if (peer != sender_.rank() && report_of(peer, since) == nullptr && !peers_[peer].asked) {
      peers_[peer].asked = Clock::now();
      sender_.send(peer, Inquiry::question, {.count = static_cast<std::uint64_t>(purpose_)});
    }
  }

  const WaitReport& take(int peer, ConstBytes body) {
    auto report = decode_whole<WaitReport>(body);
    for (const Wait& wait : report.state.waits) {
      if (wait.empty() || std::ranges::any_of(wait, &Need::empty)) {
        throw Error(Errc::protocol, "it said that it waits for nobody");
      }
      std::ranges::for_each(wait, [&](const Need& need) { sender_.check(need); });
    }
    latest_ = Clock::now();
    return (peers_[peer] = {std::nullopt, latest_, std::move(report)}).report;
  }

  /// When the last one came.
  Clock::time_point latest() const noexcept { return latest_; }

  /// Null unless the rank is still there, and has answered since that time.
  const WaitReport* report_of(int peer, Clock::time_point since) const {
    const auto found = peers_.find(peer);
    const bool is_fresh = found != peers_.end() && found->second.answered >= since;
    return is_fresh && sender_.links().ending_of(peer) == Ending::none ? &found->second.report : nullptr;
  }

  WaitReports all_since(Clock::time_point since) const {
    WaitReports reports;
    for (const auto& [peer, entry] : peers_) {
      if (const WaitReport* report = report_of(peer, since)) {
        reports.emplace_hint(reports.end(), peer, report);
      }
    }
    return reports;
  }

  bool is_silent_since(int peer, Clock::time_point time) const {
    const auto found = peers_.find(peer);
    return found != peers_.end() && found->second.asked.value_or(Clock::time_point::max()) <= time;
  }

 private:
  struct Entry {
    std::optional<Clock::time_point> asked;  // while the answer is awaited
    Clock::time_point answered = Clock::time_point::min();
    WaitReport report;
  };

  InquirySender& sender_;
  Purpose purpose_;
  std::map<int, Entry> peers_;
  Clock::time_point latest_;
};

}  // namespace rankmesh::detail
