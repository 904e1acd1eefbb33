// One rank's share in explaining hangs: it answers the others' questions, and asks its own during a long wait.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <utility>

#include <rankmesh/mesh/detail/hangs/deadlock_search.hpp>
#include <rankmesh/mesh/detail/hangs/wait_chain.hpp>
#include <rankmesh/mesh/detail/protocol/frame_handler.hpp>

namespace rankmesh::detail {

class HangWatch final : public InquiryListener {
 public:
  /// The search for a deadlock begins once a wait has lasted for `period`, and is repeated as often. That is borrowed.
  HangWatch(Links& links, OwnWaits& own, const Clock::duration& period) noexcept
      : sender_(links), own_(own), period_(period), search_(sender_, own, proof_, period) {}

  WaitChain& chain() noexcept { return chain_; }
  std::uint64_t frames_taken() const noexcept { return frames_taken_; }

  void begin_wait(Clock::time_point now) noexcept { search_.restart(now); }

  /// To be called when the engine has done all that it can. Gives the time at which to call it again, unless a frame
  /// comes first. That is `now` if it has sent anything.
  Clock::time_point attend(Clock::time_point now) {
    if (const std::uint64_t steps = own_.steps(); std::exchange(steps_, steps) != steps) {
      last_step_ = now;
    }
    const bool has_news = std::exchange(frames_attended_, frames_taken_) != frames_taken_;
    if (!has_news && askers_.empty() && search_.is_resting() && now < search_.next_search()) {
      return search_.next_search();
    }
    const std::uint64_t sent_before = sender_.frames_sent();
    answer(now);
    const Clock::time_point next = search_.advance(now);
    proof_.confirm();
    return sender_.frames_sent() != sent_before || !askers_.empty() ? now : next;
  }

 private:
  [[gnu::cold]] void on_inquiry(int peer, const FrameHeader& header, ConstBytes body) override {
    ++frames_taken_;
    const auto kind = static_cast<Inquiry>(header.tag);
    const auto purpose = static_cast<Purpose>(header.signature.count);
    if (kind == Inquiry::question) {
      askers_.emplace(purpose, peer);
    } else if (kind != Inquiry::answer) {
      proof_.take(peer, kind, header.signature, body);
    } else if (purpose == Purpose::blame) {
      chain_.take_answer(peer, body);
    } else if (purpose == Purpose::exploration) {
      search_.take_exploration(peer, body);
    } else {
      search_.take_details(peer, body);
    }
  }

  [[gnu::cold]] void answer(Clock::time_point now) {
    if (askers_.empty()) {
      return;
    }
    const bool wants_details = askers_.rbegin()->first >= Purpose::details;
    std::optional<WaitReport> report = wants_details ? own_.detailed_report() : WaitReport{own_.state()};
    if (report) {
      report->has_lasted = now - last_step_ >= period_ / 2;
      const Payload body(*report);
      for (const auto& [purpose, peer] : std::exchange(askers_, {})) {
        sender_.send(peer, Inquiry::answer, {.count = static_cast<std::uint64_t>(purpose)}, body.bytes());
      }
    }
  }

  InquirySender sender_;
  OwnWaits& own_;
  const Clock::duration& period_;
  WaitChain chain_{sender_};
  DeadlockProof proof_{sender_, own_};
  DeadlockSearch search_;
  std::set<std::pair<Purpose, int>> askers_;
  std::uint64_t frames_taken_ = 0;
  std::uint64_t frames_attended_ = 0;
  std::uint64_t steps_ = 0;
  Clock::time_point last_step_;
};

}  // namespace rankmesh::detail
