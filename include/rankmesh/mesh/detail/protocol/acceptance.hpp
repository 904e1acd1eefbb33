// Whether a receive takes the message that it has matched, and the words for when it does not.
#pragma once

#include <cstdint>
#include <exception>
#include <string>

#include <rankmesh/mesh/detail/protocol/completion.hpp>
#include <rankmesh/wire/detail/type_contrast.hpp>

namespace rankmesh::detail {

/// Has the receive expect a built-in array of its characters, if that is what was sent.
[[gnu::cold, gnu::noinline]] inline bool adapt_to_character_array(Receive& receive, const Signature& sent) noexcept {
  if (sent.type == as_character_array(receive.type)) {
    receive.type = sent.type;
    receive.sink->expect_character_array();
  }
  return sent.type == receive.type;
}

[[gnu::cold, gnu::noinline]] inline FailurePtr refusal(const Receive& receive, int source, const Signature& sent) {
  if (sent.type != receive.type) {
    const TypeContrast types = contrast({sent.type, sent.count}, {receive.type});
    return make_failure(
        Errc::mismatch, source,
        concat("rank ", source, " sent ", types.first, ", this rank expects ", types.second, types.remark));
  }
  const std::string what = concat("rank ", source, " sent ", describe_values(sent.type, sent.count));
  if (sent.count > receive.most_count) {
    return make_failure(Errc::truncated, source, concat(what, ", this rank has room for ", receive.most_count));
  }
  return make_failure(Errc::mismatch, source, concat(what, ", this rank expects ", receive.least_count));
}

[[gnu::cold, gnu::noinline]] inline FailurePtr refusal_by_sink(const std::exception& error, int source,
                                                               std::uint64_t size) {
  if (const auto* ours = dynamic_cast<const Error*>(&error)) {
    return failure_from(*ours, source);
  }
  return make_failure(Errc::system, source,
                      concat("no room for ", size, " bytes from rank ", source, ": ", error.what()));
}

/// Asks `receive` where the body goes, and fills in its match. If the message does not suit it, the receive fails.
[[gnu::always_inline]] inline bool accept(Receive& receive, int source, const FrameHeader& header,
                                          std::uint64_t sequence) {
  const Signature& sent = header.signature;
  if (receive.key.lane == Lane::messages && ((sent.type != receive.type && !adapt_to_character_array(receive, sent)) ||
                                             sent.count < receive.least_count || sent.count > receive.most_count)) {
    receive.complete(refusal(receive, source, sent));
    return false;
  }
  try {
    receive.match = {{receive.sink->prepare(header.size), receive.layout}, header.size, sent.count, sequence};
  } catch (const std::exception& error) {
    receive.complete(refusal_by_sink(error, source, header.size));
    return false;
  }
  receive.source = source;
  return true;
}

}  // namespace rankmesh::detail
