// Proves that a set of ranks wait for each other, and then fails them all or warns.
//
// Reports are made at different times, and say nothing of frames on their way. So one rank proposes the set to its
// members. Each sends every other a marker, and once it has all theirs it has read whatever they had sent. If each is
// then still as it has reported, none can be the first to move: that would take a frame from a member that had moved
// before it. This is Chandy and Lamport's snapshot.
//
// A member passes the verdict on to all others before it fails, so that none takes that failure for the cause.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include <rankmesh/mesh/detail/hangs/inquiry.hpp>
#include <rankmesh/mesh/detail/hangs/own_waits.hpp>
#include <rankmesh/mesh/detail/hangs/wait_text.hpp>
#include <rankmesh/util/log.hpp>

namespace rankmesh::detail {

struct Proposal {
  Ranks members;
  std::string text;
  bool is_certain = false;  // otherwise it ends in a warning
};

class DeadlockProof {
 public:
  DeadlockProof(InquirySender& sender, OwnWaits& own) noexcept : sender_(sender), own_(own) {}

  /// This rank is a member, and `reports` has those of all members.
  void propose(const Proposal& proposal, const WaitReports& reports) {
    if (warned_.contains(pattern_of(proposal.text))) {
      return;
    }
    unconfirmed_.clear();
    const Signature attempt{.count = ++attempts_, .root = sender_.rank()};
    for (const int member : proposal.members) {
      unconfirmed_[member] = reports.at(member)->state;
    }
    tell(proposal.members, Inquiry::proposal, attempt, Payload(proposal).bytes());
    join(attempt, proposal);
  }

  void take(int peer, Inquiry kind, const Signature& attempt, ConstBytes body) {
    sender_.check({attempt.root});
    if (kind == Inquiry::proposal) {
      auto proposal = decode_whole<Proposal>(body);
      sender_.check(proposal.members);
      join(attempt, std::move(proposal));
    } else if (kind == Inquiry::confirmation) {
      count_confirmation(peer, attempt, decode_whole<WaitState>(body));
    } else if (Part* part = part_in(attempt)) {
      kind == Inquiry::marker ? static_cast<void>(part->markers.insert(peer)) : carry_out(attempt, *part);
    }
  }

  /// To be called when the engine has done all that it can.
  void confirm() {
    for (auto& [proposer, part] : parts_) {
      if (part.proposal && !part.program_steps && has_all_markers(part)) {
        part.program_steps = own_.program_steps();
        const Signature attempt{.count = part.attempt, .root = proposer};
        const WaitState state = own_.state();
        proposer == sender_.rank() ? count_confirmation(proposer, attempt, state)
                                   : sender_.send(proposer, Inquiry::confirmation, attempt, Payload(state).bytes());
      }
    }
  }

  /// When this rank last heard of any proof.
  Clock::time_point latest() const noexcept { return latest_; }

 private:
  /// This rank's part in the latest attempt of one proposer.
  struct Part {
    std::uint64_t attempt = 0;
    std::optional<Proposal> proposal{};  // markers may come first
    std::set<int> markers{};
    std::optional<std::uint64_t> program_steps{};  // when it confirmed
  };

  /// Null if a later attempt has begun.
  Part* part_in(const Signature& attempt) {
    latest_ = Clock::now();
    Part& part = parts_[attempt.root];
    if (attempt.count > part.attempt) {
      part = {attempt.count};
    }
    return attempt.count == part.attempt ? &part : nullptr;
  }

  /// None passes over a link that either side has left, as a rank does that is closing.
  bool has_all_markers(const Part& part) const {
    return std::ranges::all_of(part.proposal->members, [&](int member) {
      return member == sender_.rank() || part.markers.contains(member) || sender_.links()[member].outbox.is_sealed();
    });
  }

  void tell(const Ranks& members, Inquiry kind, const Signature& attempt, ConstBytes body = {}) {
    for (const int member : members) {
      if (member != sender_.rank()) {
        sender_.send(member, kind, attempt, body);
      }
    }
  }

  void join(const Signature& attempt, Proposal proposal) {
    if (Part* part = part_in(attempt)) {
      tell(proposal.members, Inquiry::marker, attempt);
      part->proposal = std::move(proposal);
    }
  }

  void count_confirmation(int member, const Signature& attempt, const WaitState& state) {
    const auto reported = unconfirmed_.find(member);
    Part* part = attempt.root == sender_.rank() ? part_in(attempt) : nullptr;
    if (part != nullptr && reported != unconfirmed_.end() && reported->second == state) {
      unconfirmed_.erase(reported);
      if (unconfirmed_.empty()) {
        carry_out(attempt, *part);
      }
    }
  }

  /// The program may have been failed by another proposer's verdict, and have gone on since.
  void carry_out(const Signature& attempt, Part& part) {
    const std::optional<Proposal> proposal = std::exchange(part.proposal, std::nullopt);
    if (proposal && !proposal->is_certain) {
      warned_.insert(pattern_of(proposal->text));
      log_message(LogLevel::warning, proposal->text);
    } else if (proposal) {
      tell(proposal->members, Inquiry::verdict, attempt);
      if (part.program_steps == own_.program_steps()) {
        own_.fail_with_deadlock(proposal->text);
      }
    }
  }

  InquirySender& sender_;
  OwnWaits& own_;
  std::map<int, Part> parts_;  // by proposer
  std::uint64_t attempts_ = 0;
  std::map<int, WaitState> unconfirmed_;  // of this rank's own latest attempt
  std::set<std::string> warned_;
  Clock::time_point latest_;
};

}  // namespace rankmesh::detail
