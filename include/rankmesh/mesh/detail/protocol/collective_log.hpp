// A communicator's record of its collectives: which came when, whether the ranks agree on them, and which have failed.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include <rankmesh/mesh/detail/protocol/log_summary.hpp>
#include <rankmesh/util/detail/containers/intrusive_multimap.hpp>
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

  void begin(Entry& entry) {
    if (!running_.empty() && running_.front()->number + remembered <= started_ + 1) [[unlikely]] {
      set_oldest_aside();
    }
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
    ++unsucceeded_;
  }

  /// For an entry from `transfer`.
  void end(Entry& entry, bool succeeded) noexcept {
    entry.hook.unlink();
    unsucceeded_ -= succeeded ? 1 : 0;
  }

  /// It is empty unless all have succeeded. A program that has been given an error knows that something is wrong.
  LogSummary summarize() const noexcept {
    if (unsucceeded_ > 0) {
      return {};
    }
    LogSummary summary{started_, digest_};
    for (std::uint64_t number = summary.first_listed(); number <= started_; ++number) {
      summary.latest[number % LogSummary::listed] = history_[number % remembered];
    }
    return summary;
  }

  std::uint64_t latest_number() const noexcept { return started_; }
  bool has_started(std::uint64_t number) const noexcept { return number <= started_; }

  /// This rank's signature for a collective that it has started, or null if that is forgotten.
  const Signature* find(std::uint64_t number) noexcept {
    if (number > 0 && started_ - number < remembered) {
      return &history_[number % remembered];
    }
    const Entry* entry = long_running_ != nullptr ? long_running_->find(number) : nullptr;
    return entry != nullptr ? &entry->signature : nullptr;
  }

  /// The mismatch between `claim` and what `rank`, whose log this is, has called; null if they agree.
  FailurePtr audit(int rank, const Claim& claim) {
    const Signature* ours = find(claim.number);
    return ours != nullptr && *ours == claim.signature
               ? nullptr
               : mismatch_between(rank, ours, claim, claim.number == started_ && !running_.empty());
  }

  /// Keeps a claim about a collective that this rank has yet to start.
  void defer(const Claim& claim) { deferred_.emplace(claim.number, claim); }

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
  using ByNumber = IntrusiveMultimap<Entry, &Entry::hook, &Entry::number>;

  static constexpr std::uint64_t never = ~std::uint64_t{0};

  [[gnu::cold, gnu::noinline]] FailurePtr audit_due(int rank) {
    FailurePtr failure;
    while (!deferred_.empty() && has_started(deferred_.begin()->first)) {
      failure = failure ? failure : audit(rank, deferred_.begin()->second);
      deferred_.erase(deferred_.begin());
    }
    return failure;
  }

  /// The history is about to lose its signature.
  [[gnu::noinline]] void set_oldest_aside() {
    if (long_running_ == nullptr) {
      long_running_ = std::make_unique<ByNumber>();
    }
    long_running_->add(*running_.front());
  }

  std::uint64_t started_ = 0;
  std::uint64_t digest_ = 0;
  std::uint64_t failed_from_ = never;
  std::uint64_t announced_from_ = never;
  FailurePtr failure_;
  std::uint64_t unsucceeded_ = 0;               // operations that are running, or have failed
  IntrusiveList<Entry, &Entry::hook> running_;  // oldest first, unless they are too old for the history
  std::unique_ptr<ByNumber> long_running_;
  std::multimap<std::uint64_t, Claim> deferred_;  // by number
  std::array<Signature, remembered> history_{};
};

}  // namespace rankmesh::detail
