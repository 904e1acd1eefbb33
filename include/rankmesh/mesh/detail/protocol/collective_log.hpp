// A communicator's record of its collectives: which came when, whether the ranks agree on them, and which have failed.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include <rankmesh/mesh/detail/protocol/completion.hpp>
#include <rankmesh/util/detail/containers/intrusive_list.hpp>
#include <rankmesh/wire/detail/signature.hpp>

namespace rankmesh::detail {

class CollectiveLog {
 public:
  static constexpr std::uint64_t remembered = 64;

  /// One collective. The log knows it while it runs, and for the next few.
  struct Entry {
    std::uint64_t number = 0;  // from 1
    Signature signature{};
    std::uint32_t digest = 0;  // of this signature and all before it
    ListHook<Entry> hook{};
  };

  /// What a peer says that it has called.
  struct Claim {
    int peer;
    std::uint64_t number;
    Signature signature;
  };

  void begin(Entry& entry) noexcept {
    const Signature& signature = entry.signature;
    const std::uint64_t call = std::uint64_t{static_cast<std::uint32_t>(signature.root)} << 32 |
                               static_cast<std::uint64_t>(signature.call) << 16 |
                               static_cast<std::uint64_t>(signature.reduction);
    digest_ = mix_bits(digest_ + signature.type, std::rotl(signature.count, 8) + call * 3);
    entry.digest = static_cast<std::uint32_t>(digest_);
    entry.number = ++started_;
    history_[entry.number % remembered] = signature;
    running_.push_back(entry);
  }

  /// Lets `entry` stand for a running collective whose first entry is about to be destroyed.
  void transfer(const Entry& first, Entry& entry) noexcept {
    entry.number = first.number;
    entry.digest = first.digest;
    running_.push_back(entry);
  }

  std::uint64_t latest_number() const noexcept { return started_; }
  bool has_started(std::uint64_t number) const noexcept { return number <= started_; }

  /// This rank's signature for a collective that it has started, or null if that is forgotten.
  const Signature* find(std::uint64_t number) noexcept {
    if (number > 0 && started_ - number < remembered) {
      return &history_[number % remembered];
    }
    for (const Entry& entry : running_) {
      if (entry.number == number) {
        return &entry.signature;
      }
    }
    return nullptr;
  }

  /// The mismatch between `claim` and what `rank`, whose log this is, has called; null if they agree.
  FailurePtr audit(int rank, const Claim& claim) {
    const Signature* ours = find(claim.number);
    return ours != nullptr && *ours == claim.signature ? nullptr : mismatch(rank, claim, ours);
  }

  /// Keeps a claim about a collective that this rank has yet to start.
  void defer(const Claim& claim) { deferred_.push_back(claim); }

  /// Audits and forgets the deferred claims that have come due.
  FailurePtr audit_deferred(int rank) { return deferred_.empty() ? nullptr : audit_due(rank); }

  /// Fails collective `number` and every later one. The first cause stays.
  void fail(std::uint64_t number, const FailurePtr& failure) noexcept {
    failure_ = failure_ ? failure_ : failure;
    failed_from_ = std::min(failed_from_, number);
  }

  bool has_failed(std::uint64_t number) const noexcept { return number >= failed_from_; }
  const FailurePtr& failure() const noexcept { return failure_; }
  std::uint64_t failed_from() const noexcept { return failed_from_; }

  /// True if the other ranks have yet to hear from this one how far the failure reaches.
  bool take_announcement() noexcept { return std::exchange(announced_from_, failed_from_) != failed_from_; }

 private:
  static constexpr std::uint64_t never = ~std::uint64_t{0};

  [[gnu::cold, gnu::noinline]] FailurePtr audit_due(int rank) {
    FailurePtr failure;
    std::erase_if(deferred_, [&](const Claim& claim) {
      if (has_started(claim.number) && !failure) {
        failure = audit(rank, claim);
      }
      return has_started(claim.number);
    });
    return failure;
  }

  [[gnu::cold, gnu::noinline]] FailurePtr mismatch(int rank, const Claim& claim, const Signature* ours) const {
    const Difference difference = ours != nullptr
                                      ? difference_between(claim.signature, *ours)
                                      : Difference{"called", concat(name_of(claim.signature.call)), "something else"};
    const std::string where = concat("in collective #", claim.number, ", ");
    const std::string theirs = concat("rank ", claim.peer, " ", difference.verb, " ", difference.theirs);
    return make_failure(Errc::mismatch, claim.peer,
                        concat(ours != nullptr && is_latest_running(claim.number) ? "" : where, theirs, ", this rank ",
                               difference.ours),
                        concat(where, theirs, ", rank ", rank, " ", difference.ours));
  }

  bool is_latest_running(std::uint64_t number) const noexcept { return number == started_ && !running_.empty(); }

  std::uint64_t started_ = 0;
  std::uint64_t digest_ = 0;
  std::uint64_t failed_from_ = never;
  std::uint64_t announced_from_ = never;
  FailurePtr failure_;
  IntrusiveList<Entry, &Entry::hook> running_;
  std::vector<Claim> deferred_;
  std::array<Signature, remembered> history_{};
};

}  // namespace rankmesh::detail
