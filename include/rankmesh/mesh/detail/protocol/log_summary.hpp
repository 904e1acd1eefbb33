// What ranks compare of their collectives, and the words for a difference.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include <rankmesh/mesh/detail/protocol/completion.hpp>
#include <rankmesh/wire/detail/call_difference.hpp>
#include <rankmesh/wire/detail/signature.hpp>

namespace rankmesh::detail {

/// What a peer says that it has called.
struct Claim {
  int peer;
  std::uint64_t number;
  Signature signature;
};

/// `ours` is null if it is forgotten. `is_current` says that the error will name that collective anyway.
[[gnu::cold, gnu::noinline]] inline FailurePtr mismatch_between(int rank, const Signature* ours, const Claim& claim,
                                                                bool is_current) {
  const Difference difference = ours != nullptr
                                    ? difference_between(claim.signature, *ours)
                                    : Difference{"called", concat(name_of(claim.signature.call)), "something else"};
  const bool is_same_call = ours != nullptr && ours->call == claim.signature.call;
  const std::string where = concat("in ", is_same_call ? name_of(ours->call) : "collective", " #", claim.number, ", ");
  const std::string theirs = concat("rank ", claim.peer, " ", difference.verb, " ", difference.theirs);
  return make_failure(Errc::mismatch, claim.peer,
                      concat(is_current ? "" : where, theirs, ", this rank ", difference.ours, difference.remark),
                      concat(where, theirs, ", rank ", rank, " ", difference.ours, difference.remark));
}

/// All of one rank's collectives on one communicator.
struct LogSummary {
  static constexpr std::uint64_t listed = 8;

  /// The lowest number that `latest` has.
  std::uint64_t first_listed() const noexcept { return count - std::min(count, listed) + 1; }

  std::uint64_t count = 0;
  std::uint64_t digest = 0;
  std::array<Signature, listed> latest{};  // by number, in a circle
};

/// Null if they agree. A rank may leave before the last few, as long as nobody needs it in them.
inline FailurePtr mismatch_between(int rank, const LogSummary& ours, int peer, const LogSummary& theirs) {
  const std::uint64_t first = std::max(ours.first_listed(), theirs.first_listed());
  for (std::uint64_t number = first; number - 1 < std::min(ours.count, theirs.count); ++number) {
    const std::uint64_t place = number % LogSummary::listed;
    if (ours.latest[place] != theirs.latest[place]) {
      return mismatch_between(rank, &ours.latest[place], {peer, number, theirs.latest[place]}, false);
    }
  }
  if (ours.count == theirs.count && ours.digest != theirs.digest) {
    return make_failure(Errc::mismatch, peer,
                        concat("rank ", peer, " and this rank have called different collectives before #", first));
  }
  return nullptr;
}

}  // namespace rankmesh::detail
