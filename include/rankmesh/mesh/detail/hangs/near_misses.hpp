// Finds the queued messages that a receive would have taken but for one thing: the tag, the sender or the communicator.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <rankmesh/mesh/detail/protocol/matcher.hpp>
#include <rankmesh/wire/detail/fingerprint.hpp>

namespace rankmesh::detail {

/// Each is like "a message queued from rank 1 with tag 6: int32".
[[gnu::cold]] inline std::vector<std::string> near_misses(Matcher& matcher, const MatchKey& wanted, int source) {
  constexpr std::size_t most_shown = 3;
  std::vector<std::string> misses;
  std::size_t count = 0;
  matcher.for_each_arrival([&](const Arrival& arrival) {
    const MatchKey key = MatchKey::of(arrival.header);
    const bool is_elsewhere = key.context != wanted.context;
    const int differences = (key.tag != wanted.tag ? 1 : 0) + (is_elsewhere ? 1 : 0) +
                            (source != any_source && source != arrival.source ? 1 : 0);
    if (key.lane == Lane::messages && differences == 1 && ++count <= most_shown) {
      const Signature& sent = arrival.header.signature;
      misses.push_back(concat("a message queued from rank ", arrival.source, " with tag ", key.tag,
                              is_elsewhere ? " on another communicator: " : ": ",
                              describe_values(sent.type, sent.count)));
    }
  });
  if (count > most_shown) {
    misses.push_back(concat(count - most_shown, " more such messages"));
  }
  return misses;
}

}  // namespace rankmesh::detail
